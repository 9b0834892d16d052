"""The normalizer: text to text, before it is split."""

import re
from collections.abc import Callable, Mapping
from functools import cache

from tokparity.tokenizer.builtin import chain, charclass
from tokparity.tokenizer.builtin.charsmap import Charsmap
from tokparity.tokenizer.builtin.pattern import Pattern
from tokparity.tokenizer.builtin.unicode_forms import compose, decompose
from tokparity.vocab.steps import Steps

Normalize = Callable[[str], str]

_LONG = 2000
_BEYOND_ASCII = re.compile("[^\0-\x7f]+")


def replace(pattern: str, content: str) -> Normalize:
    compiled, template = Pattern(pattern), content.replace("\\", "\\\\")
    return lambda text: compiled.for_text(text).sub(template, text) if text else text


def _prepend(prefix: str) -> Normalize:
    return lambda text: prefix + text if text else text


def _strip(left: bool, right: bool) -> Normalize:
    space = charclass.chars_of("Space")
    return lambda text: text.lstrip(space if left else "").rstrip(space if right else "")


def beyond_ascii(text: str, table: Mapping[int, str]) -> str:
    """Translate by a table that leaves ASCII alone. `translate` is slow, so a long text gives it only the rest."""
    if len(text) < _LONG:
        return text.translate(table)
    return _BEYOND_ASCII.sub(lambda run: run[0].translate(table), text)


@cache
def _by_table(name: str) -> Normalize:
    table = str.maketrans(charclass.tables()[name])
    return lambda text: text.translate(table)


def _bert_clean() -> Normalize:
    drop, spaces = replace(r"\p{BertControl}+", ""), replace(r"[\s&&[^ ]]", " ")
    return lambda text: text if text.isascii() and text.isprintable() else spaces(drop(text))


def _bert_chinese() -> Normalize:
    chinese = Pattern(r"\p{BertChinese}")
    return lambda text: text if text.isascii() else chinese.for_text(text).sub(r" \1 ", text)


def _bert_accents() -> Normalize:
    drop = replace(r"\p{BertAccent}+", "")
    return lambda text: text if text.isascii() else drop(decompose(text))


def build_normalizer(steps: Steps, charsmap: bytes = b"") -> Normalize:
    makers: dict[str, Callable[..., Normalize]] = {
        "nfc": lambda: compose,
        "nfd": lambda: decompose,
        "nfkc": lambda: lambda text: compose(text, compatible=True),
        "nfkd": lambda: lambda text: decompose(text, compatible=True),
        "lowercase": lambda: _by_table("lowercase"),
        "nmt": lambda: _by_table("nmt"),
        "strip_marks": lambda: replace(r"\p{CombiningMark}+", ""),
        "bert_clean": _bert_clean,
        "bert_chinese": _bert_chinese,
        "bert_accents": _bert_accents,
        "charsmap": lambda: Charsmap(charsmap),
        "replace": replace,
        "prepend": _prepend,
        "strip": _strip,
    }
    return in_turn(chain.build(steps, makers, "normalizer"))


def in_turn(functions: list[Normalize]) -> Normalize:
    if len(functions) < 2:
        return functions[0] if functions else str

    def normalize(text: str) -> str:
        for function in functions:
            text = function(text)
        return text

    return normalize
