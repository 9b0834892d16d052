"""The server edits a request before it renders the template. The edits to try are derived from the request."""

import itertools
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

from tokparity.core.answers import Failure
from tokparity.core.cases import Case
from tokparity.core.chats import Chat, Parts, dump
from tokparity.core.notation import listing, show
from tokparity.diagnose.twin import Clue, Design, Deviation
from tokparity.diagnose.twin.request_edits import ANY_DEPTH, ANY_KEY, EMPTY, STYLES, Edit, Object, edited
from tokparity.inputs.chats import usual_agent_chat

Path = tuple[str, ...]

_SENTENCES = {
    "required": "rejects {objects} without `{key}`",
    "rejected": "rejects {objects} with `{key}`",
    "object rejected": "rejects {objects} whose `{key}` is an object",
    "role rejected": "rejects {objects}",
    "left out": "drops messages of the role `{role}`",
    "dropped": "drops `{key}` from {objects}",
    "dropped if empty": "drops an empty `{key}` from {objects}",
    "renamed": "renames `{key}` to `{value}` in {objects}",
    "first only": "keeps only the first item of `{key}` in {objects}",
    "last only": "keeps only the last item of `{key}` in {objects}",
    "sorted": "sorts `{key}` by name in {objects}",
    "joined": "joins the parts of `{key}` into one text in {objects}, with {between} between them",
    "as JSON": "turns `{key}` of {objects} into a string of JSON {value}",
    "written anew": "writes the JSON in `{key}` of {objects} anew, {value}",
    "parsed": "parses `{key}` of {objects}, where that is JSON in a string",
    "trimmed": "trims `{key}` of {objects}",
    "role renamed": "turns the role `{role}` into `{value}`",
    "merged": "merges {objects} that follow one of the same role, with {between} between them",
    "as parts": "turns `{key}` of {objects} into a list of typed parts",
    "ordered": "puts the keys of {objects} in the order {order}",
    "filled": "adds `{key}` with the value {filling} to {objects} that lack it",
}
_OBJECTS: dict[Path, str] = {
    (): "requests",
    ("logged",): "requests",
    ("variables",): "`chat_template_kwargs`",
    ("tools",): "the entries of `tools`",
    ("tools", "function"): "tool definitions",
    ("tools", ANY_DEPTH): "tool definitions, at any depth",
    ("tools", "function", "parameters"): "the schemas of tools",
    ("tools", "function", "parameters", "properties", ANY_KEY): "the parameters of tools",
    ("messages",): "messages",
    ("messages", "content"): "the typed parts of messages",
    ("messages", "tool_calls"): "the entries of `tool_calls`",
    ("messages", "tool_calls", "function"): "tool calls",
}
_OF_FREE_NAMES = ("properties", "arguments", "$defs")
_ROLES = ("system", "user", "assistant", "tool")
_BETWEEN = ("\n", "", " ", "\n\n")
_WORD = re.compile(r"[^\W\d]\w*")
_FIELD = re.compile(r'"([\w$-]+)": ?(null|true|false|-?\d+|"[\w -]*"|\{\}|\[\])')
_MAX_DERIVED, _MAX_OBJECTS = 6, 40


@dataclass(frozen=True)
class RequestEdit(Deviation):
    kind = "request"
    may_be_stored = False
    operations = ("chat",)

    way: str
    path: Path
    """These keys lead from the request to the objects that are edited."""
    key: str = ""
    value: str = ""
    """This is a new name, a separator or a style; or as JSON, an order of keys, or a value and the keys after it."""
    role: str = ""
    """If this is set, only messages of this role are edited."""
    beside: tuple[str, ...] = ()
    """Only objects that have something under each of these keys are edited."""

    @property
    def plain(self) -> Edit:
        return Edit(**vars(self))

    def edit(self, design: Design) -> Design:
        return replace(design, edits=design.edits | {self.plain})

    def sentence(self) -> str:
        path = ("messages",) if self.way == "merged" else self.path
        objects = _OBJECTS.get(path, f"`{'.'.join(path)}`")
        if self.role:
            objects = f"`{self.role}` messages" if path == ("messages",) else f"{objects} of the role `{self.role}`"
        objects += f" that have {listing([f'`{key}`' for key in self.beside])}" * bool(self.beside)
        listed = json.loads(self.value) if self.way in ("ordered", "filled") else [""]
        return "the server " + _SENTENCES[self.way].format(
            **vars(self),
            objects=objects,
            between=show(self.value) if self.value else "nothing",
            order=", ".join(f"`{key}`" for key in listed),
            filling=f"`{dump(listed[0])}`",
        )


class _Site(NamedTuple):
    """An object in a request, with the role of the message that holds it."""

    path: Path
    held: Object
    role: str


def _sites(value: Any, path: Path = (), role: str = "") -> Iterator[_Site]:
    for held in value if isinstance(value, list) else [value]:
        if isinstance(held, dict):
            role = held["role"] if path == ("messages",) else role
            yield _Site(path, held, role)
            for key, its in held.items():
                yield from _sites(its, (*path, ANY_KEY if path and path[-1] in _OF_FREE_NAMES else key), role)


def _usual_at(site: _Site) -> Object:
    """Give the object that a usual request has in the same place, if it has one."""
    alike = (one for one in _sites(usual_agent_chat().request()) if (one.path, one.role) == (site.path, site.role))
    return next((one.held for one in alike if one.path[:1] in (("tools",), ("messages",))), {})


def _scoped(edit: RequestEdit, site: _Site) -> Iterator[RequestEdit]:
    """Yield an edit for all objects at its path, and then for fewer or more of them."""
    yield edit
    if site.role:
        yield replace(edit, role=site.role)
    if site.path[:1] == ("tools",) and edit.way in ("dropped", "renamed"):
        yield replace(edit, path=("tools", ANY_DEPTH))
    if site.path == ("messages",) and edit.way == "dropped":
        others = sorted(key for key, its in site.held.items() if its and key not in ("role", "content", edit.key))
        for count in (1, 2):
            yield from (replace(edit, beside=keys) for keys in itertools.combinations(others[:_MAX_DERIVED], count))


def _of_a_value(value: Any, names: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield each way in which such a value may be edited, with that way's own value."""
    yield from [("dropped", ""), *[("dropped if empty", "")] * (value in EMPTY)]
    yield from (("renamed", name) for name in names)
    if isinstance(value, str):
        yield from (("parsed", ""), ("trimmed", ""), ("as parts", ""))
        yield from (("written anew", style) for style in STYLES)
    if isinstance(value, list):
        yield from (("joined", between) for between in _BETWEEN)
        yield from (("first only", ""), ("last only", ""), ("sorted", ""))
    if isinstance(value, dict | list):
        yield from (("as JSON", style) for style in STYLES)


def _of_an_object(site: _Site, prompt: str, expected: str) -> Iterator[RequestEdit]:
    """Yield the edits of one object. New names, values and orders are those that the runtime's `prompt` shows."""
    path, held, usual = site.path, site.held, _usual_at(site)
    words = [w for w in dict.fromkeys(_WORD.findall(prompt)) if prompt.count(w) > expected.count(w)][:_MAX_DERIVED]
    if path == ("messages",):
        yield from (RequestEdit("role renamed", path, "role", new, site.role) for new in (*_ROLES, *words))
        yield RequestEdit("left out", (), "messages", role=site.role)
        yield from (RequestEdit("merged", (), "messages", gap, role) for role in ("", site.role) for gap in _BETWEEN)
    if not path:
        yield from (RequestEdit(way, path, "tools") for way in ("first only", "last only", "sorted"))
        return
    names = [name for name in (*usual, *words) if name not in held]
    edits = [
        RequestEdit(way, path, key, its)
        for key, value in held.items()
        if (path, key) != (("messages",), "role")
        for way, its in _of_a_value(value, names)
    ]
    shown = sorted(held, key=lambda key: prompt.rfind(dump(key)))
    edits += [RequestEdit("ordered", path, value=dump(order)) for order in (list(usual), shown) if order]
    for at, (key, value) in enumerate(usual.items(), 1):
        edits += [RequestEdit("filled", path, key, dump([its, *[*usual][at:]])) for its in (type(value)(), value)]
    fields = [one for one in _FIELD.finditer(prompt) if prompt.count(one[0]) > expected.count(one[0])]
    edits += [RequestEdit("filled", path, one[1], f"[{one[2]}]") for one in fields[:_MAX_DERIVED]]
    yield from (one for edit in edits for one in _scoped(edit, site))


def _rejections(clue: Clue, sites: Sequence[_Site]) -> Iterator[RequestEdit]:
    """Yield what a server may insist on or refuse. One error is like another, so the runtime is asked of each."""

    @cache
    def is_taken(parts: Parts, *edits: RequestEdit) -> bool:
        request = edited(Chat.of(parts)._asdict(), (one.plain for one in edits))
        return not isinstance(clue.ask([Case("chat", Chat(**request).parts)])[0], Failure)

    usual, given = usual_agent_chat().parts, clue.case.given
    for site in (site for site in sites if site.path):
        path, its = site.path, _usual_at(site)
        for key in (key for key in its if key not in site.held and is_taken(usual)):
            required = _scoped(RequestEdit("required", path, key), site)
            yield from (one for one in required if not is_taken(usual, replace(one, way="dropped")))
        for key, value in site.held.items():
            if key not in (*its, "role") and is_taken(given, RequestEdit("dropped", path, key)):
                yield from _scoped(RequestEdit("rejected", path, key), site)
            if isinstance(value, dict) and is_taken(given, RequestEdit("as JSON", path, key, "with spaces")):
                yield from _scoped(RequestEdit("object rejected", path, key), site)
        if path == ("messages",) and is_taken(given, RequestEdit("role renamed", path, "role", "user", site.role)):
            yield RequestEdit("role rejected", path, "role", role=site.role)


def suggest(clue: Clue) -> Iterator[RequestEdit]:
    request = Chat.of(clue.case.given).request()
    sites = list(itertools.islice(_sites(request), _MAX_OBJECTS))
    if isinstance(clue.answer, Failure):
        yield from _rejections(clue, sites)
        return
    prompt, expected, unedited = clue.as_text(clue.answer), clue.as_text(clue.predicted), dump(request)
    edits = dict.fromkeys(edit for site in sites for edit in _of_an_object(site, prompt, expected))
    yield from (edit for edit in edits if dump(edited(request, [edit.plain])) != unedited)
