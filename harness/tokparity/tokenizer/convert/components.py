"""Restate Hugging Face's normalizers, pre-tokenizers and decoders as steps, or refuse them by name."""

import re
from collections.abc import Callable, Mapping

from tokparity.core.errors import UnsupportedError
from tokparity.reference.facts import Component, Facts
from tokparity.vocab import steps
from tokparity.vocab.steps import Step, Steps, isolate

Restate = Callable[[Component], list[Step]]


def _behavior(part: Component) -> str:
    return re.sub("(?<=.)(?=[A-Z])", "_", part["behavior"]).lower()


def _literal(text: str) -> str:
    return "".join("\\" + char if char in "\\^$.|?*+()[]{}" else char for char in text)


def _pattern(part: Component) -> str:
    pattern = part["pattern"]
    return str(pattern["Regex"]) if "Regex" in pattern else _literal(pattern["String"])


def _just(*fixed: Step) -> Restate:
    return lambda _: list(fixed)


def _replace(part: Component) -> list[Step]:
    return [("replace", _pattern(part), part["content"])]


def _bert_normalizer(part: Component) -> list[Step]:
    accents = part["lowercase"] if part["strip_accents"] is None else part["strip_accents"]
    wanted = (part["clean_text"], part["handle_chinese_chars"], accents, part["lowercase"])
    names = ("bert_clean", "bert_chinese", "bert_accents", "lowercase")
    return [(name,) for name, on in zip(names, wanted, strict=True) if on]


def _byte_level(part: Component) -> list[Step]:
    words = [isolate(steps.GPT2_PATTERN)] if part.get("use_regex", True) else []
    return [steps.PREFIX_SPACE] * part["add_prefix_space"] + words + [steps.BYTES]


def _wordpiece_decoder(part: Component) -> list[Step]:
    if part["prefix"] != "##":
        raise UnsupportedError(f"its WordPiece decoder has the prefix {part['prefix']!r}, not '##'")
    return [("wordpiece", part["cleanup"])]


_NORMALIZERS: dict[str, Restate] = {
    **{name: _just((name.lower(),)) for name in ("NFC", "NFD", "NFKC", "NFKD", "Lowercase", "Nmt")},
    "StripAccents": _just(("strip_marks",)),
    "BertNormalizer": _bert_normalizer,
    "Precompiled": lambda part: [("charsmap",)] if part["precompiled_charsmap"] else [],
    "Replace": _replace,
    "Prepend": lambda part: [("prepend", part["prepend"])],
    "Strip": lambda part: [("strip", part["strip_left"], part["strip_right"])],
}

_PRE_TOKENIZERS: dict[str, Restate] = {
    "ByteLevel": _byte_level,
    "Split": lambda part: [("split", _pattern(part), _behavior(part), part["invert"])],
    "Metaspace": lambda part: [("metaspace", part["replacement"], part["prepend_scheme"], part["split"])],
    "Digits": lambda part: [steps.EACH_DIGIT if part["individual_digits"] else isolate(r"\p{Numeric}+")],
    "Punctuation": lambda part: [("split", r"\p{BertPunctuation}", _behavior(part), False)],
    "CharDelimiterSplit": lambda part: [("split", _literal(part["delimiter"]), "removed", False)],
    "FixedLength": lambda part: [isolate(f"(?m:.){{{part['length']}}}")],
    "Whitespace": _just(("split", r"\p{WordCharacter}+|[^\p{WordCharacter}\s]+", "removed", True)),
    "WhitespaceSplit": _just(steps.ON_WHITESPACE),
    "BertPreTokenizer": _just(*steps.BERT_SPLIT),
}

_DECODERS: dict[str, Restate] = {
    "ByteLevel": _just(("byte_level",)),
    "ByteFallback": _just(("byte_fallback",)),
    "Fuse": _just(("fuse",)),
    "Replace": _replace,
    "Strip": lambda part: [("strip", part["content"], part["start"], part["stop"])],
    "Metaspace": lambda part: [("metaspace", part["replacement"], part["prepend_scheme"] != "never")],
    "WordPiece": _wordpiece_decoder,
}


def _restate(facts: Facts, stage: str, known: Mapping[str, Restate]) -> Steps:
    chain = []
    for part in facts.parts(stage):
        if part["type"] not in known:
            raise UnsupportedError(f"GGUF cannot express its {stage.replace('_', '-')} {part['type']}")
        chain += known[part["type"]](part)
    return tuple(chain)


def normalizer_steps(facts: Facts) -> Steps:
    if len(set(facts.charsmaps)) > 1:
        raise UnsupportedError("it has two Precompiled normalizers, and a GGUF holds one charsmap")
    return _restate(facts, "normalizer", _NORMALIZERS)


def split_steps(facts: Facts) -> Steps:
    return _restate(facts, "pre_tokenizer", _PRE_TOKENIZERS)


def decoder_steps(facts: Facts) -> Steps:
    return _restate(facts, "decoder", _DECODERS) if facts.components["decoder"] else (("spaces",),)
