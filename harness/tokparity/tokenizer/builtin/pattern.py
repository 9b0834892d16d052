"""Run Hugging Face's patterns, which are Oniguruma's Ruby syntax, on Python's `re`.

The `regex` package reads most of that syntax, but brings its own Unicode version and is slow on
classes written out in full. Back references and most inline flags are left out, and refused.
"""

import re
import string
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple, NoReturn

from tokparity.core.errors import UnsupportedError
from tokparity.tokenizer.builtin import charclass
from tokparity.tokenizer.builtin.charclass import Ranges
from tokparity.tokenizer.builtin.memo import Memo

MAX_LENGTH = 100_000

_LAST_ASCII = 0x7F
_WORTH_COMPILING = 100_000
"""A pattern is compiled for the BMP, which takes long, once it has split this many characters without that."""
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_GROUP = re.compile(r"\((?:\?(?:(?P<flags>i|-i|m):|:|<[A-Za-z_]\w*>|(?P<kept>[=!>]|<[=!])))?(?!\?)")
_QUANTIFIER = re.compile(r"[?*+][?+]?|\{(?:[0-9]+,[0-9]*|,[0-9]+)\}\??|\{[0-9]+\}")
_PROPERTY = re.compile(r"([pP])\{(\^?)(\w+)\}")
_NUMBERED = re.compile(r"x\{([0-9A-Fa-f]{1,6})\}|x([0-7][0-9A-Fa-f])|u([0-9A-Fa-f]{4})")
_CONTROLS = dict(zip("tnrfvae", "\t\n\r\f\v\a\x1b", strict=True))
_ANCHORS = {"^": r"(?:\A|(?<=\n)(?!\Z))", "$": r"(?=\n|\Z)", r"\A": r"\A", r"\z": r"\Z", r"\Z": r"(?=\n?\Z)"}
# Without case, Oniguruma lets one character such as ß match these pairs.
_LIGATURES = ("ss", "st", "ff", "fi", "fl")

Parts = list[str | Ranges]


class Site(NamedTuple):
    """A part of a pattern's source."""

    kind: str
    """The kind is `alternative`, `count`, `flag`, `look` (around), `member` (of a bracket) or `class` (outside one)."""
    start: int
    end: int


class Pattern:
    """A pattern, compiled on demand for ASCII, for the BMP and for everything: `re` is slow past the BMP."""

    def __init__(self, source: str) -> None:
        self.source, self._split_by_kinds = source, 0
        translator = _Translator(source)
        self._parts, self.sites = translator.translate(), translator.sites
        self._compiled: dict[int, re.Pattern[str]] = {}
        self._for_ascii, self._kinds = self.for_text(""), _Kinds(self._parts)

    @property
    def classes(self) -> set[Ranges]:
        """Every set of characters that the pattern tells from the rest."""
        return {part for part in self._parts if not isinstance(part, str)}

    def literals(self) -> Iterator[str]:
        """Yield the words that the pattern spells out, such as `'ll`, with one member for each class in them."""
        run: list[Ranges] = []
        for part in (*self._parts, "|"):
            if not isinstance(part, str):
                run += [part] if part else []
            elif not _QUANTIFIER.fullmatch(part):
                spelled = [ranges for ranges in run if len(ranges) <= 3 and all(low == high for low, high in ranges)]
                if len(spelled) > 1:
                    yield "".join(map(_example_of, run))
                run = []

    def split(self, text: str) -> list[str]:
        """Return the stretches between matches at even indices, and the matches at odd ones."""
        if text.isascii():
            return self._for_ascii.split(text)
        if self._split_by_kinds > _WORTH_COMPILING and not _ASTRAL.search(text):
            return self.for_text(text).split(text)
        self._split_by_kinds += len(text)
        return cut_alike(text, self._kinds.split(text))

    def for_text(self, text: str) -> re.Pattern[str]:
        """Return the pattern as one capturing group, compiled for the range of characters that the text has."""
        last = _LAST_ASCII if text.isascii() else charclass.LAST if _ASTRAL.search(text) else 0xFFFF
        if last not in self._compiled:
            body = "".join(p if isinstance(p, str) else _atom(p, last) for p in self._parts)
            try:
                self._compiled[last] = re.compile(f"({body})")
            except (re.error, OverflowError, RecursionError) as error:
                raise UnsupportedError(f"the pattern {self.source[:200]!r} is not supported: {error}") from error
        return self._compiled[last]


class _Kinds:
    """A pattern that sees one stand-in for all the characters beyond ASCII that it does not tell apart.

    Its classes are tiny, so it compiles at once, and is as fast on rare characters as on any.
    """

    def __init__(self, parts: Parts) -> None:
        self._parts, self._stand_ins = parts, dict[tuple[bool, ...], int]()
        self._wide = list({part for part in parts if not isinstance(part, str) and part and part[-1][1] > _LAST_ASCII})
        self._table, self._compiled = Memo(self._stand_in), _ASTRAL

    def _stand_in(self, point: int) -> int:
        if point <= _LAST_ASCII:
            return point
        kind = charclass.membership(self._wide, chr(point))
        if kind not in self._stand_ins:
            self._stand_ins[kind] = _LAST_ASCII + 1 + len(self._stand_ins)
            self._compiled = re.compile(f"({''.join(p if isinstance(p, str) else self._atom(p) for p in self._parts)})")
        return self._stand_ins[kind]

    def _atom(self, ranges: Ranges) -> str:
        plain = [(low, min(high, _LAST_ASCII)) for low, high in ranges[: _LAST_ASCII + 1] if low <= _LAST_ASCII]
        at = self._wide.index(ranges) if ranges and ranges[-1][1] > _LAST_ASCII else None
        others = [(point, point) for kind, point in self._stand_ins.items() if at is not None and kind[at]]
        return _atom(charclass.union([plain, others]), charclass.LAST)

    def split(self, text: str) -> list[str]:
        seen = text.translate(self._table)
        return self._compiled.split(seen)


def cut_alike(text: str, stretches: list[str]) -> list[str]:
    """Cut a text into stretches of the same lengths as these."""
    start = 0
    return [text[start : (start := start + length)] for length in map(len, stretches)]


def _example_of(ranges: Ranges) -> str:
    plain = (char for char in string.ascii_lowercase + string.printable if charclass.contains(ranges, char))
    return next(plain, chr(ranges[0][0]).encode(errors="replace").decode())


def _atom(ranges: Ranges, last: int) -> str:
    # A class with nothing up to `last` must still be one character wide, for look-behind.
    return charclass.to_re(ranges, last) if ranges and ranges[0][0] <= last else r"[^\s\S]"


class _Translator:
    def __init__(self, source: str) -> None:
        self.source, self.at = source, 0
        self.sites: list[Site] = []

    def translate(self) -> Parts:
        if len(self.source) > MAX_LENGTH:
            self.refuse(f"a length over {MAX_LENGTH:,}")
        try:
            parts = self.sequence("i" if self.skip("(?i)") else "")
        except RecursionError:
            self.refuse("such deep nesting")
        if self.at < len(self.source):
            self.refuse("an unmatched )")
        return parts

    def refuse(self, what: str) -> NoReturn:
        raise UnsupportedError(f"the pattern {self.source[:200]!r} is not supported: it has {what}")

    def skip(self, text: str) -> bool:
        found = self.source.startswith(text, self.at)
        if found:
            self.at += len(text)
        return found

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.source, self.at):
            self.at = found.end()
        return found

    def next_char(self) -> str:
        if self.at == len(self.source):
            self.refuse("an unfinished end")
        self.at += 1
        return self.source[self.at - 1]

    def sequence(self, flags: str) -> Parts:
        parts: Parts = []
        starts = [self.at]
        while self.at < len(self.source) and self.source[self.at] != ")":
            atom = ["|"] if self.skip("|") else self.atom(flags)
            if atom == ["|"]:
                starts.append(self.at)
            # In this syntax `{1,3}+` repeats the repetition; it is not possessive.
            stacked = False
            while quantifier := self.match(_QUANTIFIER):
                atom = ["(?:", *atom, ")", quantifier[0]] if stacked else [*atom, quantifier[0]]
                stacked = True
                self.sites.append(Site("count", *quantifier.span()))
            parts += atom
        if len(starts) > 1:
            ends = [*(start - 1 for start in starts[1:]), self.at]
            self.sites += [Site("alternative", start, end) for start, end in zip(starts, ends, strict=True)]
        return parts

    def atom(self, flags: str) -> Parts:
        for anchor, python in _ANCHORS.items():
            if self.skip(anchor):
                return [python]
        if self.skip(r"\b") or self.skip(r"\B"):
            word = charclass.named("BareWord")
            after_word, after_other = ("(?!", "(?=") if self.source[self.at - 1] == "b" else ("(?=", "(?!")
            return ["(?:(?<=", word, ")", after_word, word, ")|(?<!", word, ")", after_other, word, "))"]
        if self.source[self.at] == "(":
            return self.group(flags)
        if self.skip("."):
            return [charclass.complement(charclass.of_chars("" if "m" in flags else "\n"))]
        if self.skip("["):
            return [self.bracket(flags)]
        if "i" in flags and self.source[self.at : self.at + 2].lower() in _LIGATURES:
            self.refuse("a pair of letters that a ligature matches without case")
        start, member = self.at, self.member("BareWord")
        if not _is_one(member):
            self.sites.append(Site("class", start, self.at))
        return [self.folded(member, flags)]

    def group(self, flags: str) -> Parts:
        opening = self.match(_GROUP) or self.refuse(f"the group {self.source[self.at : self.at + 4]!r}")
        flags = flags.replace("i", "") if opening["flags"] == "-i" else flags + (opening["flags"] or "")
        inside = self.sequence(flags)
        self.next_char()
        if opening["kept"]:
            self.sites.append(Site("look", opening.start(), self.at))
        elif opening["flags"] == "i":
            self.sites.append(Site("flag", *opening.span()))
        return ["(?" + (opening["kept"] or ":"), *inside, ")"]

    def bracket(self, flags: str) -> Ranges:
        negated = self.skip("^")
        start = self.at
        allowed, members = charclass.complement(()), list[Ranges]()
        while self.at == start or not self.skip("]"):
            if self.skip("&&"):
                allowed, members = charclass.intersection(allowed, charclass.union(members)), []
            elif self.skip("[:"):
                self.refuse("a POSIX class")
            elif self.skip("["):
                members.append(self.bracket(""))
            else:
                begin, member = self.at, self.member("Word")
                if _is_one(member) and not self.source.startswith("-]", self.at) and self.skip("-"):
                    member = ((member[0][0], self.member("Word")[0][0]),)
                members.append(member)
                self.sites.append(Site("member", begin, self.at))
        ranges = self.folded(charclass.intersection(allowed, charclass.union(members)), flags)
        return charclass.complement(ranges) if negated else ranges

    def member(self, word_class: str) -> Ranges:
        """Read one character or escape. Oniguruma's `\\w` takes in ² and ½ only outside brackets."""
        if not self.skip("\\"):
            return charclass.of_chars(self.next_char())
        if found := self.match(_PROPERTY):
            ranges = charclass.named(found[3])
            return charclass.complement(ranges) if (found[1] == "P") != bool(found[2]) else ranges
        if found := self.match(_NUMBERED):
            point = int(found[found.lastindex or 0], 16)
            return ((point, point),)
        char = self.next_char()
        if char in "sSdDwW":
            ranges = charclass.named({"s": "Space", "d": "Nd", "w": word_class}[char.lower()])
            return charclass.complement(ranges) if char.isupper() else ranges
        if char.isascii() and char.isalnum() and char not in _CONTROLS:
            self.refuse(f"the escape \\{char}")
        return charclass.of_chars(_CONTROLS.get(char, char))

    def folded(self, ranges: Ranges, flags: str) -> Ranges:
        if "i" not in flags:
            return ranges
        cased = _cased_letters()
        among = charclass.intersection(ranges, cased)
        if among != cased and among and among[-1][1] > 0x7F:
            self.refuse("letters beyond ASCII that are matched without case")
        folds = charclass.tables()["case_folds"].values()
        alike = (charclass.of_chars(f) for f in folds if any(charclass.contains(ranges, char) for char in f))
        return charclass.union([ranges, *alike])


@cache
def _cased_letters() -> Ranges:
    return charclass.union([charclass.named("Lu"), charclass.named("Ll")])


def _is_one(ranges: Ranges) -> bool:
    return len(ranges) == 1 and ranges[0][0] == ranges[0][1]
