"""Shrink passes that look inside the parts of a conversation."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from tokparity.core import passes
from tokparity.core.cases import Case
from tokparity.core.chats import dump
from tokparity.core.shrinker import Pass, Shrinker, shrink

_TEXTS = ("content", "reasoning_content", "thinking", "reasoning", "text", "description")
_OF_FREE_NAMES = ("properties", "arguments", "variables")
_NEEDED = (
    *("role", "content", "type", "text", "id", "tool_call_id", "add_generation_prompt", "template"),
    *("tool", "function", "name", "description", "parameters", *_OF_FREE_NAMES),
)
"""Without one of these keys, a request would be odd in a new way."""
_MAX_PARTS = 12


def _plainer(shrinker: Shrinker) -> None:
    shrinker.consider_input("a" * len(shrinker.best.given))


def _shrink_in_place(value: Any, name: object, holds: Callable[[], bool], on_texts: Sequence[Pass]) -> None:
    """Shrink the texts and drop the optional fields and items of a JSON value, calling `holds` after each change."""

    def put(key: Any, case: Case) -> bool:
        value[key] = case.given
        return holds()

    for at in reversed(range(len(value) if isinstance(value, list) else 0)):
        if len(value) > 1:
            item = value.pop(at)
            if not holds():
                value.insert(at, item)
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        if isinstance(value, dict) and (name in _OF_FREE_NAMES or key not in _NEEDED):
            whole = dict(value)
            del value[key]
            if holds():
                continue
            value.clear()
            value.update(whole)
        if isinstance(value[key], str) and (key in _TEXTS or name == "arguments"):
            value[key] = shrink(Case("text", value[key]), partial(put, key), on_texts).given
        else:
            _shrink_in_place(value[key], key, holds, on_texts)


def _inside_the_parts(on_texts: Sequence[Pass], shrinker: Shrinker) -> None:
    def holds(at: int, part: Any) -> bool:
        parts = shrinker.best.given
        return shrinker.consider_input((*parts[:at], dump(part), *parts[at + 1 :]))

    for at in range(len(shrinker.best.given) if len(shrinker.best.given) <= _MAX_PARTS else 0):
        part = json.loads(shrinker.best.given[at])
        _shrink_in_place(part, None, partial(holds, at, part), on_texts)


smaller_parts = partial(_inside_the_parts, (passes.cut_ends, passes.delete_stretches, _plainer))
contents_down_the_ladder = partial(_inside_the_parts, (passes.down_the_ladder,))


def delete_rounds(shrinker: Shrinker) -> None:
    """Delete turns two at a time, since many templates want the roles to alternate."""
    for at in reversed(range(len(shrinker.best.given) if len(shrinker.best.given) <= _MAX_PARTS else 0)):
        shrinker.consider_input(shrinker.best.given[:at] + shrinker.best.given[at + 2 :])
