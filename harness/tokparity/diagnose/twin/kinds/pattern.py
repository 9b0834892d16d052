"""A pattern of the runtime's split has lost an alternative, a flag or a class, or has another count."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from tokparity.core.errors import UnsupportedError
from tokparity.core.notation import show
from tokparity.diagnose.twin import Clue, Design, Deviation
from tokparity.diagnose.twin.splits import pattern_of
from tokparity.tokenizer.builtin.pattern import Site

_PLAIN_SPACES = (r"[\t-\r ]", r"[\t\n\f\r ]")
"""These are what engines such as RE2 mean by `\\s`. `\\S` then changes with it."""
_NARROWER = {
    r"\p{L}": ("[A-Za-z]", r"[\p{L}\p{M}]", r"[\p{L}_]"),
    r"\p{N}": ("[0-9]", r"\p{Nd}"),
    r"\d": ("[0-9]",),
    r"\s": (r"[ \t-\r]", "[ ]", *_PLAIN_SPACES),
    r"\S": (r"[^ \t-\r]",),
    r"\p{Numeric}": ("[0-9]",),
    r"\p{BertPunctuation}": (r"\p{P}", r"[!-/:-@\[-`{-~]", r"[\p{P}\p{S}]"),
}
_MAX_MEMBERS = 60


@dataclass(frozen=True)
class PatternEdit(Deviation):
    kind = "pattern"

    pattern: str
    part: str
    """This is the kind of the `Site` that is edited, `everywhere` for each use of a class, or `case`."""
    start: int
    old: str
    new: str

    @property
    def edited(self) -> str:
        if self.part == "case":
            return self.pattern.replace(r"\p{Lu}", r"[\p{L}&&[^a-z]]").replace(r"\p{Ll}", r"[\p{L}&&[^A-Z]]")
        if self.part == "everywhere":
            edited = self.pattern.replace(self.old, self.new)
            return edited.replace(r"\S", f"[^{self.new[1:]}") if self.new in _PLAIN_SPACES else edited
        return self.pattern[: self.start] + self.new + self.pattern[self.start + len(self.old) :]

    def edit(self, design: Design) -> Design:
        split = tuple((s[0], self.edited, *s[2:]) if s[:2] == ("split", self.pattern) else s for s in design.split)
        return replace(design, split=split)

    def sentence(self) -> str:
        around = show(self.pattern[max(self.start - 8, 0) : self.start + len(self.old) + 4])
        told = {
            "alternative": f"lacks the alternative {show(self.old.strip('|'), 80)}",
            "flag": "matches contractions such as 'S only in lower case" if "'" in self.pattern else "heeds case",
            "case": "tells capitals from small letters only in ASCII, and takes any other letter for both",
            "look": f"lacks the condition {show(self.old)}",
            "member": f"lacks {show(self.old)} in the class at {around}",
            "everywhere": f"has {show(self.new)} for {show(self.old)}",
        }.get(self.part, f"has {show(self.new) if self.new else 'nothing'} for {show(self.old)} at {around}")
        return f"the runtime's pattern for cutting text into words {told}"


def _other_counts(count: str) -> list[str]:
    if not (bounds := re.fullmatch(r"\{(\d*),?(\d*)\}\??", count)):
        return {"?": ["", "{0}", "*"], "*": ["", "?", "{0}"], "+": ["", "{1,3}"]}[count[0]]
    most = int(bounds[2] or bounds[1])
    least = bounds[1] if "," in count else None
    near = [n for n in (most - 1, most + 1) if n >= int(least or 1)]
    return ["", "+", *(f"{{{n}}}" if least is None else f"{{{least},{n}}}" for n in near)]


def _replacements(source: str, site: Site) -> Iterator[tuple[int, str, str]]:
    old = source[site.start : site.end]
    if site.kind == "alternative":
        last = source[site.end : site.end + 1] != "|"
        yield (site.start - 1, "|" + old, "") if last else (site.start, old + "|", "")
    elif site.kind == "count":
        yield from ((site.start, old, new) for new in _other_counts(old))
    elif site.kind == "class":
        yield from ((site.start, old, new) for new in _NARROWER.get(old, ()) if new not in _PLAIN_SPACES)
    else:
        yield site.start, old, "(?:" if site.kind == "flag" else ""


def _runs(edit: PatternEdit) -> bool:
    try:
        pattern_of(edit.edited)
    except UnsupportedError:
        return False
    return True


@lru_cache(maxsize=16)
def pattern_edits(source: str) -> list[PatternEdit]:
    """List every single edit of a pattern that leaves one which can be run."""
    sites = pattern_of(source).sites
    members = [site for site in sites if site.kind == "member"][:_MAX_MEMBERS]
    edits = [
        PatternEdit(source, "everywhere", 0, old, new) for old in _NARROWER if old in source for new in _NARROWER[old]
    ]
    edits += [PatternEdit(source, "case", 0, "", "")] if r"\p{Lu}" in source and r"\p{Ll}" in source else []
    for site in (site for site in sites if site.kind != "member" or site in members):
        edits += [PatternEdit(source, site.kind, *change) for change in _replacements(source, site)]
    first = {edit.edited: edit for edit in reversed(edits)}
    return [edit for edit in edits if first[edit.edited] is edit and _runs(edit)]


def suggest(clue: Clue) -> Iterator[PatternEdit]:
    for step in clue.design.split:
        if step[0] == "split":
            yield from pattern_edits(step[1])
