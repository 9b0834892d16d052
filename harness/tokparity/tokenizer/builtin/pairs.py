"""How a file's keys join a query and a document: BOS, query, EOS, SEP, document, EOS, each mark by its flag."""

from tokparity.core.pairs import DOCUMENT, QUERY, Frame
from tokparity.tokenizer.builtin.stages import adds_bos, pre_name
from tokparity.vocab import Vocab, keys

_ADD_SEP_UNLESS_TOLD = ("jina-v1-en", "jina-v2-code", "roberta-bpe")


def marks_of(vocab: Vocab) -> tuple[int | None, int | None, int | None]:
    """Give the ids that serve a pair as BOS, EOS and SEP. Where there is no EOS, SEP takes its place."""
    bos, eos, sep = map(vocab.special_id, ("cls" if vocab.family == "bert" else "bos", "eos", "sep"))
    return bos, sep if eos is None else eos, sep


def frame_of(vocab: Vocab) -> Frame:
    if stated := vocab.get(keys.X_PAIR):
        return list(zip(stated[::2], stated[1::2], strict=False))
    bos, eos, sep = marks_of(vocab)
    # A BERT text ends in SEP whatever this flag says, but a pair does not.
    end = [eos] * vocab.get(keys.ADD_EOS, vocab.family == "t5")
    between = [sep] * vocab.get(keys.ADD_SEP, vocab.family == "bert" or pre_name(vocab) in _ADD_SEP_UNLESS_TOLD)
    halves = [*[bos] * adds_bos(vocab), QUERY, *end, *between], [DOCUMENT, *end]
    segments = 0, int(vocab.get(keys.TOKEN_TYPE_COUNT, 1) > 1)
    return [
        (part, segment) for half, segment in zip(halves, segments, strict=True) for part in half if part is not None
    ]


def keys_giving(frame: Frame, vocab: Vocab) -> dict[str, int] | None:
    """Find values of the standard keys for pairs under which the file's tokens make this frame, if any do."""
    settled = {keys.ADD_EOS: frame[-1][0] != DOCUMENT, keys.TOKEN_TYPE_COUNT: 1 + frame[-1][1]}
    choices = (settled | {keys.ADD_SEP: on} for on in (False, True))
    return next((values for values in choices if frame_of(vocab.standard().with_values(values)) == frame), None)
