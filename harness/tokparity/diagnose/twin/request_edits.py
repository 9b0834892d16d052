"""The edits that a server may make to the JSON of a request before it renders the template."""

import itertools
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

Object = dict[str, Any]
ANY_KEY, ANY_DEPTH = "*", "**"
STYLES: dict[str, Object] = {
    "without spaces": {"ensure_ascii": False, "separators": (",", ":")},
    "with spaces": {"ensure_ascii": False},
    "without spaces, in ASCII": {"separators": (",", ":")},
    "with spaces, in ASCII": {},
    "without spaces, with sorted keys": {"ensure_ascii": False, "separators": (",", ":"), "sort_keys": True},
    "with spaces, with sorted keys": {"ensure_ascii": False, "sort_keys": True},
}
"""A server may write JSON in these styles. Their names are stored in users' files."""
EMPTY: tuple[Any, ...] = (None, "", [], {})


class Edit(NamedTuple):
    """One edit to a key of each object at a path. `RequestEdit` describes the fields."""

    way: str
    path: tuple[str, ...]
    key: str
    value: str
    role: str
    beside: tuple[str, ...]


def _dropped(held: Object, edit: Edit) -> Object:
    return {key: value for key, value in held.items() if key != edit.key}


def _filled(held: Object, edit: Edit) -> Object:
    value, *later = json.loads(edit.value)
    if held.get(edit.key) is not None:
        return held
    before = itertools.takewhile(lambda item: item[0] not in later, held.items())
    return dict(before) | {edit.key: value} | _dropped(held, edit)


def _ordered(held: Object, edit: Edit) -> Object:
    order = [key for key in json.loads(edit.value) if key in held]
    moved = iter(order)
    return {key: held[key] for key in (next(moved) if key in order else key for key in held)}


def _rejecting(is_rejected: Callable[[Object, Edit], bool]) -> Callable[[Object, Edit], Object]:
    def judged(held: Object, edit: Edit) -> Object:
        if is_rejected(held, edit):
            raise ValueError("the request is rejected")
        return held

    return judged


def _on(kind: Any, change: Callable[[Any, Edit], Any]) -> Callable[[Object, Edit], Object]:
    """Make an edit of the key's value. One that is of another kind, or that is not the JSON it needs, stays."""

    def changed(held: Object, edit: Edit) -> Object:
        if isinstance(held.get(edit.key), kind):
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                return held | {edit.key: change(held[edit.key], edit)}
        return held

    return changed


def _merged(messages: list[Object], edit: Edit) -> list[Object]:
    merged: list[Object] = []
    for message in messages:
        if merged and merged[-1]["role"] == message["role"] and edit.role in ("", message["role"]):
            merged[-1] = merged[-1] | {"content": merged[-1]["content"] + edit.value + message["content"]}
        else:
            merged.append(message)
    return merged


_WAYS: dict[str, Callable[[Object, Edit], Object]] = {
    "required": _rejecting(lambda held, edit: edit.key not in held),
    "rejected": _rejecting(lambda held, edit: edit.key in held),
    "object rejected": _rejecting(lambda held, edit: isinstance(held.get(edit.key), dict)),
    "role rejected": _rejecting(lambda held, edit: True),
    "left out": _on(list, lambda messages, edit: [one for one in messages if one["role"] != edit.role]),
    "dropped": _dropped,
    "dropped if empty": lambda held, edit: _dropped(held, edit) if held.get(edit.key) in EMPTY else held,
    "renamed": lambda held, edit: {edit.value if key == edit.key else key: its for key, its in held.items()},
    "first only": _on(list, lambda items, _: items[:1]),
    "last only": _on(list, lambda items, _: items[-1:]),
    "sorted": _on(list, lambda items, _: sorted(items, key=lambda item: item["function"]["name"])),
    "joined": _on(list, lambda parts, edit: edit.value.join(part["text"] for part in parts)),
    "as JSON": _on(dict | list, lambda value, edit: json.dumps(value, **STYLES[edit.value])),
    "written anew": _on(str, lambda text, edit: json.dumps(json.loads(text), **STYLES[edit.value])),
    "parsed": _on(str, lambda text, _: json.loads(text)),
    "trimmed": _on(str, lambda text, _: text.strip()),
    "role renamed": _on(str, lambda _, edit: edit.value),
    "merged": _on(list, _merged),
    "as parts": _on(str, lambda text, _: [{"type": "text", "text": text}]),
    "ordered": _ordered,
    "filled": _filled,
}
"""Several edits are made in this order."""


def _at(value: Any, path: tuple[str, ...], edit: Edit) -> Any:
    """Edit each object that the path leads to. It leads through a list into each of its items."""
    if isinstance(value, list):
        return [_at(item, path, edit) for item in value]
    if not isinstance(value, dict):
        return value
    if edit.role and len(path) == len(edit.path) - 1 and value.get("role") != edit.role:
        return value
    if path[:1] == (ANY_DEPTH,):
        return _at({key: _at(its, path, edit) for key, its in value.items()}, (), edit)
    if path:
        return {key: _at(its, path[1:], edit) if path[0] in (key, ANY_KEY) else its for key, its in value.items()}
    return _WAYS[edit.way](value, edit) if all(map(value.get, edit.beside)) else value


def edited(request: Object, edits: Iterable[Edit]) -> Object:
    """Give the request with these edits. Raises `ValueError` if one of them rejects it."""
    for edit in sorted(edits, key=lambda edit: ([*_WAYS].index(edit.way), edit)):
        request = _at(request, edit.path, edit)
    return request
