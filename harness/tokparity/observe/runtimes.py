"""The workers of one run: the implementation under test, and the other pairings that blame tries."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from tokparity.errors import RefusedError, UnsupportedError
from tokparity.impls.client import Client
from tokparity.impls.spec import Runtime, kind_of, resolve
from tokparity.plan.options import Options
from tokparity.report.results import EncodeOptions, Failure, Ids
from tokparity.sources.ggufs import GgufFile
from tokparity.vocab import Vocab

STANDARD = "builtin:standard"


class Refusing:
    """Stands in for an implementation that would not load the file."""

    def allows(self, options: EncodeOptions) -> bool:
        return True

    def encode(self, texts: Sequence[str], options: EncodeOptions) -> list[Ids | Failure]:
        return [Failure("error", "not loaded")] * len(texts)

    def decode(self, batch: Sequence[Ids]) -> list[str | bytes | Failure]:
        return [Failure("error", "not loaded")] * len(batch)


class Runtimes(ExitStack):
    def __init__(self, runtime: Runtime, gguf: GgufFile, scratch: Path, options: Options) -> None:
        super().__init__()
        self._runtime, self._gguf, self._scratch, self._options = runtime, gguf, scratch, options
        self._others: dict[tuple[str | None, int], tuple[Vocab, Client | None]] = {}
        self._lock = threading.Lock()

    def under_test(self) -> Client:
        client = Client(self._runtime, self._gguf.loadable(self._scratch), self._options.limits, self._options.jobs)
        return self.enter_context(client)

    def other(self, spec: str | None, vocab: Vocab) -> Client | None:
        """`spec`, or else the implementation under test, on these keys. None if it cannot be had."""
        spec = None if spec == self._runtime.spec else spec
        if spec is None and kind_of(self._runtime.spec) == "server":
            return None  # It answers for the one file that it has loaded.
        # Vocabularies put together from the same files share their fields, which spares hashing megabytes.
        key = (spec, hash(frozenset((name, id(field)) for name, field in vocab.fields.items())))
        with self._lock:
            if key not in self._others:
                self._others[key] = (vocab, self._open(resolve(spec) if spec else self._runtime, vocab))
            return self._others[key][1]

    def _open(self, runtime: Runtime, vocab: Vocab) -> Client | None:
        try:
            return self.enter_context(Client(runtime, self._gguf.loadable(self._scratch, vocab), self._options.limits))
        except (RefusedError, UnsupportedError):
            return None
