"""Pick the texts and conversations out of records."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from tokparity.core.cases import Labels
from tokparity.core.errors import TokparityError
from tokparity.core.notation import show
from tokparity.core.pairs import Pair
from tokparity.core.places import place_at
from tokparity.inputs.stored import records
from tokparity.inputs.stored.conversations import (
    SETTINGS,
    TOOLS,
    Conversation,
    api_fields_of,
    as_conversation,
    tools_of,
    variables_of,
)
from tokparity.inputs.stored.records import EmptyError, Layout, NoTextError, Remarks, Strings, find, listed, name_of

NO_GROUP = "(none)"
_MAX_SHAPES = 100
_GROUP_LENGTH = 100

Content = list[str] | Conversation | Pair
Item = tuple[Content, Labels]
"""An item is one or more texts in a row, a conversation, or a pair of texts that came before it, with its labels."""
Route = tuple[str, ...]
"""A route is the keys that lead from a record to a value."""


class _Shape(NamedTuple):
    """What is read from all records that have the same keys."""

    routes: dict[str, Route]
    group: Route | None
    paired: Sequence[str]
    """The first of these fields holds a query, and the others its documents."""


def _route(name: str, keys: Sequence[str]) -> Route | None:
    """Match a field's name to a record's keys. A dot leads into an object, unless it is part of a key."""
    first, *rest = name.split(".")
    if key := find(name, keys):
        return (key,)
    return (key, *rest) if (key := find(first, keys)) else None


def _paired(fields: Sequence[str], keys: Sequence[str]) -> list[str]:
    """Name the field of a record's query and those of its documents, if it has both and is no conversation."""
    present = [name for name in fields or (records.QUERY, *records.DOCUMENTS) if _route(name, keys)]
    is_chat = not fields and any(find(name, keys) for name in records.CONVERSATIONS)
    return present if present[1:] and present[0] == next(iter(fields), records.QUERY) and not is_chat else []


def _follow(value: Any, route: Route) -> Iterator[Any]:
    if not route:
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _follow(item, route)
    else:
        key = find(route[0], value) if isinstance(value, dict) and route[0] not in value else route[0]
        yield from _follow(value.get(key) if isinstance(value, dict) else None, route[1:])


def field_names(record: Any, depth: int = 2) -> Iterator[str]:
    """Yield the names of a record's fields, as `--field` takes them."""
    for key, value in record.items() if isinstance(record, dict) else ():
        inner = value[0] if isinstance(value, list) and value else value
        if isinstance(inner, dict) and inner and depth > 1 and not as_conversation(value):
            yield from (f"{key}.{name}" for name in field_names(inner, depth - 1))
        else:
            yield key


def has_text(item: Content) -> bool:
    return item.has_content() if isinstance(item, Conversation) else any(item)


class Picker:
    """A picker reads the chosen fields of one file's records, and remarks on what it leaves out."""

    def __init__(self, path: Path, counted_in: str, layout: Layout, remarks: Remarks) -> None:
        self._path, self._counted_in, self._layout, self._remarks = path, counted_in, layout, remarks
        self._labels: Labels = (("file", name_of(path)),)
        self._shapes: dict[tuple[str, ...], _Shape] = {}
        self._ignored: dict[str, None] = {}
        self._filled: dict[str, bool] = {}
        """For each field that was met, whether it ever held a text that is not empty."""
        self._last = 0, 0
        """This is the line of the last conversation, and how many have started on it."""

    def items(self, rows: records.Records) -> Iterator[Item]:
        layout, ungrouped, has_bare_text = self._layout, self._labelled(None), False
        for number, record in rows:
            if isinstance(record, dict):
                yield from self._of_record(record, number)
                continue
            is_pair = type(record) is list and list(map(type, record)) == [str, str]
            if is_pair:
                item: Content | None = [self._text(text, number) for text in record]
            elif type(record) is str:
                item = [self._text(record, number)]
            else:
                item = record if type(record) is Strings else as_conversation(record)
                item = self._placed(item, number) if isinstance(item, Conversation) else item
            if layout.fields or item is None:
                raise NoTextError(self._where(number), layout.fields, ())
            has_bare_text = has_bare_text or has_text(item)
            yield item, ungrouped
            if is_pair:
                yield Pair(*record), ungrouped
        if self._ignored:
            self._remarks.add(self._path, f"not checked: {listed(list(self._ignored))}. --field names what to read")
        if self._shapes and (unmet := [name for name in layout.fields if name not in self._filled]):
            raise TokparityError(f"no record of {self._path} has a text in {listed(unmet)}. Check --field.")
        empty = [name for name, filled in self._filled.items() if not filled]
        if empty and (layout.fields or not (has_bare_text or any(self._filled.values()))):
            others = f" (there is also {listed(list(self._ignored))})" if self._ignored else ""
            way_out = f"Name a field that has texts with --field{others}, or leave the file out"
            raise EmptyError(self._path, f" in {listed(empty)}, which is empty in every record", way_out)

    def _where(self, number: int) -> str:
        return f"{self._path}, {self._counted_in} {number}"

    def _placed(self, conversation: Conversation, number: int) -> Conversation:
        self._last = number, 1 + self._last[1] * (self._last[0] == number)
        return conversation._replace(place=place_at(name_of(self._path), *self._last))

    def _text(self, text: str, number: int) -> str:
        is_sound = text.isascii() and len(text) <= records.MAX_TEXT
        return text if is_sound else records.require_text(text, self._where(number))

    def _labelled(self, group: Any) -> Labels:
        if self._layout.group_by is None:
            return self._labels
        return (*self._labels, ("field", NO_GROUP if group in (None, "") else str(group)[:_GROUP_LENGTH]))

    def _shape(self, record: dict[str, Any], number: int) -> _Shape:
        layout, keys = self._layout, tuple(record)
        if keys not in self._shapes:
            paired = _paired(layout.fields, keys)
            names = layout.fields or paired or records.PLAIN_FIELDS
            routes = {name: route for name in names if (route := _route(name, keys))}
            if not routes:
                raise NoTextError(self._where(number), layout.fields, field_names(record))
            group = _route(layout.group_by, keys) if layout.group_by else None
            if layout.group_by and not group:
                remark = f"records without {show(layout.group_by)}, for --group-by, have {listed(keys)}"
                self._remarks.add(self._path, remark)
            if len(self._shapes) == _MAX_SHAPES:
                self._shapes.clear()
            self._shapes[keys] = _Shape(routes, group, paired)
        return self._shapes[keys]

    def _of_record(self, record: dict[str, Any], number: int) -> Iterator[Item]:
        routes, group, paired = self._shape(record, number)
        labels = self._labelled(next(_follow(record, group), None) if group else None)
        read = set(group[:1] if group else ())
        found: list[Content] = []
        halves = []
        for name, route in routes.items():
            read.add(route[0])
            items = [one for value in _follow(record, route) for one in self._of_value(value, name, record, number)]
            found += items
            halves.append([text for item in items if paired and isinstance(item, list) for text in item])
            filled = any(map(has_text, items))
            if items or len(route) == 1:  # A null further inside may be a misspelled name.
                self._filled[name] = filled or self._filled.get(name, False)
            if filled and not (self._layout.fields or paired):
                break
        if not found:
            self._remarks.count("record", "had nothing in the field that is read")
        elif any(isinstance(one, Conversation) for one in found):
            read |= record.keys() & {"model"}  # A logged request names it, and it is no part of the prompt.
            read |= record.keys() & ({*SETTINGS, TOOLS} if tools_of(record) or not record.get(TOOLS) else {*SETTINGS})
        if len(record) > len(read) and len(self._ignored) < _MAX_SHAPES:
            self._ignored |= {k: None for k, v in record.items() if k not in read and isinstance(v, str | list | dict)}
        yield from ((one, labels) for one in found)
        if paired and len(halves[0]) == 1:
            yield from ((Pair(halves[0][0], document), labels) for texts in halves[1:] for document in texts)

    def _of_value(self, value: Any, name: str, record: dict[str, Any], number: int) -> list[Content]:
        if isinstance(value, str) and name.casefold() in records.CONVERSATIONS:
            with suppress(ValueError, RecursionError):  # A table holds a conversation as JSON.
                turns = json.loads(value)
                value = turns if turns == [] or as_conversation(turns) else value
        if isinstance(value, str):
            return [[self._text(value, number)]]
        if conversation := as_conversation(value):
            variables = variables_of(record, self._where(number), has_every_key=self._counted_in == "row")
            fields = api_fields_of(record, self._where(number))
            return [self._placed(conversation._replace(tools=tools_of(record), variables=variables, **fields), number)]
        if value is None or (isinstance(value, list) and all(isinstance(item, str) for item in value)):
            return [[self._text(item, number)] for item in value or ()]
        inside = [other for other in field_names(record) if other != name]
        raise NoTextError(f"{self._where(number)}, whose {show(name)} is no string,", (), inside)
