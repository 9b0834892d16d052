"""Users' corpora. A text is never trimmed or normalised; only the line ending that closes it is taken off."""

import itertools
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tokparity.core.cases import Labels
from tokparity.core.errors import TokparityError
from tokparity.core.places import parse_place
from tokparity.core.textfile import line_blocks, read_lines
from tokparity.inputs.stored import records, sniff
from tokparity.inputs.stored.conversations import SETTINGS, TOOLS, Conversation
from tokparity.inputs.stored.fields import NO_GROUP, Item, Picker, has_text
from tokparity.inputs.stored.json_records import json_lines, json_values
from tokparity.inputs.stored.parquet import parquet_rows
from tokparity.inputs.stored.records import EmptyError, Layout, NoTextError, Remarks, bounded, listed, name_of
from tokparity.inputs.stored.tables import table_rows


@contextmanager
def corpus_paths(names: list[str]) -> Iterator[list[Path]]:
    """Give the corpora's paths. Standard input and pipes are copied to files, because every run reads them anew."""
    with tempfile.TemporaryDirectory(prefix="tokparity-") as scratch:
        paths = []
        for number, name in enumerate(names):
            path, is_input = Path(name), name == "-"
            if is_input or path.is_fifo() or path.is_char_device():
                path = Path(scratch, str(number), records.STANDARD_INPUT if is_input else path.name)
                path.parent.mkdir()
                with open(0 if is_input else name, "rb", closefd=not is_input) as source, path.open("wb") as target:
                    shutil.copyfileobj(source, target)
            paths.append(path)
        yield paths


def corpus_files(path: Path) -> list[Path]:
    """Return `path` itself, or for a folder all the files below it that are not hidden."""
    if not path.exists():
        raise TokparityError(f"the corpus {path} does not exist. Check the path.")
    shown = (file for file in path.rglob("*") if not any(part[0] == "." for part in file.relative_to(path).parts))
    return sorted(file for file in shown if not file.is_dir()) if path.is_dir() else [path]


def read_items(path: Path, layout: Layout, remarks: Remarks) -> Iterator[Item]:
    """Stream a corpus's texts and conversations with their labels. One that has none is refused at once."""
    items = _read_files(path, layout, remarks)
    if (first := next(items, None)) is None:
        raise EmptyError(path, "".join(f". {remark}" for remark in remarks.lines()))
    return itertools.chain([first], items)


def read_corpus(path: Path, layout: Layout = Layout(), remarks: Remarks | None = None) -> Iterator[str]:
    """Stream a corpus's texts. A conversation is refused, because it takes a model to render one."""
    for texts, _ in read_items(path, layout, remarks or Remarks()):
        if isinstance(texts, Conversation):
            raise TokparityError(
                f"{name_of(path)} holds conversations, and it takes a model to render them. Use `tokparity check`, "
                "or name the turns' texts, as with --field messages.content."
            )
        yield from texts if isinstance(texts, list) else ()


def conversation_at(place: str, layout: Layout) -> Conversation:
    """Read the conversation at `FILE:LINE`, or the only one of `FILE`."""
    file, line, nth = (place, 0, 0) if Path(place).exists() else parse_place(place)
    is_placed, lines = file != place, list[int]()
    with corpus_paths([file]) as (path,):
        if path.is_dir():
            raise TokparityError(f"{file} is a folder. Name one conversation in it, as FILE:LINE.")
        found = (one for one, _ in read_items(path, layout, Remarks()) if isinstance(one, Conversation))
        for one in found if is_placed else (first := list(itertools.islice(found, 2))):
            if parse_place(one.place)[1:] == (line, nth) or (not is_placed and len(first) == 1):
                return one
            lines = [*lines[:1], parse_place(one.place)[1]]
    if not lines:
        raise TokparityError(f'{file} holds no conversation. A record needs "messages", or a --field that has them.')
    if not is_placed:
        raise TokparityError(f"{file} holds several conversations. Name one by its line, as in {file}:{lines[0]}.")
    raise TokparityError(
        f"no conversation starts at {place}. The first starts on line {lines[0]}, and the last on line {lines[-1]}."
    )


def _read_files(path: Path, layout: Layout, remarks: Remarks) -> Iterator[Item]:
    for file in corpus_files(path):
        try:
            yield from _read_file(file, layout, remarks, in_a_folder=file != path)
        except EmptyError as error:
            if file == path:
                raise
            remarks.add(file, error.remark)


def _read_file(path: Path, layout: Layout, remarks: Remarks, in_a_folder: bool) -> Iterator[Item]:
    stored_as = layout.format or sniff.named_format(path)
    if not layout.format and sniff.is_parquet(path):
        stored_as = "parquet"
    if stored_as != "parquet" and (kind := sniff.binary_kind(path)):
        if in_a_folder:
            remarks.add(path, f"passed over as {kind}")
            return iter(())
        way = "Unpack it, and pass the folder" if kind.endswith("archive") else "Pass text that is saved as UTF-8"
        raise TokparityError(f"{name_of(path)} is {kind}. {way}.")
    stored_as = stored_as or _unnamed_format(path, layout, remarks, in_a_folder)
    if not (layout.format or layout.fields) and sniff.holds_plain_lines(path, stored_as):
        remarks.add(path, f"read as plain text, since it does not start as {stored_as}; --corpus-format overrides that")
    elif stored_as != "text":
        try:
            # A first look, as far as the first text, so that a file with none gives no empty ones.
            if not any(has_text(item) for item, _ in _record_items(path, stored_as, layout, Remarks())):
                raise EmptyError(path, ": it has no records, or only empty ones")
            return _record_items(path, stored_as, layout, remarks)
        except NoTextError as error:
            if stored_as == "parquet" or not (in_a_folder or layout.unit):
                raise
            present = f" among {listed(error.present)}" if error.present else ""
            remarks.add(path, f"read as plain text, for want of a field of text{present}")
    elif layout.fields or layout.group_by:
        remarks.add(path, "read as plain text, which has no fields")
    labels: Labels = (("file", name_of(path)), *([("field", NO_GROUP)] if layout.group_by else []))
    texts = _plain_texts(path, layout.unit)
    if not any(first := next(texts, [])):
        raise EmptyError(path, ": it is empty, or has only empty lines")
    return zip(itertools.chain([first], texts), itertools.repeat(labels))


def _unnamed_format(path: Path, layout: Layout, remarks: Remarks, in_a_folder: bool) -> str:
    """Choose the format of a file whose name gives none. A table needs --field, since prose can look like a header."""
    if in_a_folder or layout.unit or not (apparent := sniff.apparent_format(path, layout)):
        return "text"
    if layout.fields or (apparent != "csv" and not sniff.suffix_of(path)):
        remarks.add(path, f"read as {apparent}, which it looks like; --corpus-format text reads plain lines")
        return apparent
    remarks.add(path, f"read as plain lines, though it looks like {apparent}; --corpus-format {apparent} reads that")
    return "text"


def _record_items(path: Path, stored_as: str, layout: Layout, remarks: Remarks) -> Iterator[Item]:
    if stored_as == "parquet":
        usual = (*records.PLAIN_FIELDS, records.QUERY, *records.DOCUMENTS)
        rows = parquet_rows(path, [*(layout.fields or usual), TOOLS, *SETTINGS, *filter(None, [layout.group_by])])
    elif stored_as in ("csv", "tsv"):
        rows = table_rows(path, layout.fields, remarks, tabs=stored_as == "tsv")
    else:
        rows = json_lines(path) if stored_as == "jsonl" else json_values(path)
    return Picker(path, "row" if stored_as == "parquet" else "line", layout, remarks).items(rows)


def _plain_texts(path: Path, unit: str | None) -> Iterator[list[str]]:
    if unit == "file":
        return iter([[bounded(read_lines(path, records.MAX_TEXT), path)]])
    joined = filter(None, map("".join, line_blocks(path, records.MAX_TEXT)))
    blocks = (block.replace("\r\n", "\n").removesuffix("\n").split("\n") for block in joined)
    if unit == "paragraph":
        groups = itertools.groupby(itertools.chain.from_iterable(blocks), bool)
        return ([bounded(group, path, "\n")] for filled, group in groups if filled)
    return filter(None, (list(filter(None, bare)) for bare in blocks))
