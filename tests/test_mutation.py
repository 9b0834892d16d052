"""The default suite must catch every mutant of the built-in tokenizer that changes behaviour."""

import pytest

import mutants
import recipes
from mutation import Mutation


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
def test_limits_on_size_and_wrong_caches_are_caught(mutation):
    assert [mutant for mutant in (*mutants.SIZES, *mutants.CACHES) if not mutation.caught_by(mutant)] == []


@pytest.mark.sweep
def test_no_mutant_that_changes_behaviour_survives(mutation):
    every = mutants.mutants(mutation.twins)
    survivors = [mutant for mutant in every if not mutation.caught_by(mutant)]
    assert [(mutant, witness) for mutant in survivors if (witness := mutation.witness(mutant))] == []
    assert len(every) - len(survivors) >= 60
