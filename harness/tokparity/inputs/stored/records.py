"""The limits, options, errors and remarks that the readers of corpora share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokparity.core.errors import TokparityError
from tokparity.core.notation import counted, show
from tokparity.core.textfile import require_unicode

UNITS = ("line", "paragraph", "file")
FORMATS = ("text", "json", "jsonl", "csv", "tsv", "parquet")
MAX_TEXT = 2**24
"""A text may have this many characters: four contexts of a million tokens. Each takes 100 bytes to compare."""
MAX_RECORD = 8 * MAX_TEXT
CONVERSATIONS = ("messages", "conversations")
PLAIN_FIELDS = ("text", *CONVERSATIONS)
"""Without `--field`, the first of these that a record has is read."""
QUERY = "query"
DOCUMENTS = ("document", "documents", "passage", "passages", "positive", "negative", "texts", "text")
"""Without `--field`, a record's query makes a pair with each text of these."""
_LISTED = 12
_FILES_NAMED = 3

Records = Iterator[tuple[int, Any]]
"""A reader yields each record with its line, or in Parquet its row."""


class Strings(list[str]):
    """A reader may yield this in the place of a record: many valid texts in a row."""


@dataclass(frozen=True)
class Layout:
    """The layout is what the user's flags say of how their corpora are stored."""

    unit: str | None = None
    format: str | None = None
    fields: Sequence[str] = ()
    group_by: str | None = None


class NoTextError(TokparityError):
    """A file has records, but no field that is known to hold its texts."""

    def __init__(self, where: object, asked: Sequence[str], present: Iterable[str]) -> None:
        self.present = list(present)
        lacks = f"no field {' or '.join(map(show, asked))}" if asked else "no text under a usual name"
        if self.present:
            way = f"Its fields are {listed(self.present)}. Name the one to read with --field"
        else:
            way = 'Each record must be a string, or an object with a "text" string'
        super().__init__(f"{where} has {lacks}. {way}; --corpus-format text reads the file as plain lines.")


class EmptyError(TokparityError):
    """A file, or a field that is read from it, holds nothing but empty texts."""

    def __init__(self, file: Path, cause: str, way_out: str = "Pass a file with texts, or leave it out") -> None:
        self.remark = f"holds no text{cause}"
        super().__init__(f"the corpus {name_of(file)} {self.remark}. {way_out}.")


class Remarks:
    """This collects warnings on how the files were read, and makes one that holds for many files only once."""

    def __init__(self) -> None:
        self._files: dict[str, dict[Path, None]] = {}
        self._counts: Counter[tuple[str, str]] = Counter()
        self.met_texts = False
        """The corpora hold more than conversations."""

    def add(self, file: Path, remark: str) -> None:
        self._files.setdefault(remark, {})[file] = None

    def count(self, thing: str, remark: str) -> None:
        self._counts[thing, remark] += 1

    def lines(self) -> list[str]:
        lines = []
        for remark, files in self._files.items():
            more = f" and {len(files) - _FILES_NAMED:,} more files" if len(files) > _FILES_NAMED else ""
            lines.append(f"{', '.join(map(name_of, list(files)[:_FILES_NAMED]))}{more}: {remark}")
        return lines + [f"{counted(count, thing)} {remark}" for (thing, remark), count in self._counts.items()]


STANDARD_INPUT = "standard input"
"""Standard input is copied to a file of this name."""


def name_of(file: Path) -> str:
    return file.name if file.name == STANDARD_INPUT else str(file)


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(show(name[:40]) for name in names[:_LISTED]) + more


def find(name: str, names: Iterable[str]) -> str | None:
    """Return `name` if it is among `names`, or else the first that differs from it in case and padding alone."""
    alike = [other for other in names if other.strip().casefold() == name.strip().casefold()]
    return name if name in alike else next(iter(alike), None)


def require_text(text: str, where: str) -> str:
    """Return `text`, if a tokenizer can be given it."""
    return require_unicode(bounded([text], where), where)


def bounded(parts: Iterable[str], where: object, joint: str = "") -> str:
    """Join the parts into one text, and refuse it as soon as it is too long."""
    kept, size = [], -len(joint)
    for part in parts:
        size += len(joint) + len(part)
        if size > MAX_TEXT:
            raise TokparityError(
                f"{where} holds a text of over {MAX_TEXT:,} characters, which is the limit. Cut it into shorter ones."
            )
        kept.append(part)
    return joint.join(kept)
