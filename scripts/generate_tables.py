"""Write the built-in tokenizer's Unicode tables by asking `tokenizers` about every code point.

`tokenizers` links several Unicode libraries of different ages, so no published version of the
standard describes it. Run `make tables` when the staleness test fails after an upgrade.
"""

import itertools
import json
import struct
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers

TABLES = Path(__file__).parents[1] / "harness/tokparity/tokenizer/builtin/unicode_tables.json"
ALL = "".join(map(chr, itertools.chain(range(0xD800), range(0xE000, 0x110000))))
CATEGORIES = "Lu Ll Lt Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk So Zs Zl Zp Cc Cf"
SCRIPTS = "Han Hiragana Katakana Hangul Latin Greek Cyrillic Arabic Hebrew Devanagari Thai Lao Khmer Myanmar"


def spans(chars: Iterable[str]) -> str:
    """Characters as `41-5A 61-7A`."""
    runs = itertools.groupby(enumerate(sorted(map(ord, chars))), lambda pair: pair[1] - pair[0])
    ends = ([point for _, point in run] for _, run in runs)
    return " ".join(f"{run[0]:X}" if len(run) == 1 else f"{run[0]:X}-{run[-1]:X}" for run in ends)


def matching(pattern: str, chars: str) -> str:
    return normalizers.Replace(Regex(f"(?:(?!{pattern})(?m:.))+"), "").normalize_str(chars)


def changes(normalizer: normalizers.Normalizer, chars: str) -> dict[str, str]:
    """What `normalizer` makes of each character that it does not leave alone."""
    chars = chars.replace("|", "")
    results = normalizer.normalize_str("|".join(chars)).split("|")
    return {char: result for char, result in zip(chars, results, strict=True) if char != result}


def isolated(splitter: pre_tokenizers.PreTokenizer, chars: str) -> list[str]:
    """The characters that `splitter` cuts out from between two letters."""
    words = splitter.pre_tokenize_str("aa" + "aa".join(chars) + "aa")
    return [word for word, _ in words if len(word) == 1]


def blocks_single_word(chars: str) -> list[str]:
    tokenizer = Tokenizer(models.WordLevel({"?": 0}, "?"))
    tokenizer.add_tokens([AddedToken("<t>", single_word=True)])
    found = tokenizer.encode_batch_fast([char + "<t>" for char in chars])
    return [char for char, encoding in zip(chars, found, strict=True) if 1 not in encoding.ids]


def combining_ranks(marks: Iterable[str]) -> list[str]:
    """The marks that normalization reorders, grouped by class, in the order that it gives them."""
    nfd = normalizers.NFD().normalize_str

    def swaps(first: str, second: str) -> bool:
        return bool(nfd(first + second) != first + second)

    moving = [c for c in marks if nfd(c) == c and (swaps(c, "\u0334") or swaps("\u0345", c))]
    groups: list[str] = []
    for mark in nfd("".join(moving)):
        if groups and not swaps(mark, groups[-1][0]):
            groups[-1] += mark
        else:
            groups.append(mark)
    return [spans(group) for group in groups]


def grapheme_classes(chars: str) -> dict[str, Iterable[str]]:
    """Find grapheme boundaries with a charsmap that turns every cluster under six bytes into one X."""
    units = [0] * 1024
    units[0] = 256 << 10
    for byte in range(1, 256):
        units[256 ^ byte] = byte | 1 << 8 | ((256 ^ byte ^ 512) << 10)
    units[512] = 1 << 31
    marker = normalizers.Precompiled(struct.pack("<1025I", 4096, *units) + b"X\0")

    def where(among: Iterable[str], shape: str, test: Callable[[int], bool]) -> set[str]:
        return {c for c in among if test(len(marker.normalize_str(shape.replace("_", c))))}

    # Each shape ends in a cluster of under six bytes, which stays one X only if it is not joined on.
    attached = where(chars, "a_", lambda n: n == 1)
    control = where(chars, "_\u0301\u0301", lambda n: n == 2)
    plain = set(chars) - attached - control - {"\0"}
    prepend = where(plain, "_a", lambda n: n == 1)
    plain -= prepend
    consonant = where(plain, "\u0915\u094d_\u0301\u0301", lambda n: n == 5)
    consonant = where(consonant, "_\u094d\u0915\u0301", lambda n: n == 4)
    pictograph = where(plain, "_\u0301\u200d\u00a9\u0301", lambda n: n == 5)
    linker = where(attached, "\u0915_\u0301\u0915\u0301", lambda n: n == 5)
    return {
        "GraphemeControl": control,
        "GraphemePrepend": prepend,
        "GraphemeAttached": attached,
        "GraphemeExtend": where(attached, "\U0001f600_\u200d\u00a9\u0301", lambda n: n == 5),
        "GraphemePictograph": pictograph,
        "GraphemeConsonant": consonant,
        "GraphemeLinker": linker,
        "GraphemeConjunct": where(attached, "\u0915\u094d_\u0915\u0301", lambda n: n == 5),
    }


def bert(**on: bool) -> normalizers.Normalizer:
    off = dict.fromkeys(("clean_text", "handle_chinese_chars", "strip_accents", "lowercase"), False)
    return normalizers.BertNormalizer(**(off | on))


def generate() -> dict[str, Any]:
    # Planes 4 to 13 are empty, and planes 15 and 16 are all private.
    chars = "".join(c for c in ALL if ord(c) >> 16 in (0, 1, 2, 3, 14))
    assigned = matching(r"[^\p{Cn}\p{Co}]", chars)
    classes: dict[str, Iterable[str]] = {
        name: matching(rf"\p{{{name}}}", assigned) for name in f"{CATEGORIES} {SCRIPTS}".split()
    }
    nfd = changes(normalizers.NFD(), chars)
    clean = changes(bert(clean_text=True), ALL)
    accents = changes(bert(strip_accents=True), chars)
    low = "".join(c for c in chars if ord(c) >> 16 in (0, 1, 14))
    classes |= {
        "Co": matching(r"\p{Co}", ALL),
        "Space": matching(r"\s", chars),
        "Word": matching(r"[\w]", chars),
        "BareWord": matching(r"\w", chars),
        "Numeric": isolated(pre_tokenizers.Digits(individual_digits=True), chars),
        "WordCharacter": blocks_single_word(chars),
        "CombiningMark": changes(normalizers.StripAccents(), chars),
        "BertPunctuation": isolated(pre_tokenizers.Punctuation(), chars),
        "BertControl": [c for c, result in clean.items() if not result],
        "BertChinese": changes(bert(handle_chinese_chars=True), chars),
        "BertAccent": [c for c, result in accents.items() if not result and c not in nfd],
        **grapheme_classes(low),
    }
    tabled = {c: d for c, d in nfd.items() if not "\uac00" <= c <= "\ud7a3"}  # Hangul is arithmetic.
    nfc = normalizers.NFC().normalize_str
    letters = "".join(itertools.chain(classes["Lu"], classes["Ll"]))
    return {
        "classes": {name: spans(members) for name, members in classes.items()},
        "combining": combining_ranks(low),
        "canonical": tabled,
        "compatible": {
            c: d for c, d in changes(normalizers.NFKD(), chars.replace("\uff5c", "")).items() if nfd.get(c) != d
        }
        | {"\uff5c": normalizers.NFKD().normalize_str("\uff5c")},  # It becomes the separator of `changes`.
        "composed": {nfc(d[:-1]) + d[-1]: c for c, d in tabled.items() if nfc(d) == c},
        "lowercase": changes(normalizers.Lowercase(), chars),
        "nmt": changes(normalizers.Nmt(), chars),
        "case_folds": {c: matching(f"(?i:{c})", letters) for c in "abcdefghijklmnopqrstuvwxyz"},
    }


def render(tables: dict[str, Any]) -> str:
    return json.dumps(tables, indent=0, separators=(",", ":")) + "\n"


if __name__ == "__main__":
    TABLES.write_text(render(generate()))
