"""The client sends batches to a pool of workers, and traces a worker's death to the input that caused it."""

import itertools
import shutil
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn, Self

from tokparity.core.answers import EncodeOptions, Failure, Ids, as_text
from tokparity.core.cases import ITEMS_PER_TIMEOUT
from tokparity.core.chats import Chat, Parts
from tokparity.core.errors import RefusedError, TokparityError, UnaskedError, UnavailableError, UnsupportedError
from tokparity.core.id_lists import IdLists, lengths_of
from tokparity.core.notation import show
from tokparity.core.pairs import Encoded, Pair
from tokparity.runtimes import interface
from tokparity.runtimes.forks import CAN_FORK, channel
from tokparity.runtimes.interface import FLAT, FORKS, PROTOCOL, SCRATCH, TIMEOUT, flattened, unflattened
from tokparity.runtimes.quarantine import Quarantine
from tokparity.runtimes.spec import Launch, Runtime, is_slow, reads_model, waits_for_server
from tokparity.runtimes.workers import Limits, Worker, WorkerDiedError

_SERVER_LOAD_SECONDS = 120
"""The least time for the load of a runtime that waits for a server, whatever `--timeout` is."""
_SLOW_BATCH = 8


@dataclass(frozen=True)
class Greeting:
    version: str
    answers: frozenset[str]
    fixed: dict[str, bool]
    """The flags that the runtime cannot turn, each with the value that it is stuck at."""
    notes: list[str]
    unanswered: dict[str, str]
    """The runtime's reason for each operation that it does not answer, where it gives one."""
    takes_flat: bool
    forks: bool

    @property
    def identity(self) -> tuple[object, ...]:
        return self.version, sorted(self.answers), self.fixed


def why_no_gguf(spec: str) -> str:
    return f"{spec} reads a model's own files, and cannot be given a GGUF. Use it in `tokparity check MODEL`."


class Client:
    """A runtime with one GGUF or model loaded, safe to share between threads. A refusal raises `RefusedError`."""

    def __init__(
        self,
        runtime: Runtime,
        gguf: Path | None,
        limits: Limits = Limits(),
        workers: int = 1,
        scratch: Path | None = None,
        first: "Client | None" = None,
        meanwhile: Callable[[], object] = bool,
    ) -> None:
        """Load the file, unless the client `first` can fork workers. Temporary files go into a folder in `scratch`."""
        if gguf and reads_model(runtime.spec):
            raise TokparityError(why_no_gguf(runtime.spec))
        self._runtime, self.gguf, self._limits = runtime, gguf, limits
        self._folder = tempfile.mkdtemp(prefix="tokparity-", dir=scratch)
        env = {SCRATCH: self._folder, TIMEOUT: str(limits.seconds), interface.MAX_REQUESTS: str(limits.requests or "")}
        self._request_log: Path = first._request_log if first else Path(scratch or self._folder, "requests")
        env[interface.REQUEST_LOG] = str(self._request_log)
        self._launch = runtime.with_env(env).launch
        self._turns, self._lock = threading.Semaphore(workers), threading.Lock()
        self._all: set[Worker] = set()
        self._idle: list[Worker] = []
        self._resting: list[Worker] = []
        self._closed = False
        self._kept = threading.local()
        self.quarantine = Quarantine()
        self._origin: socket.socket | None = None
        """Workers are forked by the one that listens here, which answers nothing itself."""
        self.greeting: Greeting
        if first and first._origin:
            self._origin, self.greeting = first._origin.dup(), first.greeting
            return
        try:
            self._load(meanwhile)
        except BaseException:
            self.close()
            raise

    def _load(self, meanwhile: Callable[[], object]) -> None:
        if not CAN_FORK or isinstance(self._launch.command, str):
            worker, self.greeting = self._start(meanwhile=meanwhile)
        else:
            self._origin, theirs = channel()
            with theirs:
                worker, self.greeting = self._start(theirs.fileno(), meanwhile=meanwhile)
            if not self.greeting.forks:
                self._origin.close()
                self._origin = None
        (self._resting if self._origin else self._idle).append(worker)

    def another(self) -> "Client":
        """Open a second client on the same file, whose workers have been asked nothing. Any process may use it."""
        return Client(self._runtime, self.gguf, self._limits, scratch=Path(self._folder).parent, first=self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in self._all:
                worker.kill()
            for worker in (*self._idle, *self._resting):
                worker.close()
            self._idle.clear()
            if self._origin:
                self._origin.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    @contextmanager
    def one_worker(self) -> Iterator[list[Worker]]:
        """Reserve one worker for this thread. The list holds it, or is empty until one has been started."""
        if (kept := getattr(self._kept, "worker", None)) is not None:
            yield kept
            return
        with self._turns:
            with self._lock:
                kept = self._kept.worker = [self._idle.pop()] if self._idle else []
            try:
                yield kept
            finally:
                self._kept.worker = None
                with self._lock:
                    self._idle += kept

    def nearest(self, options: EncodeOptions) -> EncodeOptions:
        """Return `options`, with each flag that the runtime cannot turn set as it is stuck."""
        return EncodeOptions(*(bool(self.greeting.fixed.get(flag, on)) for flag, on in options._asdict().items()))

    def allows(self, options: EncodeOptions) -> bool:
        return self.nearest(options) == options

    def encode(self, texts: Sequence[str], options: EncodeOptions) -> list[Ids | Failure]:
        return list(self.encode_flat(texts, options))

    def encode_flat(self, texts: Sequence[str], options: EncodeOptions) -> Sequence[Ids | Failure]:
        """Encode the texts, and keep the ids as `IdLists` if the worker sends them so."""
        results = self._answers({"op": "encode", **options._asdict()}, "texts", texts)
        return results if isinstance(results, IdLists) else self._id_lists(list(results))

    def chat(self, chats: Sequence[Parts]) -> list[Ids | Failure]:
        return self._id_lists(self._served("chat", "chats", chats, lambda parts: Chat.of(parts).request()))

    def count_chat(self, parts: Parts) -> int | Failure:
        (result,) = self._served(interface.COUNT, "chats", [parts], lambda parts: Chat.of(parts).request())
        return result if type(result) is int else self._failure(result, "a number of tokens")

    def infill(self, gaps: Sequence[tuple[str, str]]) -> list[Ids | Failure]:
        """Ask for the prompt that fills the gap between each prefix and suffix."""
        spelled = [(("prefix", prefix), ("suffix", suffix)) for prefix, suffix in gaps]
        return self._id_lists(self._served("infill", "infills", spelled, dict))

    def pair(self, pairs: Sequence[Pair]) -> list[Encoded | Failure]:
        def encoded(result: Any) -> Encoded | Failure:
            if isinstance(result, dict) and "ids" not in result and type(result.get("tokens")) is int:
                return Failure("unsupported", "it shows only the number of a pair's tokens", tokens=result["tokens"])
            if not (isinstance(result, dict) and "ids" in result):
                return self._failure(result, 'an object with "ids" and "types"')
            ids, types = result["ids"], result.get("types")
            lists = self._id_lists([ids, ids if types is None else types])
            if list(map(type, lists)) != [list, list] or (types is not None and len(types) != len(ids)):
                self._broken(f"a pair has {result!r:.200}, not a segment id for each token")
            return Encoded(ids, types)

        return list(map(encoded, self._served("pair", "pairs", pairs, Pair._asdict)))

    def length(self, inputs: Sequence[str | Pair | Ids], as_prompts: bool = False) -> list[int | Failure]:
        """Count the tokens that the model is given for each input, which is to be embedded or scored if no prompt."""

        def spelled(one: Any) -> dict[str, Any]:
            return one._asdict() if isinstance(one, Pair) else {"prompt" if as_prompts else "input": one}

        given = [tuple(one) if isinstance(one, list) else one for one in inputs]
        results = self._served("length", "inputs", given, spelled)
        return [result if type(result) is int else self._failure(result, "a number of tokens") for result in results]

    def run_model(self, measure: str, batch: Sequence[tuple[int, ...]]) -> list[list[float] | Failure]:
        """Run the real model, for the `vector` of each list of ids or the `bits` that it takes to predict it."""
        results = self._served(interface.RUN, "inputs", batch, lambda ids: {"measure": measure, "ids": ids})
        return [result if type(result) is list else self._failure(result, "a list of numbers") for result in results]

    def _served(self, operation: str, field: str, inputs: Sequence[Any], spell: Callable[[Any], Any]) -> list[Any]:
        """Ask for an operation in which a runtime may say of single inputs that it cannot be asked them."""
        results = list(self._answers({"op": operation}, field, inputs, spell))
        for at, result in enumerate(results):
            if isinstance(result, dict) and result.get("kind") == "unsupported":
                results[at] = Failure("unsupported", str(result.get("error")).removeprefix("NotImplementedError: "))
        return results

    def stops(self, ids: Sequence[int]) -> list[bool | Failure]:
        results = self._answers({"op": "stop"}, "ids", ids)
        return [result if type(result) is bool else self._failure(result, "true or false") for result in results]

    def stream(self, batch: Sequence[Ids], show_special: bool) -> list[str | bytes | Failure]:
        return self._texts(self._answers({"op": "stream", "show_special": show_special}, "ids", batch))

    def _id_lists(self, results: list[Any]) -> list[Ids | Failure]:
        answers = lists = results
        if set(map(type, results)) != {list}:
            answers = [result if type(result) is list else self._failure(result, "a list of ids") for result in results]
            lists = [answer for answer in answers if type(answer) is list]
        # 1.0 and true would compare equal to 1.
        if wrong := set(map(type, itertools.chain.from_iterable(lists))) - {int}:
            self._broken(f"an id is a {wrong.pop().__name__}, not a whole number")
        return answers

    def decode(self, batch: Sequence[Ids]) -> list[str | bytes | Failure]:
        return self._texts(self._answers({"op": "decode"}, "ids", batch))

    def _texts(self, results: Sequence[Any]) -> list[str | bytes | Failure]:
        texts = (result if type(result) is str else self._bytes(result) for result in results)
        return [as_text(text) if type(text) is bytes else text for text in texts]

    def pieces(self, ids: Sequence[int]) -> list[bytes | Failure]:
        results = self._answers({"op": "piece"}, "ids", ids)
        return [result.encode() if type(result) is str else self._bytes(result) for result in results]

    def unknown_characters(self, texts: Sequence[str], options: EncodeOptions) -> list[list[str]]:
        """List each text's characters that have no token. The lists are empty if the runtime does not tell."""
        if "unknown" not in self.greeting.answers:
            return [[] for _ in texts]
        results = self._answers({"op": "unknown", **options._asdict()}, "texts", texts)
        return [list(map(str, result)) if isinstance(result, list) else [] for result in results]

    def _bytes(self, result: Any) -> bytes | Failure:
        if type(result) in (str, list):
            with suppress(ValueError, TypeError):
                return result.encode() if type(result) is str else bytes(result)
        return self._failure(result, "a string or a list of bytes")

    def _failure(self, result: Any, wanted: str) -> Failure:
        if isinstance(result, dict) and "error" in result:
            kind = "unsupported" if result.get("kind") == "unasked" else "error"
            return Failure(kind, str(result["error"]), unstarted=result.get("kind") == "unstarted")
        return result if isinstance(result, Failure) else self._broken(f"a result is {result!r:.200}, not {wanted}")

    def _broken(self, how: str) -> NoReturn:
        raise TokparityError(f"{self._runtime.spec} breaks the protocol: {how}. docs/runtimes.md describes it.")

    def _answers(
        self, request: dict[str, Any], field: str, inputs: Sequence[Any], spell: Callable[[Any], Any] | None = None
    ) -> Sequence[Any]:
        def send(batch: Sequence[Any]) -> Sequence[Any] | Failure:
            spelled = list(map(spell, batch)) if spell else batch if isinstance(batch, IdLists) else list(batch)
            return self._send({**request, field: spelled}, len(batch)) if batch else []

        if len(inputs) > _SLOW_BATCH and is_slow(self._runtime.spec):
            parts = (inputs[at : at + _SLOW_BATCH] for at in range(0, len(inputs), _SLOW_BATCH))
            return [result for part in parts for result in self._answers(request, field, part, spell)]
        key = tuple(request.values())
        held = self.quarantine.held(key, inputs)
        sent = [item for index, item in enumerate(inputs) if index not in held] if held else inputs
        results = send(sent)
        if isinstance(results, Failure):
            results = [results] if len(sent) == 1 else self._one_by_one(key, send, sent, results)
        if not held:
            return results
        answered = iter(results)
        return [held[index] if index in held else next(answered) for index in range(len(inputs))]

    def _one_by_one(
        self,
        key: tuple[Any, ...],
        send: Callable[[Sequence[Any]], Sequence[Any] | Failure],
        inputs: Sequence[Any],
        death: Failure,
    ) -> list[Any]:
        def alone(item: Any) -> Any:
            answer = send([item])
            return answer if isinstance(answer, Failure) else answer[0]

        results, start = [], time.monotonic()
        for item in inputs:
            result = self.quarantine.held(key, [item]).get(0)
            if result is None and isinstance(result := alone(item), Failure):
                self.quarantine.note(key, item, result, alone)
            results.append(result)
        # It did crash or hang, even if no input repeats that alone; unless the batch is simply slow.
        slow = death.kind == "timeout" and time.monotonic() - start > self._limits.seconds / 2
        if not slow and not any(isinstance(result, Failure) for result in results):
            results[0] = replace(death, message=f"in a batch of {len(inputs)} inputs, none of which repeats it alone")
        return results

    def _send(self, request: dict[str, Any], count: int) -> Sequence[Any] | Failure:
        seconds = self._limits.seconds
        if request["op"] in (*interface.SERVED, interface.RUN, interface.COUNT):
            seconds = interface.chat_seconds(seconds)
        elif request["op"] not in ("piece", "stop"):
            seconds *= max(max(lengths_of(request.get("texts") or request["ids"])) / ITEMS_PER_TIMEOUT, 1)
        if isinstance(ids := request.get("ids"), IdLists):
            request["ids"] = flattened(ids) if self.greeting.takes_flat else list(ids)
        if self.greeting.takes_flat:
            request[FLAT] = True
        with self.one_worker() as kept:
            worker = kept.pop() if kept else self._fresh_worker()
            try:
                reply = worker.ask(request, seconds)
            except WorkerDiedError as death:
                self._discard(worker)
                return death.failure
            kept.append(worker)
        results = None
        if isinstance(reply, dict):
            self._require_able(reply)
            results = unflattened(reply.get("results")) if self.greeting.takes_flat else reply.get("results")
        if not isinstance(results, list | IdLists):
            self._broken(f'it answered {reply!r:.200}, not an object with "results"')
        return results if len(results) == count else self._broken(f"it gave {len(results)} results for {count} inputs")

    def _fresh_worker(self) -> Worker:
        return self._new_worker(self._launch, self._origin) if self._origin else self._start()[0]

    def _discard(self, worker: Worker) -> None:
        with self._lock:
            self._all.discard(worker)
        worker.close()
        self._require_open()

    def _require_open(self) -> None:
        if self._closed:
            raise TokparityError("the run was stopped")

    def _new_worker(self, launch: Launch, origin: socket.socket | None = None) -> Worker:
        with self._lock:
            self._require_open()
            worker = Worker(launch, self._limits, origin)
            self._all.add(worker)
        return worker

    def _start(self, *origin: int, meanwhile: Callable[[], object] = bool) -> tuple[Worker, Greeting]:
        worker = self._new_worker(replace(self._launch, inherited=origin))
        paths = {"gguf": self.gguf, "model": self._runtime.model}
        request: dict[str, Any] = {"protocol": PROTOCOL, "op": "load"}
        request |= {name: str(path.absolute()) for name, path in paths.items() if path}
        request |= {"trust_remote_code": True} if self._runtime.trust_remote_code else {}
        request |= {FORKS: origin[0]} if origin else {}
        least = _SERVER_LOAD_SECONDS if waits_for_server(self._runtime.spec) else 0
        try:
            seconds = max(interface.load_seconds(self._limits.seconds), least)
            return worker, self._greeting(worker.ask(request, seconds, meanwhile))
        except WorkerDiedError as death:
            self._discard(worker)
            failure = death.failure
            if failure.kind == "crash" and failure.signal is None:
                raise UnavailableError(
                    f"{self._runtime.spec} ended without answering ({failure.message}). Check that it runs."
                ) from None
            raise RefusedError(": ".join(filter(None, (failure.signal, failure.message)))) from None
        except TokparityError:
            self._discard(worker)
            raise

    def _require_able(self, reply: dict[str, Any]) -> None:
        """Raise if the reply says that the runtime is missing, or cannot be tested on this file."""
        if reply.get("kind") == "unavailable":
            raise UnavailableError(str(reply.get("error")))
        spec = self._runtime.spec
        loaded, other = ("this file", "--impl llama.cpp@latest") if self.gguf else ("this model", "another --impl")
        if reply.get("kind") == "unasked":
            raise UnaskedError(f"{spec} cannot be tested on {loaded}: {reply.get('error')}.")
        if reply.get("kind") == "unsupported":
            raise UnsupportedError(f"{spec} cannot run {loaded}: {reply.get('error')}. Try {other}.")

    def _greeting(self, reply: Any) -> Greeting:
        if not isinstance(reply, dict) or reply.get("protocol") != PROTOCOL:
            self._broken(f'its first line is {show(reply):.200}, not an object with "protocol": {PROTOCOL}')
        self._require_able(reply)
        if "error" in reply:
            raise RefusedError(str(reply["error"]))
        answers, fixed, notes = reply.get("answers"), reply.get("fixed", {}), reply.get("notes", [])
        if not (isinstance(answers, list) and isinstance(fixed, dict) and isinstance(notes, list)):
            self._broken('its first line must list "answers", such as encode and decode')
        version, why = str(reply.get("version", "unknown")), reply.get("unanswered")
        unanswered = why if isinstance(why, dict) else {}
        ours = FLAT in reply, FORKS in reply
        return Greeting(version, frozenset(map(str, answers)), fixed, list(map(str, notes)), unanswered, *ours)
