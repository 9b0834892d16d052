"""Timing whole processes, and the rows that the times make."""

import itertools
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import psutil

import tokparity


class Row(NamedTuple):
    work: str
    measured: str
    ratio: str
    target: str = ""
    met: bool | None = None
    """None if there is no target."""


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    said: str


def faster(work: str, ours: float, theirs: float, target: float | None = None) -> Row:
    row = Row(work, f"{ours:.2f} s beside {theirs:.2f} s", f"{theirs / ours:.2f}x as fast")
    return row._replace(target=f"at least {target:.2g}x", met=theirs / ours >= target) if target else row


def at_most(work: str, ours: float, other: float, target: float | None = None, unit: str = "s") -> Row:
    row = Row(work, f"{ours:.1f} {unit} beside {other:.1f} {unit}", f"{ours / other:.2f}x as much")
    return row._replace(target=f"at most {target}x", met=ours / other <= target) if target else row


def medians(rounds: int, one_round: Callable[[int], Iterable[float]]) -> list[float]:
    """The sides of a row take turns, so that a slow spell of the machine meets them all."""
    taken = []
    for number in range(rounds):
        taken.append(list(one_round(number)))
        print(" ", *(f"{seconds:.1f}" for seconds in taken[-1]), file=sys.stderr)
    return list(map(statistics.median, zip(*taken, strict=True)))


def two_cores() -> list[int]:
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        sys.exit("error: the targets are for two cores, and this process has one.")
    return cores


def _bytes_in_use(process: psutil.Process) -> int:
    """A page that several of the processes share counts once."""
    total = 0
    for member in (process, *process.children(recursive=True)):
        with suppress(psutil.Error):
            total += member.memory_full_info().pss
    return total


def measure(*arguments: object, cores: int = 2, memory: bool = False, **env: str) -> Measured:
    """Python with these arguments. Watching the memory of its process tree takes from a busy core."""
    with tempfile.TemporaryFile("w+") as output:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(
            [sys.executable, *map(str, arguments)],
            stdout=output,
            stderr=output,
            env=os.environ | env,
            preexec_fn=partial(os.sched_setaffinity, 0, two_cores()[:cores]),
        )
        for turn in itertools.takewhile(lambda _: memory and process.poll() is None, itertools.count()):
            with suppress(psutil.Error):
                peak = peak if turn % 20 else max(peak, _bytes_in_use(process))
            time.sleep(0.05)
        process.communicate()
        seconds = time.perf_counter() - start
        output.seek(0)
        said = output.read()
    if process.returncode not in (0, 1) or "Traceback" in said:
        sys.exit(f"{arguments} failed:\n{said[-2000:]}")
    return Measured(seconds, peak / 1e6, said)


def check(cache: Path, *arguments: object, texts: int, status: str, **how: Any) -> Measured:
    """A time counts only if the run's own report says that it did the work."""
    report = cache.with_suffix(".json")
    report.unlink(missing_ok=True)
    measured = measure("-m", "tokparity", "check", *arguments, "--report", report, TOKPARITY_CACHE=str(cache), **how)
    (run,) = tokparity.Report.read(report).runs
    if min(run.checked["texts"], run.checked["sequences"]) < texts or run.status != status:
        sys.exit(f"{arguments} checked {run.checked} and gave {run.status}, not {texts:,} texts and {status}")
    return measured
