from collections.abc import Iterator
from contextlib import suppress

from tokparity.audit.description import Description
from tokparity.audit.rules import Hit, Rule
from tokparity.core.errors import RefusedError, UnsupportedError
from tokparity.core.notation import show
from tokparity.tokenizer.builtin.normalizer import build_normalizer
from tokparity.tokenizer.builtin.pre_tokenizer import build_split
from tokparity.tokenizer.builtin.stages import stages_of
from tokparity.vocab import keys
from tokparity.vocab.pieces import BYTE_CHARS, SPACE
from tokparity.vocab.steps import BYTES

_BYTE_SPACE = BYTE_CHARS[ord(" ")]
_LEAD = 1
"""A split's second argument: how many leading characters count as the input's start, for Metaspace's `first`."""
_FAMILY_KEYS = (keys.MODEL, keys.X_SPLIT, keys.X_NORMALIZER, keys.X_DECODER)


def find(described: Description) -> Iterator[Hit]:
    """Yield a hit if byte-level tokens are read as SentencePiece's or the reverse, or if a model has a byte-level
    pre-tokenizer before a SentencePiece vocabulary.
    """
    with suppress(RefusedError, UnsupportedError):  # We know nothing of how a foreign family spells its tokens.
        yield from _judge(described)


def _judge(described: Description) -> Iterator[Hit]:
    """Do the work of `find`. This raises for a tokenizer that the built-in one cannot run."""
    vocab = described.vocab.standard() if described.file else described.vocab
    stages = stages_of(vocab)
    tokens = vocab.tokens
    if BYTES in stages.split:
        if SPACE in tokens and not _marks_words(described, _BYTE_SPACE) and _marks_words(described, SPACE):
            message = (
                f"its tokens are spelled for SentencePiece, with {show(SPACE)} for a space, and it reads them as bytes"
            )
            yield Hit(
                f"{message}, so text is cut into wrong tokens and answers are garbled",
                values=vocab.family,
                keys=_FAMILY_KEYS,
            )
    elif (
        vocab.family != "bert"
        and _BYTE_SPACE in tokens
        and SPACE not in tokens
        and _marks_words(described, _BYTE_SPACE)
    ):
        message = (
            f"its tokens are spelled as bytes, with {show(_BYTE_SPACE)} for a space, and it reads them as characters"
        )
        yield Hit(f"{message}, so spaces are lost and answers are garbled", values=vocab.family, keys=_FAMILY_KEYS)
    elif described.file is None and vocab.family in ("llama", "gemma4") and _marks_words(described, SPACE):
        normalized = build_normalizer(stages.normalizer, vocab.get(keys.CHARSMAP, b""))("a! ab")
        words = build_split(stages.split)(normalized, _LEAD)
        if words[-1] == "ab" and words[-2].endswith(f"!{SPACE}"):
            message = (
                f"its split is one for a byte-level BPE. It takes {show(SPACE)} for punctuation, so it cuts 'a! ab' "
                f"into {show(words)}, and the last word loses its space"
            )
            yield Hit(message, values=stages.split, keys=[keys.X_SPLIT])


def _marks_words(described: Description, mark: str) -> bool:
    """Tell whether some tokens are a word with this mark for the space before it."""
    return any(piece.startswith(mark) and piece[1:].isascii() and piece[1:].isalpha() for piece in described.ordinary)


RULE = Rule(
    name="wrong-family",
    summary="the tokens are spelled for another family, or the split is one for another family",
    explanation=(
        "A byte-level BPE writes a space as 'Ġ', and SentencePiece as '▁'. Read in the other's way, no token with a "
        "space is ever found. In a model's folder, a byte-level pattern may also have been put before a SentencePiece "
        "vocabulary, as saving it with fix_mistral_regex=True does."
    ),
    remedy="Download a newer conversion, or convert the model again with a newer llama.cpp.",
    model_remedy="Restore the pre_tokenizer of tokenizer.json from the base model.",
    find=find,
    spoils_the_reference=True,
)
