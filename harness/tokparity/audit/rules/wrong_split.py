from collections.abc import Iterator
from contextlib import suppress

from tokparity.audit.description import Description
from tokparity.audit.rules import Hit, Rule
from tokparity.core.edge_cases import EDGE_CASES
from tokparity.core.errors import RefusedError, UnsupportedError
from tokparity.core.notation import show
from tokparity.inputs.everyday import everyday_texts
from tokparity.tokenizer.builtin import Tokenizer
from tokparity.tokenizer.builtin.pre_tokenizer import build_split
from tokparity.tokenizer.builtin.stages import adds_bos, merges_characters, stages_of
from tokparity.vocab import Vocab, keys
from tokparity.vocab.pieces import BYTE_CHARS, from_byte_chars

_LEAD = 1
"""A split's second argument: how many leading characters count as the input's start, for Metaspace's `first`."""
_SAMPLE_SIZE = 3000
_MAX_CUT_SHARE = 0.03
"""Under its own split, up to 1.1% of a real vocabulary's tokens are cut."""


def find(described: Description) -> Iterator[Hit]:
    """Yield a hit if a byte-level BPE's pre-tokenizer (its split) does not fit its vocabulary."""
    # Tokens that are not spelled as bytes are the business of `wrong-family`.
    if described.vocab.family == "gpt2" and BYTE_CHARS[ord(" ")] in described.vocab.tokens:
        # We cannot tell what an unknown `pre` name means, and broken merges are the business of `missing-merges`.
        with suppress(RefusedError, UnsupportedError, ValueError):
            yield from _judge(described)


def _judge(described: Description) -> Iterator[Hit]:
    """Yield at most one hit, by the share of tokens that the split cuts, or by the split of a known vocabulary."""
    vocab = described.vocab.standard() if described.file else described.vocab
    known = {name: one.name for one in described.known for name in one.splits}
    if merges_characters(vocab) or any(_splits_as(vocab, _with_pre(vocab, name)) for name in known):
        return
    # Whatever split a model has, it was probably trained with it. Only a known vocabulary can speak against that.
    is_the_models = described.file is None or bool(
        described.model and _has_the_models_split(vocab, described.model.vocab)
    )
    if is_the_models and not known:
        return
    is_unstated = bool(described.file) and vocab.get(keys.PRE) in (None, "", "default")
    cause = "it does not say how to split text into words" if is_unstated else "it splits text into words wrongly"
    name = next(iter(known), None)
    repair = {keys.PRE: name, keys.ADD_BOS: _bos_flag(vocab)} if name else {}
    assumption = f"that it splits text as {known[name]} does, whose vocabulary it has" if name else ""

    def hit(message: str, severity: str | None = "high") -> Hit:
        values = (vocab.get(keys.PRE), vocab.get(keys.X_SPLIT))
        return Hit(message, values=values, keys=[keys.PRE], severity=severity, repair=repair, assumption=assumption)

    share, cut = _cut_tokens(vocab, described.ordinary)
    if share > _MAX_CUT_SHARE:
        example = min(cut, key=lambda text: (not text.isascii(), not text[-1].isalpha(), abs(len(text) - 5)))
        yield hit(f"{cause}, so about {share:.0%} of its own tokens, such as {show(example)}, are never produced")
    elif name and is_unstated and not described.model and _changes_everyday_text(vocab, _with_pre(vocab, name)):
        yield hit(f"{cause}, so everyday text gets other ids than in {known[name]}, whose vocabulary it has")
    elif name:
        difference = _first_difference(vocab, _with_pre(vocab, name))
        if difference:
            yield hit(f"it has the vocabulary of {known[name]}, but another split: {difference}", severity=None)
    elif is_unstated and not described.model:
        yield hit(f"{cause}, and the default may be wrong", severity=None)


def _with_pre(vocab: Vocab, name: str) -> Vocab:
    """Return the vocabulary with this `pre` name, and without the extension keys that would override it."""
    return vocab.with_values({keys.PRE: name, keys.X_SPLIT: None, keys.X_IGNORE_MERGES: None})


def _splits_as(one: Vocab, other: Vocab) -> bool:
    first = stages_of(one)
    second = stages_of(other)
    return first.split == second.split and first.ignore_merges == second.ignore_merges


def _has_the_models_split(file: Vocab, conversion: Vocab) -> bool:
    """Tell whether the file splits text as our conversion of its model does by standard keys alone."""
    return conversion.family == file.family and _splits_as(file, conversion.standard())


def _bos_flag(vocab: Vocab) -> bool | None:
    """Return the file's add_bos_token, or None if it is absent, since the right `pre` name brings the right default."""
    return adds_bos(vocab) if keys.ADD_BOS in vocab.fields else None


def _cut_tokens(vocab: Vocab, ordinary: tuple[str, ...]) -> tuple[float, list[str]]:
    """Return the share, and the texts, of sampled tokens that merges could make but that the split cuts apart first."""
    split = build_split(stages_of(vocab).split)
    sample = ordinary[:: len(ordinary) // _SAMPLE_SIZE + 1]
    cut = {}
    for piece in sample:
        with suppress(ValueError):  # Its bytes are no text.
            text = from_byte_chars(piece).decode()
            if len(list(split(text, _LEAD))) > 1:
                cut[piece] = text
    merged = {merge.replace(" ", "") for merge in vocab.get(keys.MERGES, ())} if cut else set()
    texts = [text for piece, text in cut.items() if piece in merged]
    return len(texts) / max(len(sample), 1), texts


def _changes_everyday_text(vocab: Vocab, known: Vocab) -> bool:
    one = Tokenizer(vocab)
    other = Tokenizer(known)
    texts = (text for text, _ in everyday_texts(chats=()))
    return any(one.encode(text, add_special=False) != other.encode(text, add_special=False) for text in texts)


def _first_difference(vocab: Vocab, known: Vocab) -> str | None:
    """Show a short text that gets other ids under the known split, and how each side cuts it."""
    if stages_of(vocab).split == stages_of(known).split:
        how = "takes" if stages_of(vocab).ignore_merges else "does not take"
        return f"it {how} a word whole that is a token but that no merges lead to"
    one = Tokenizer(vocab)
    other = Tokenizer(known)
    for text in sorted([*EDGE_CASES, *(text for text, _ in everyday_texts(chats=()))], key=len):
        if one.encode(text, add_special=False) != other.encode(text, add_special=False):
            return f"it cuts {show(text)} into {show(_words(vocab, text))}, and not into {show(_words(known, text))}"
    return None


def _words(vocab: Vocab, text: str) -> list[str]:
    """Return the words into which the vocabulary's pre-tokenizer splits the text."""
    return [from_byte_chars(word).decode(errors="replace") for word in build_split(stages_of(vocab).split)(text, _LEAD)]


RULE = Rule(
    name="wrong-split",
    summary="text is split into words otherwise than the vocabulary was made for",
    explanation=(
        "tokenizer.ggml.pre names the split, and old converters left it out. The rule fires if the split keeps over 3% "
        "of a sample of 3,000 tokens from ever being produced, or if the file states none and everyday text gets "
        "other ids than under the split that is known for its vocabulary. A lesser difference from that is a note."
    ),
    remedy="Download a newer conversion, or convert the model again.",
    model_remedy="Restore the pre_tokenizer of tokenizer.json from the base model, unless yours was trained with this.",
    find=find,
    spoils_the_reference=True,
)
