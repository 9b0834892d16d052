"""Run one model in two runtimes, for `diff`."""

import tempfile
from dataclasses import replace
from pathlib import Path

from tokparity.decide.known_file import write_known
from tokparity.report.results import Report
from tokparity.run import InnerObserver, LastModel, Observer, Options, run
from tokparity.tasks.accept import accepted


def run_both(old: str, new: str, options: Options, observer: Observer) -> tuple[Report, Report]:
    """Run both sides, with the old one's findings as the new one's baseline, so that a cause keeps its name."""
    replace(options, impls=[old, new]).validate()
    options = options.suited_to([old, new])
    loaded, inner = LastModel(), InnerObserver(observer)
    before = run(replace(options, impls=[old], advise=False), inner, loaded)
    lent = replace(before, runs=[replace(one, impl=new) for one in before.runs if not one.error])
    with tempfile.TemporaryDirectory(prefix="tokparity-") as scratch:
        known = Path(scratch, "known.toml")
        write_known(known, accepted({}, lent, known))
        return before, run(replace(options, impls=[new], known=known, fixed_fails=False), inner, loaded)
