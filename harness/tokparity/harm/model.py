"""The real model in the runtime under test, and whether it can be run at all."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import psutil

from tokparity.core.answers import Failure, Ids
from tokparity.core.errors import TokparityError
from tokparity.core.pairs import Encoded
from tokparity.runtimes.client import Client
from tokparity.runtimes.spec import Runtime, is_llama_cpp, takes_files
from tokparity.runtimes.workers import Limits
from tokparity.sources.ggufs import GgufFile, later_shards

_BESIDE_THE_WEIGHTS = 500
"""A context and its buffers take about this many MB."""
_SECONDS = 600
_AT_ONCE = 8
THREADS = {"MKL_THREADING_LAYER": "GNU", "OMP_WAIT_POLICY": "passive"}
"""conda-forge's builds bring GNU's OpenMP. Threads that spin as they wait are ten times slower on a busy machine."""


def require_runnable(gguf: GgufFile, spec: str, limits: Limits) -> None:
    """Raise unless this runtime can run this file's weights, without loading any of them."""
    if not is_llama_cpp(spec):
        raise TokparityError(
            f"--harm runs the real model, which {spec} cannot do. Pass --impl llama.cpp@latest, or --impl server:URL."
        )
    if not takes_files(spec):
        return
    way_out = "or ask a running llama-server with --impl server:URL"
    if gguf.path is None:
        raise TokparityError(
            f"--harm needs the weights, and {gguf.label} is not on this machine. Download it, {way_out}."
        )
    if not gguf.has_weights:
        raise TokparityError(
            f"--harm needs the weights, and {gguf.label} holds only a vocabulary. "
            f"Pass the whole model with --gguf, {way_out}."
        )
    if not gguf.will_load:
        raise TokparityError(
            f"--harm cannot run a model that will not load: {gguf.damage or gguf.misfit}. Leave it out."
        )
    needed = sum(path.stat().st_size for path in (gguf.path, *later_shards(gguf.path))) // 2**20 + _BESIDE_THE_WEIGHTS
    free, start = psutil.virtual_memory().available // 2**20, f"--harm needs {needed:,} MB of memory for {gguf.label}"
    if needed > free:
        raise TokparityError(f"{start}, and {free:,} MB are free. Pass a smaller quantisation, {way_out}.")
    if needed > limits.megabytes:
        raise TokparityError(f"{start}, and --max-memory is {limits.megabytes:,}. Raise that, {way_out}.")


class RealModel:
    """This gives the model's result for each input that it has been told to `run`, and runs none twice."""

    def __init__(
        self, runtime: Runtime, gguf: GgufFile, limits: Limits, progress: Callable[[str, float], None]
    ) -> None:
        self._runtime, self._gguf, self._progress = runtime.with_env(THREADS), gguf, progress
        self._limits = Limits(max(limits.seconds, _SECONDS), limits.megabytes)
        self._results: dict[tuple[int, ...], list[float] | Failure] = {}
        self._moved: dict[int, int] = {}

    def run(self, measure: str, inputs: Iterable[Encoded]) -> None:
        with tempfile.TemporaryDirectory(prefix="tokparity-") as scratch:
            self._run(measure, list(inputs), Path(scratch))

    def _run(self, measure: str, inputs: list[Encoded], scratch: Path) -> None:
        path = self._gguf.path if takes_files(self._runtime.spec) else self._gguf.loadable(scratch)
        assert path is not None
        second = {i for one in inputs for i, segment in zip(one.ids, one.types or (), strict=False) if segment}
        if second and takes_files(self._runtime.spec):
            from tokparity.harm.segments import with_second_segment

            path, self._moved = with_second_segment(path, sorted(second), scratch / "segments.gguf")
        wanted = list(dict.fromkeys(filter(None, map(self._ids, inputs))))
        with Client(self._runtime, path, self._limits, scratch=scratch) as client:
            for start in range(0, len(wanted), _AT_ONCE):
                self._progress("running the model", start / len(wanted))
                some = wanted[start : start + _AT_ONCE]
                self._results.update(zip(some, client.run_model(measure, some), strict=True))
        failures = [result for result in self._results.values() if isinstance(result, Failure)]
        if wanted and len(failures) == len(wanted):
            why = failures[0].signal or failures[0].message
            raise TokparityError(f"--harm could not run the model ({why}). Leave it out, or choose another --impl.")

    def _ids(self, given: Encoded) -> tuple[int, ...]:
        """Give the ids that stand for an input's tokens in their segments, or none if the model has no such ids."""
        segments = given.types or [0] * len(given.ids)
        ids: Ids = [self._moved.get(i, -1) if second else i for i, second in zip(given.ids, segments, strict=True)]
        return () if -1 in ids else tuple(ids)

    def result(self, given: Encoded | None) -> list[float] | Failure:
        if given is None:
            return Failure("error", "the runtime gives the model nothing")
        if not given.ids:
            return Failure("error", "there are no ids")
        return self._results.get(self._ids(given), Failure("error", "the model can be given no segment ids here"))
