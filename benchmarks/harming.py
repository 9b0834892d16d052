"""What `--harm` adds to a check, on real weights."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import tokparity
from measuring import Row, at_most, check, medians
from tokparity.runtimes.llama_builds import install_build, make_runnable
from tokparity.runtimes.spec import resolve

sys.path.append(str(Path(__file__).parents[1] / "fixtures"))


def beside_the_check(scratch: Path, rounds: int) -> Iterator[Row]:
    import weighted

    impl = f"llama.cpp:{install_build('9222', print)}"
    make_runnable(resolve(impl), print)
    for model, merges in ((weighted.EMBEDDER, None), (weighted.WRITER, 2000)):
        given = (model, "--gguf", weighted.with_weights(model, merges), "--impl", impl)

        def one_round(_: int, given: tuple[object, ...] = given) -> Iterator[float]:
            for more in ((), ("--harm",)):
                shutil.rmtree(scratch / "cache", ignore_errors=True)
                yield check(scratch / "cache", *given, *more, texts=50_000, status="fail").seconds
            (run,) = tokparity.Report.read(scratch / "cache.json").runs
            if not all(row.harm for row in run.impact if row.differing):
                sys.exit(f"--harm left out a group of {given[0]}")

        plain, harming = medians(rounds, one_round)
        yield at_most(f"{model.partition('/')[2]}: what --harm adds, beside the check", harming - plain, plain, 1)
