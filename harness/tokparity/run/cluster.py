"""`--cluster`: Dask's workers in place of our processes. They share no disk with us, so each is sent the files."""

import tempfile
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from tokparity.checks.sides import Item, Result, Shared, Sides
from tokparity.core.errors import TokparityError
from tokparity.reference import Reference
from tokparity.run.model_files import given_the_model, in_place_of_a_file
from tokparity.run.options import versions
from tokparity.runtimes.client import Client
from tokparity.runtimes.spec import resolve
from tokparity.runtimes.workers import Limits
from tokparity.sources.hub import ModelFiles
from tokparity.tokenizer.gguf_reference import open_reference
from tokparity.vocab import Vocab

_PATIENCE_SECONDS = 30
_unpacked: dict[str, tuple[ExitStack, Sides]] = {}
_unpacking = threading.Lock()


class Bundle:
    """All that a Dask worker needs, and the versions that it must have for its answers to be ours."""

    def __init__(self, reference: Reference, gguf: Path | None, impl: str, impl_version: str, limits: Limits) -> None:
        files = reference.files
        self.key = uuid.uuid4().hex
        paths = [*files.files(), *(files.folder.glob("*.py") if reference.trust_remote_code else ())]
        with reference.unchanged_files():
            self._contents = {f"model/{path.relative_to(files.folder).as_posix()}": path.read_bytes() for path in paths}
        self._contents |= {"file.gguf": gguf.read_bytes()} if gguf else {}
        self._label = files.label
        self._model = "model" if files.path.is_dir() else f"model/{files.path.name}"
        self._view = (reference.name, reference.trust_remote_code, reference.reading)
        self._impl = impl
        self._impl_version = impl_version
        self._limits = limits
        self._versions = versions()

    def sides(self) -> Sides:
        """Return the reference and the runtime on this Dask worker, which are set up on first use."""
        with _unpacking:
            if self.key not in _unpacked:
                with ExitStack() as stack:
                    sides = self._unpack(stack)
                    _unpacked[self.key] = stack.pop_all(), sides
        return _unpacked[self.key][1]

    def _unpack(self, stack: ExitStack) -> Sides:
        """Write the files to a temporary folder, and open the reference and the runtime. `stack` cleans them up."""
        if (theirs := versions()) != self._versions:
            raise TokparityError(f"a Dask worker has {theirs}, not {self._versions}. Install the same versions there.")
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tokparity-")))
        for name, data in self._contents.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
        reference = open_reference(ModelFiles(self._label, folder / self._model), *self._view)
        runtime = given_the_model(resolve(self._impl), reference, folder)
        gguf = folder / "file.gguf" if "file.gguf" in self._contents else None
        client = stack.enter_context(Client(runtime, gguf, self._limits, workers=64))
        if client.greeting.version != self._impl_version:
            raise TokparityError(
                f"{self._impl} is version {client.greeting.version} on a Dask worker, "
                f"and {self._impl_version} here. Make them equal."
            )
        vocab = Vocab.read(gguf) if gguf else in_place_of_a_file(reference.facts).vocab
        return Sides(reference, vocab, lambda: client)


def _release(key: str) -> None:
    """Close the runtime and delete the files of the bundle with this key. This runs on each Dask worker."""
    with _unpacking:
        if key in _unpacked:
            _unpacked.pop(key)[0].close()


class Cluster:
    """Runs work on the workers of a Dask cluster."""

    def __init__(self, dask: Any, address: str, bundle: Bundle) -> None:
        self._dask = dask
        self._address = address
        self._require_workers()
        self._threads: int = sum(dask.nthreads().values())
        # As a task and not scattered data, it is made again if the worker that holds it dies.
        self._bundle = dask.submit(lambda: bundle, pure=False)

    def map(
        self, work: Callable[[Sides, Shared, Item], Result], shared: Shared, items: Iterable[Item]
    ) -> Iterator[Result]:
        """Yield `work(sides, shared, item)` for each item in order, keeping two tasks in flight for each thread."""
        held = self._dask.submit(lambda: [shared], pure=False)

        def task(item: Item) -> Callable[[Bundle, list[Shared]], Result]:
            # The item is hidden in a closure, because Dask would search every list of texts for tasks.
            return lambda bundle, held: work(bundle.sides(), held[0], item)

        started: deque[Any] = deque()
        for item in items:
            started.append(self._dask.submit(task(item), self._bundle, held, pure=False))
            if len(started) > 2 * self._threads:
                yield self._result(started.popleft())
        yield from map(self._result, started)

    def _result(self, future: Any) -> Any:
        """Wait for a task's result for as long as the cluster has a worker."""
        while True:
            try:
                return future.result(timeout=_PATIENCE_SECONDS)
            except TimeoutError:
                self._require_workers()
            except TokparityError:
                raise
            except Exception as error:
                raise TokparityError(
                    f"the cluster at {self._address} failed ({error!r}). See its workers' logs."
                ) from error

    def _require_workers(self) -> None:
        try:
            self._dask.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
        except Exception as error:
            raise TokparityError(
                f"the cluster at {self._address} has no worker. Start one: dask worker {self._address}"
            ) from error


@contextmanager
def open_cluster(address: str, bundle: Bundle) -> Iterator[Cluster]:
    """Connect to the Dask scheduler at `address`. On exit, the workers release the bundle."""
    try:
        import distributed
    except ImportError as error:
        raise TokparityError("--cluster needs Dask. Install it with `pip install 'dask[distributed]'`.") from error
    try:
        dask = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TokparityError(f"no Dask scheduler answers at {address}. Start one with `dask scheduler`.") from error
    with dask:
        try:
            yield Cluster(dask, address, bundle)
        finally:
            with suppress(Exception):
                dask.run(_release, bundle.key, on_error="ignore")
