"""Find the standard keys that give a tokenizer's normalizer, split and decoder, and extend them where none do."""

from typing import Any

from tokparity.core.errors import TokparityError
from tokparity.reference import Facts
from tokparity.tokenizer.builtin.stages import stages_of
from tokparity.tokenizer.convert.components import decoder_steps, normalizer_steps, split_steps
from tokparity.tokenizer.convert.front import Front, behave_alike
from tokparity.tokenizer.convert.pre import pre_keys
from tokparity.vocab import Vocab, keys
from tokparity.vocab.steps import Steps, dump_steps

_ALWAYS: dict[str, Any] = {keys.ADD_SPACE_PREFIX: True}
_MARKED = [_ALWAYS | {keys.PREPEND_SCHEME: scheme} for scheme in ("always", "first")]
_SCHEMES = [_ALWAYS, {keys.ADD_SPACE_PREFIX: False}, *_MARKED]


def with_stages(vocab: Vocab, facts: Facts, forced_pre: str | None, warnings: list[str]) -> Vocab:
    ours, decoder = Front(normalizer_steps(facts), split_steps(facts)), decoder_steps(facts)
    vocab = vocab.with_values(_evident_keys(vocab.family, facts, ours.normalizer, decoder))
    if vocab.family == "gpt2":
        vocab = vocab.with_values(pre_keys(facts, ours.split, forced_pre, warnings))
        ours = Front(ours.normalizer, stages_of(vocab).split)
    elif forced_pre:
        raise TokparityError(
            f"--pre applies to byte-level BPE, and this tokenizer is of the {vocab.family} family. Leave it out."
        )
    choices = [vocab.with_values(values) for values in _choices(vocab.family, ours)]
    fitting = next((choice for choice in choices if behave_alike(ours, _front(choice))), None)
    vocab = fitting or _extended(choices, ours)
    return vocab if stages_of(vocab).decoder == decoder else vocab.with_values({keys.X_DECODER: dump_steps(decoder)})


def _front(vocab: Vocab) -> Front:
    stages = stages_of(vocab)
    return Front(stages.normalizer, stages.split)


def _evident_keys(family: str, facts: Facts, normalizer: Steps, decoder: Steps) -> dict[str, Any]:
    values = {
        keys.NFC: normalizer[:1] == (("nfc",),) or None,
        keys.CHARSMAP: facts.charsmaps[0] if facts.charsmaps else None,
        keys.CLEAN_SPACES: facts.clean_spaces,
    }
    if family != "bert":
        return values
    lowercase = ("lowercase",) in normalizer
    accents = ("bert_accents",) in normalizer or ("strip_marks",) in normalizer
    # WordPiece's decoder cleans piece by piece when the key is absent, and False would turn that off too.
    by_default = ("wordpiece", True) in decoder and not facts.clean_spaces
    return values | {
        keys.LOWERCASE: lowercase,
        keys.STRIP_ACCENTS: None if accents == lowercase else accents,
        keys.CLEAN_SPACES: None if by_default else facts.clean_spaces,
    }


def _choices(family: str, ours: Front) -> list[dict[str, Any]]:
    """List the standard settings to try, led by the one to fall back on."""
    if family not in ("llama", "t5"):
        return [{}]
    steps = ours.normalizer + ours.split
    prepends = any(step[0] == "prepend" or (step[0] == "metaspace" and step[2] != "never") for step in steps)
    schemes = sorted(_SCHEMES, key=lambda values: values[keys.ADD_SPACE_PREFIX] != prepends)
    if family == "llama":
        return schemes
    collapses = any(step[0] in ("split", "replace", "strip") and step[1] != " " for step in steps)
    return [values | {keys.REMOVE_EXTRA_WHITESPACES: on} for on in (collapses, not collapses) for values in schemes]


def _extended(choices: list[Vocab], ours: Front) -> Vocab:
    """Add the extension key for the normalizer or for the split, or both if neither alone will do."""
    normalizer, split = {keys.X_NORMALIZER: dump_steps(ours.normalizer)}, {keys.X_SPLIT: dump_steps(ours.split)}
    extended = (choice.with_values(values) for choice in choices for values in (normalizer, split))
    fitting = next((vocab for vocab in extended if behave_alike(ours, _front(vocab))), None)
    return fitting or choices[0].with_values(normalizer | split)
