"""The builds in an advisory's file are those that show it when they are run."""

import pytest

from derive_advisories import BUILDS, history, states
from tokparity.checks.registry import case_of
from tokparity.diagnose.advisories import advisories_in

IN_CI = ("llama-cpp", "tokenizers", "tokenizers-js")


def groups():
    """A test for each model of each runtime. Those that start a server for each build are in the sweep."""
    found = {}
    for one in advisories_in("*"):
        is_quick = one.runtime in IN_CI and case_of(one.difference) is not None and one.difference.check != "chat"
        found.setdefault((one.runtime, one.model, is_quick), []).append(one)
    for (runtime, model, is_quick), some in found.items():
        name = f"{runtime}-{model}" if is_quick else f"{runtime}-{model}-slow"
        yield pytest.param(some, id=name, marks=() if is_quick else pytest.mark.sweep)


@pytest.mark.parametrize("advisories", list(groups()))
def test_the_builds_of_each_advisory_are_true(advisories):
    found = states(advisories, BUILDS[advisories[0].runtime])
    stated = {one.name: (one.seen_in, one.fixed_in) for one in advisories}
    assert {name: history(by_build) for name, by_build in found.items()} == stated
