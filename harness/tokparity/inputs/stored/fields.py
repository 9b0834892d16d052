"""From records to their texts and conversations."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from tokparity.core.cases import Labels
from tokparity.core.errors import TokparityError
from tokparity.core.notation import show
from tokparity.inputs.stored.conversations import Conversation, as_conversation
from tokparity.inputs.stored.records import (
    CONVERSATIONS,
    MAX_TEXT,
    PLAIN_FIELDS,
    EmptyError,
    Layout,
    NoTextError,
    Records,
    Remarks,
    Strings,
    find,
    listed,
    name_of,
    require_text,
)

NO_GROUP = "(none)"
TOOLS = "tools"
_MAX_SHAPES = 100
_GROUP_LENGTH = 100

Item = tuple[list[str] | Conversation, Labels]
"""One or more texts in a row, or a conversation."""
Route = tuple[str, ...]
"""The names that lead from a record to a value."""


class _Shape(NamedTuple):
    """How to read the records that have these keys."""

    routes: dict[str, Route]
    group: Route | None


def _route(name: str, keys: Sequence[str]) -> Route | None:
    """A dot leads into an object, or into each of a list, unless it is part of a key."""
    first, *rest = name.split(".")
    if key := find(name, keys):
        return (key,)
    return (key, *rest) if (key := find(first, keys)) else None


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
    """As `--field` takes them."""
    for key, value in record.items() if isinstance(record, dict) else ():
        inner = value[0] if isinstance(value, list) and value else value
        if isinstance(inner, dict) and inner and depth > 1 and not as_conversation(value):
            yield from (f"{key}.{name}" for name in field_names(inner, depth - 1))
        else:
            yield key


def has_text(item: list[str] | Conversation) -> bool:
    return item.has_content() if isinstance(item, Conversation) else any(item)


class Picker:
    """For one file."""

    def __init__(self, path: Path, counted_in: str, layout: Layout, remarks: Remarks) -> None:
        self._path, self._counted_in, self._layout, self._remarks = path, counted_in, layout, remarks
        self._labels: Labels = (("file", name_of(path)),)
        self._shapes: dict[tuple[str, ...], _Shape] = {}
        self._ignored: dict[str, None] = {}
        self._filled: dict[str, bool] = {}
        """For each field that was met, whether it ever held a text that is not empty."""

    def items(self, records: Records) -> Iterator[Item]:
        layout, ungrouped, has_bare_text = self._layout, self._labelled(None), False
        for number, record in records:
            if isinstance(record, dict):
                yield from self._of_record(record, number)
                continue
            if type(record) is str:
                item: list[str] | Conversation | None = [self._text(record, number)]
            else:
                item = record if type(record) is Strings else as_conversation(record)
            if layout.fields or item is None:
                raise NoTextError(self._where(number), layout.fields, ())
            has_bare_text = has_bare_text or has_text(item)
            yield item, ungrouped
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

    def _text(self, text: str, number: int) -> str:
        return text if text.isascii() and len(text) <= MAX_TEXT else require_text(text, self._where(number))

    def _labelled(self, group: Any) -> Labels:
        if self._layout.group_by is None:
            return self._labels
        return (*self._labels, ("field", NO_GROUP if group in (None, "") else str(group)[:_GROUP_LENGTH]))

    def _shape(self, record: dict[str, Any], number: int) -> _Shape:
        layout, keys = self._layout, tuple(record)
        if keys not in self._shapes:
            routes = {name: route for name in layout.fields or PLAIN_FIELDS if (route := _route(name, keys))}
            if not routes:
                raise NoTextError(self._where(number), layout.fields, field_names(record))
            group = _route(layout.group_by, keys) if layout.group_by else None
            if layout.group_by and not group:
                self._remarks.add(
                    self._path, f"records without {show(layout.group_by)}, for --group-by, have {listed(keys)}"
                )
            if len(self._shapes) == _MAX_SHAPES:
                self._shapes.clear()
            self._shapes[keys] = _Shape(routes, group)
        return self._shapes[keys]

    def _of_record(self, record: dict[str, Any], number: int) -> Iterator[Item]:
        shape = self._shape(record, number)
        labels = self._labelled(next(_follow(record, shape.group), None) if shape.group else None)
        read = {shape.group[0]} if shape.group else set()
        found: list[list[str] | Conversation] = []
        for name, route in shape.routes.items():
            read.add(route[0])
            values = (one for value in _follow(record, route) for one in self._of_value(value, name, record, number))
            items = [[one] if isinstance(one, str) else one for one in values]
            found += items
            filled = any(map(has_text, items))
            if items or len(route) == 1:  # A null further inside may be a misspelled name.
                self._filled[name] = filled or self._filled.get(name, False)
            if filled and not self._layout.fields:
                break
        if not found:
            self._remarks.count("record", "had nothing in the field that is read")
        elif any(isinstance(one, Conversation) and one.tools for one in found):
            read.add(TOOLS)
        if len(record) > len(read) and len(self._ignored) < _MAX_SHAPES:
            self._ignored |= {k: None for k, v in record.items() if k not in read and isinstance(v, str | list | dict)}
        yield from ((one, labels) for one in found)

    def _of_value(self, value: Any, name: str, record: dict[str, Any], number: int) -> list[str | Conversation]:
        if isinstance(value, str) and name.casefold() in CONVERSATIONS:
            with suppress(ValueError, RecursionError):  # A table holds a conversation as JSON.
                turns = json.loads(value)
                value = turns if turns == [] or as_conversation(turns) else value
        if isinstance(value, str):
            return [self._text(value, number)]
        if conversation := as_conversation(value, record.get(TOOLS)):
            return [conversation]
        if value is None or (isinstance(value, list) and all(isinstance(item, str) for item in value)):
            return [self._text(item, number) for item in value or ()]
        inside = [other for other in field_names(record) if other != name]
        raise NoTextError(f"{self._where(number)}, whose {show(name)} is no string,", (), inside)
