"""Faults that are planted in real tokenizers are placed in their own stage, or in none."""

import itertools
import os

import pytest

import mutants
from placement import EVERY_KIND, Placement, pattern_faults
from tokparity.diagnose.twin import Twins
from tokparity.run import LastModel, Options

pytestmark = [pytest.mark.sweep, pytest.mark.usefixtures("in_process", "short_documents", "short_search")]
SEED = int(os.environ.get("PLACING_SEED", "4711"))
MODELS = ("gpt2", "qwen3", "llama3_1", "gptoss")


def placement_for(monkeypatch, model, off):
    vocab = LastModel().only(Options(models=[str(model)])).conversion().vocab
    return Placement(monkeypatch, model, Twins(vocab), off)


def test_of_20_faults_in_a_split_pattern_18_are_placed_with_the_right_boundary(monkeypatch, model):
    """A fault that another kind proves in the pre-tokenizer leaves nothing to place, and is not counted."""
    outcomes = []
    for name in MODELS:
        placement = placement_for(monkeypatch, model(name), ("pattern", "split"))
        tried = ((fault, placement.outcome(fault)) for fault in pattern_faults(placement.twins, SEED))
        for fault, outcome in itertools.islice((pair for pair in tried if pair[1] not in (None, "proven")), 5):
            print(name, outcome, fault.sentence(), sep=": ")
            outcomes.append(outcome)
    assert len(outcomes) == 20
    assert outcomes.count("placed") >= 18


@pytest.mark.parametrize("name", ["gpt2", "llama3_1"])
def test_no_fault_of_the_model_stage_is_placed_elsewhere(monkeypatch, model, name):
    placement = placement_for(monkeypatch, model(name), EVERY_KIND)
    faults = [*mutants.SPOILED_MERGES, *(one for one in mutants.mutants(placement.twins) if one.kind == "model")]
    stages = {fault: {finding.stage for finding in placement.run(fault).findings} for fault in faults}
    print(*stages.items(), sep="\n")
    assert sum(map(bool, stages.values())) >= 10
    assert [fault for fault, its in stages.items() if not its <= {"model", None}] == []
