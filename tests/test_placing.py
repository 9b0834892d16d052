"""Differences that no deviation predicts are placed in a stage. real/test_placing_faults.py has real tokenizers."""

import itertools
import json
import shutil

import pytest

import mutants
import recipes
import tokparity
from placement import Placement, pattern_faults
from support import ROOT
from tokparity.diagnose import placing, prediction
from tokparity.diagnose.stages import stage_of_deviation
from tokparity.diagnose.twin import Twins
from tokparity.diagnose.twin.kinds.around import Around
from tokparity.diagnose.twin.kinds.characters import Characters
from tokparity.diagnose.twin.kinds.model import ModelChange
from tokparity.diagnose.twin.kinds.named import Matching
from tokparity.diagnose.twin.kinds.step import StepChange
from tokparity.run import LastModel, Options

pytestmark = pytest.mark.usefixtures("in_process", "short_documents")


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    built = {}

    def of(family):
        if family not in built:
            folder = mutants.build(family, tmp_path_factory.mktemp(family))
            built[family] = folder, Twins(LastModel().only(Options(models=[str(folder)])).conversion().vocab)
        return built[family]

    return of


@pytest.mark.sweep
@pytest.mark.parametrize("family", recipes.FAMILIES)
def test_no_mutant_is_placed_in_another_stage_than_its_own(monkeypatch, models, family):
    placement = Placement(monkeypatch, *models(family))
    faults = [one for one in mutants.mutants(placement.twins) if "encode" in one.operations]
    faults += mutants.SPOILED_MERGES if family == "gpt2" else []
    misplaced = []
    for fault in faults:
        own = {"cache": None, "merges": "model"}[fault.kind] if fault.kind in ("cache", "merges") else stage_of_deviation(fault)
        if stages := {finding.stage for finding in placement.run(fault).findings} - {own, None}:
            misplaced.append((fault, stages))
    assert misplaced == []
