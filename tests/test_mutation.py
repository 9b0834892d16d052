"""The default suite must catch every mutant of the built-in tokenizer that changes behaviour."""

from pathlib import Path

import pytest

import mutants
import recipes
import tokparity
from mutation import Mutation
from tokparity.diagnose.twin.kinds.characters import Characters
from tokparity.diagnose.twin.kinds.model import ModelChange
from tokparity.diagnose.twin.kinds.named import Decoding


@pytest.fixture(scope="module", params=recipes.FAMILIES)
def mutation(request, tmp_path_factory):
    return Mutation(mutants.build(request.param, tmp_path_factory.mktemp(request.param)))


def test_the_twin_without_a_deviation_is_at_parity(mutation):
    assert mutation.caught_by(None) is None


def test_mutants_that_plainly_change_behaviour_are_caught(mutation):
    """`make sweep` takes the others too, most of which change nothing and so cost a whole suite each."""
    short = [text for text in mutation.stress if len(text) < 100][:250]
    every = mutants.mutants(mutation.twins)
    changing = [m for m in every if m.kind not in ("size", "cache") and mutation.witness(m, short)]
    assert len(changing) >= 25
    assert [mutant for mutant in changing if not mutation.caught_by(mutant)] == []


@pytest.mark.parametrize("mutation", ["gpt2"], indirect=True)
@pytest.mark.sweep
def test_limits_on_size_and_wrong_caches_are_caught(mutation):
    assert [mutant for mutant in (*mutants.SIZES, *mutants.CACHES) if not mutation.caught_by(mutant)] == []


@pytest.mark.sweep
def test_no_mutant_that_changes_behaviour_survives(mutation):
    every = mutants.mutants(mutation.twins)
    survivors = [mutant for mutant in every if not mutation.caught_by(mutant)]
    assert [(mutant, witness) for mutant in survivors if (witness := mutation.witness(mutant))] == []
    assert len(every) - len(survivors) >= 60


@pytest.mark.sweep
def test_the_small_suite_catches_nine_in_ten_of_those(mutation):
    small, every = Mutation(mutation.reference.files.path, "small"), mutants.mutants(mutation.twins)
    passed = [mutant for mutant in every if not small.caught_by(mutant)]
    missed = [mutant for mutant in passed if mutation.caught_by(mutant)]
    print(f"It catches {len(every) - len(passed)}, and misses {len(missed)}:", *missed, sep="\n")
    assert len(every) - len(passed) >= 9 * len(missed)


def causes(mutation, planted, monkeypatch):
    every = mutants.mutants(mutation.twins)
    monkeypatch.chdir(Path(mutants.__file__).parent)
    monkeypatch.setenv("MUTANT", " ".join(str(every.index(mutant)) for mutant in planted))
    (run,) = tokparity.check(mutation.reference.files.path, impl="python:mutants:Mutant").runs
    assert run.error is None
    return run.findings


@pytest.mark.usefixtures("few_texts")
@pytest.mark.parametrize(
    ("mutation", "planted"),
    [
        ("gpt2", [Characters("classed", "unassigned", ("after=9.0",)), ModelChange("no ignore_merges")]),
        ("bert", [Characters("skipped", "bert_chinese", ("plane=beyond U+FFFF",)), Decoding("no marker at the start")]),
    ],
    indirect=["mutation"],
)
@pytest.mark.sweep
def test_two_bugs_at_once_are_both_named(mutation, planted, monkeypatch):
    found = causes(mutation, planted, monkeypatch)
    assert sorted(repr(finding.deviation) for finding in found) == sorted(repr(one.to_plain()) for one in planted)


@pytest.mark.sweep
def test_a_mutant_is_one_proven_cause(mutation, monkeypatch):
    found = [causes(mutation, [mutant], monkeypatch) for mutant in mutants.mutants(mutation.twins)[::3]]
    caught = list(filter(None, found))
    assert max(map(len, caught)) <= 4
    assert sum([finding.proven for finding in its] == [True] for its in caught) >= 0.8 * len(caught)
