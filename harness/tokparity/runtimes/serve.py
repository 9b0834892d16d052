"""The child's side of the protocol, for the adapters written in Python: `python -m tokparity.runtimes.serve SPEC`."""

import gc
import importlib
import inspect
import os
import socket
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, BinaryIO

import orjson

from tokparity.core.answers import EncodeOptions, as_text
from tokparity.core.errors import TokparityError, UnaskedError, UnavailableError, UnstartedError, UnsupportedError
from tokparity.core.id_lists import IdLists
from tokparity.runtimes.forks import serve_forks
from tokparity.runtimes.interface import FLAT, FORKS, METHODS, PROTOCOL, collect_garbage_rarely, flattened, unflattened
from tokparity.runtimes.spec import parse_spec

_KINDS: dict[type, str] = {UnavailableError: "unavailable", UnsupportedError: "unsupported", UnaskedError: "unasked"}
_RESULT_KINDS = {NotImplementedError: "unsupported", UnaskedError: "unasked", UnstartedError: "unstarted"}


def _factory(name: str) -> Any:
    module, _, attribute = name.rpartition(":")
    try:
        return getattr(importlib.import_module(module), attribute)
    except Exception as error:
        raise UnavailableError(
            f"cannot import {name} ({_describe(error)}). Is it installed, or in this folder?"
        ) from error


def _built(factory: Callable[..., Any], *arguments: str, **offered: object) -> Any:
    """Call a factory, with those of the offered keywords that it names after its first parameter."""
    named: list[str] = []
    with suppress(TypeError, ValueError):  # One that is written in C may have no signature.
        named = list(inspect.signature(factory).parameters)[1:]
    return factory(*arguments, **{name: value for name, value in offered.items() if name in named})


def users_adapter(path: str, name: str, model_folder: str | None = None) -> Any:
    sys.path.insert(0, "")
    sys.dont_write_bytecode = True  # In a bisect, it would be trusted for a source of the same size and second.
    return _built(_factory(name), path, model_folder=model_folder)


def _describe(error: BaseException) -> str:
    message = str(error) if isinstance(error, TokparityError) else f"{type(error).__name__}: {error}"
    return message.encode(errors="backslashreplace").decode()


def _each(method: Callable[..., Sequence[Any]], inputs: Sequence[Any], *flags: Any) -> Sequence[Any]:
    """Call a batch method. If it raises, call it on each input alone, so that only the guilty ones fail."""
    try:
        results = method(inputs, *flags)
        return results if isinstance(results, IdLists) else list(results)
    except (UnavailableError, UnsupportedError):
        raise
    except Exception as error:
        return [error] if len(inputs) == 1 else [result for one in inputs for result in _each(method, [one], *flags)]


def _as_texts(results: Sequence[Any]) -> Sequence[Any]:
    """Decode a batch of bytes at once if all of it is UTF-8, which spares a call of `_jsonable` for each."""
    try:
        return list(map(bytes.decode, results))
    except (TypeError, UnicodeDecodeError):
        return results


def _jsonable(value: Any) -> Any:
    if isinstance(value, (bytes, bytearray)):
        return text if isinstance(text := as_text(bytes(value)), str) else list(value)
    if isinstance(value, IdLists):
        return list(value)
    if isinstance(value, Exception):
        kind = next((name for error, name in _RESULT_KINDS.items() if isinstance(value, error)), None)
        return {"error": _describe(value), **({"kind": kind} if kind else {})}
    return value.tolist() if hasattr(value, "tolist") else {"error": f"it returned a {type(value).__name__}"}


class _Session:
    def __init__(self, factory: str, *arguments: str) -> None:
        self._factory, self._arguments = factory, arguments
        self._adapter: Any = None
        self.origin: int | None = None
        """Once this socket is set, the session answers only in forks, which are asked for there."""

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        try:
            if request["op"] == "load":
                return self._load(request)
            method = getattr(self._adapter, METHODS[request["op"]])
            if "texts" in request:
                options = EncodeOptions(request["add_special"], request["parse_special"])
                results = _each(method, request["texts"], options)
                return {"results": flattened(results) if FLAT in request and isinstance(results, IdLists) else results}
            if field := next((name for name in ("chats", "infills", "pairs", "inputs") if name in request), None):
                return {"results": _each(method, request[field])}
            flags = [request["show_special"]] if "show_special" in request else []
            return {"results": _as_texts(_each(method, unflattened(request["ids"]), *flags))}
        except Exception as error:
            return {"protocol": PROTOCOL, "error": _describe(error), "kind": _KINDS.get(type(error), "refused")}

    def _load(self, request: dict[str, Any]) -> dict[str, Any]:
        path = request.get("gguf") or request["model"]
        offered = {"model_folder": request.get("model"), "trust_remote_code": "trust_remote_code" in request}
        adapter = self._adapter = _built(_factory(self._factory), path, *self._arguments, **offered)
        self.origin = request.get(FORKS) if getattr(adapter, "can_be_forked", False) is True else None
        return {
            "protocol": PROTOCOL,
            "version": str(getattr(adapter, "version", "unknown")),
            "answers": [op for op, method in METHODS.items() if callable(getattr(adapter, method, None))],
            "fixed": getattr(adapter, "fixed", {}),
            "notes": getattr(adapter, "notes", []),
            "unanswered": getattr(adapter, "unanswered_operations", {}),
            **({FLAT: True} if getattr(adapter, "takes_id_lists", False) is True else {}),
            **({FORKS: True} if self.origin else {}),
        }

    def serve(self, requests: BinaryIO, replies: BinaryIO) -> None:
        for line in requests:
            replies.write(orjson.dumps(self.answer(orjson.loads(line)), _jsonable, orjson.OPT_APPEND_NEWLINE))
            replies.flush()
            if origin := self.origin:
                self.origin = None
                gc.freeze()  # Or each fork's collector would copy the vocabulary's pages.
                serve_forks(socket.socket(fileno=origin), self.serve)


def main(spec: str, *prepared: str) -> None:
    """Answer requests on standard input until it ends. `prepared` replaces the argument in `spec`."""
    row, argument = parse_spec(spec)
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Whatever the adapter or a native library prints must not mix with the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    collect_garbage_rarely()
    session = _Session(f"tokparity.runtimes.{row.adapter}", *filter(None, prepared or [argument]))
    session.serve(sys.stdin.buffer, replies)


if __name__ == "__main__":
    main(*sys.argv[1:])
