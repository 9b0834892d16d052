"""`--cluster`: Dask's workers in place of our processes. They share no disk with us, so each is sent the files."""

import tempfile
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokparity.checks.sides import Item, Result, Shared, Sides
from tokparity.core.errors import TokparityError
from tokparity.reference import Reference
from tokparity.reference.reading import Reading
from tokparity.run.options import versions
from tokparity.runtimes.client import Client
from tokparity.runtimes.spec import resolve
from tokparity.runtimes.workers import Limits
from tokparity.sources.hub import ModelFiles
from tokparity.tokenizer.gguf_reference import open_reference
from tokparity.vocab import Vocab

_PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class Bundle:
    """All that a worker needs, and the versions that it must have for its answers to be ours."""

    key: str
    label: str
    model_files: dict[str, bytes]
    single_file: str | None
    view: str
    reading: Reading
    trust_remote_code: bool
    gguf: bytes
    impl: str
    impl_version: str
    versions: dict[str, str]
    limits: Limits


def bundle_of(reference: Reference, gguf: Path, impl: str, impl_version: str, limits: Limits) -> Bundle:
    files = reference.files
    paths = [*files.files(), *(files.folder.glob("*.py") if reference.trust_remote_code else ())]
    with reference.unchanged_files():
        contents = {path.relative_to(files.folder).as_posix(): path.read_bytes() for path in paths}
    return Bundle(
        key=uuid.uuid4().hex,
        label=files.label,
        model_files=contents,
        single_file=None if files.path.is_dir() else files.path.name,
        view=reference.name,
        reading=reference.reading,
        trust_remote_code=reference.trust_remote_code,
        gguf=gguf.read_bytes(),
        impl=impl,
        impl_version=impl_version,
        versions=versions(),
        limits=limits,
    )


_unpacked: dict[str, tuple[ExitStack, Sides]] = {}
_unpacking = threading.Lock()


def _unpack(bundle: Bundle) -> tuple[ExitStack, Sides]:
    if versions() != bundle.versions:
        raise TokparityError(f"a Dask worker has {versions()}, not {bundle.versions}. Install the same versions there.")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tokparity-")))
        for name, data in {
            "file.gguf": bundle.gguf,
            **{f"model/{n}": d for n, d in bundle.model_files.items()},
        }.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
        files = ModelFiles(bundle.label, folder / "model" / (bundle.single_file or ""))
        client = stack.enter_context(Client(resolve(bundle.impl), folder / "file.gguf", bundle.limits, workers=64))
        if client.greeting.version != bundle.impl_version:
            raise TokparityError(
                f"{bundle.impl} is version {client.greeting.version} on a Dask worker, "
                f"and {bundle.impl_version} here. Make them equal."
            )
        reference = open_reference(files, bundle.view, bundle.trust_remote_code, bundle.reading)
        return stack.pop_all(), Sides(reference, Vocab.read(folder / "file.gguf"), lambda: client)


def _sides(bundle: Bundle) -> Sides:
    with _unpacking:
        if bundle.key not in _unpacked:
            _unpacked[bundle.key] = _unpack(bundle)
    return _unpacked[bundle.key][1]


def _release(key: str) -> None:
    with _unpacking:
        if key in _unpacked:
            _unpacked.pop(key)[0].close()


class Cluster:
    def __init__(self, dask: Any, address: str, bundle: Bundle) -> None:
        self._dask, self._address = dask, address
        self._require_workers()
        self._threads: int = sum(dask.nthreads().values())
        # As a task and not scattered data, it is made again if the worker that holds it dies.
        self._bundle = dask.submit(lambda: bundle, pure=False)

    def map(
        self, work: Callable[[Sides, Shared, Item], Result], shared: Shared, items: Iterable[Item]
    ) -> Iterator[Result]:
        held = self._dask.submit(lambda: [shared], pure=False)

        def task(item: Item) -> Callable[[Bundle, list[Shared]], Result]:
            """Wrapped, because Dask would search every list of texts for tasks."""
            return lambda bundle, held: work(_sides(bundle), held[0], item)

        started: deque[Any] = deque()
        for item in items:
            started.append(self._dask.submit(task(item), self._bundle, held, pure=False))
            if len(started) > 2 * self._threads:
                yield self._result(started.popleft())
        yield from map(self._result, started)

    def _result(self, future: Any) -> Any:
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
