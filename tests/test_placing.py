"""Differences that no deviation predicts are placed in a stage. real/test_placing_faults.py has real tokenizers."""

import itertools
import re
import shutil
from pathlib import Path

import pytest

import mutants
import recipes
import tokparity
from placement import Placement, pattern_faults
from support import ROOT, edited, only_run
from tokparity.diagnose import causes, placing, prediction
from tokparity.diagnose.stages import stage_of_deviation
from tokparity.diagnose.twin import Deviation, Twins
from tokparity.diagnose.twin.kinds import KINDS
from tokparity.diagnose.twin.kinds.around import Around
from tokparity.diagnose.twin.kinds.characters import Characters
from tokparity.diagnose.twin.kinds.ending import Ending
from tokparity.diagnose.twin.kinds.model import ModelChange
from tokparity.diagnose.twin.kinds.named import Matching, Rendering, Streaming
from tokparity.diagnose.twin.kinds.pattern import pattern_edits
from tokparity.diagnose.twin.kinds.replacement import Replacement
from tokparity.diagnose.twin.kinds.request import RequestEdit
from tokparity.diagnose.twin.kinds.retyped import Retyped
from tokparity.diagnose.twin.kinds.step import StepChange
from tokparity.diagnose.twin.kinds.token import OneToken
from tokparity.run import LastModel, Options
from tokparity.vocab import keys

pytestmark = pytest.mark.usefixtures("in_process", "short_search")
TEXTS = recipes.LINES[:25]
ACCEPTED = ["a quab", "the quay", "whatever", "mother", "father", "summer"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    built = {}

    def of(family):
        if family not in built:
            folder = mutants.build(family, tmp_path_factory.mktemp(family))
            built[family] = folder, Twins(LastModel().only(Options(models=[str(folder)])).conversion().vocab)
        return built[family]

    return of


@pytest.fixture
def placement(monkeypatch, models):
    """Runs on the small byte-level model, and on only these texts."""
    return Placement(monkeypatch, *models("gpt2"), suite="none", texts=TEXTS)


def own_stage(fault):
    return stage_of_deviation(fault) if isinstance(fault, Deviation) else {"cache": None, "merges": "model"}[fault.kind]


def edit_of(placement, old, new):
    """The fault whose pattern has `new` for `old`."""
    faults = pattern_faults(placement.twins, 0)
    return next(fault for fault in faults if fault.edited == fault.pattern.replace(old, new))


def test_a_split_is_said_beside_the_models(placement):
    (finding,) = placement.run(edit_of(placement, r"\p{N}{1,3}", r"\p{N}+"), texts=["Room 51212 is free"]).findings
    assert finding.stage == "pre-tokenizer"
    assert finding.proven is False
    assert finding.deviation is None
    assert re.match(r"the pre-tokenizer leaves '(\d{3})(\d)' whole; the model's gives '\1' and '\2'", finding.cause)


def test_seeded_faults_in_a_pattern_are_placed_with_the_right_boundary(placement):
    """So small a vocabulary often has too few tokens of a class to rule out a lost merge."""
    outcomes = filter(None, map(placement.outcome, pattern_faults(placement.twins, 0)))
    first = list(itertools.islice(outcomes, 5))
    assert "misplaced" not in first
    assert first.count("placed") >= 3


@pytest.mark.parametrize(
    "fault", [*mutants.SPOILED_MERGES[2:], *map(ModelChange, ("longest match", "merges from the left"))], ids=repr
)
def test_a_fault_of_the_model_stage_is_not_taken_for_a_split_at_every_token(placement, fault):
    findings = placement.run(fault).findings
    assert findings
    assert {finding.stage for finding in findings} <= {"model", None}


@pytest.mark.parametrize(
    ("fault", "text", "stage"),
    [
        (Matching("never parsed"), "a <|end|> b", "added tokens"),
        (Matching("all rstrip"), "a <|end|> b", "added tokens"),
        (StepChange("normalizer", new=("lowercase",)), "The end", "normalizer"),
        (Characters("mapped", "nothing", ("only=000D",)), "one\r\ntwo", "normalizer"),
        (mutants.SpoiledMerges("all lost"), "вечером", "model"),
        (Around("other", (), ()), "the end", "post-processor"),
    ],
    ids=repr,
)
def test_each_stage_can_be_told_from_the_ids(placement, fault, text, stage):
    (finding,) = placement.run(fault, texts=[text]).findings
    assert finding.stage == stage
    assert finding.proven is False


def test_unlike_boundaries_are_findings_of_their_own(placement):
    digits = edit_of(placement, r"\p{N}{1,3}", r"\p{N}+")
    words = next(one for one in pattern_edits(digits.edited) if one.edited.count(r"\p{L}{1,3}"))
    run = placement.run(digits, words, texts=["51212", "1 51212", "mother", "father"])
    assert [one.stage for one in run.findings] == ["pre-tokenizer"] * 2
    assert {one.text.isdigit() for one in run.findings} == {True, False}
    assert sum(one.count for one in run.findings) == run.checks["encode"].differences


def test_what_is_proven_has_its_stage_and_is_not_placed(monkeypatch, models):
    monkeypatch.setattr(prediction, "Speller", None)
    monkeypatch.setattr(causes, "Placer", None)
    placement = Placement(monkeypatch, *models("gpt2"), off=(), suite="none", texts=["a <mask> b", "c <mask>"])
    (finding,) = placement.run(Matching("no lstrip")).findings
    assert finding.proven
    assert finding.stage == "added tokens"


@pytest.mark.parametrize(
    ("values", "stage"),
    [
        ({keys.PRE: "default"}, "pre-tokenizer"),
        ({keys.ADD_BOS: False}, "post-processor"),
        ({keys.MERGES: lambda merges: merges[:-1]}, "model"),
        ({keys.TOKENS: lambda tokens: (*tokens[:-1], "[PAD703]")}, "added tokens"),
    ],
)
def test_a_fault_of_the_file_has_the_stage_of_its_key(small, good, tmp_path, values, stage):
    gguf = edited(good("gpt2"), tmp_path / "m.gguf", values)
    (run,) = tokparity.check(
        small / "gpt2", gguf=gguf, suite="none", texts=TEXTS, checks=["metadata", "ids", "encode"]
    ).runs
    assert {finding.stage for finding in run.findings} == {stage}


def test_every_kind_of_deviation_knows_its_stage(models):
    faults = [one for one in mutants.mutants(models("gpt2")[1]) if one.kind not in ("cache", "size")]
    faults += [Retyped("special", ("a",)), OneToken("unmerged", "a b"), Replacement("encode", "a", "b")]
    faults += [Streaming("special shown"), Rendering("no BOS"), RequestEdit("dropped", ()), Ending(True, "a", "b")]
    kinds = {kind.deviation.kind for kind in KINDS}
    assert kinds - {fault.kind for fault in faults} == {"wrong key", "no such key", "size"}
    assert None not in map(stage_of_deviation, faults)


@pytest.fixture
def two_faults(cli, small, tmp_path, monkeypatch):
    """Checks a runtime whose two faults release 0.3.0 gave as one finding, and returns the outcome and the run."""
    monkeypatch.syspath_prepend(ROOT / "tests")
    monkeypatch.chdir(tmp_path)
    shutil.copytree(small / "gpt2", "model")
    shutil.copy(ROOT / "fixtures/formats/known-2-0.3-unexplained.toml", "known.toml")

    def check(*more, texts=ACCEPTED):
        given = ["--suite", "none", "--checks", "encode", *(f"--text={text}" for text in texts)]
        done = cli("check", "model", "--impl", "python:faulty:CutsLongWords", *given, "--report", "now.json", *more)
        return done, only_run(tmp_path / "now.json")

    return check


def test_an_unexplained_entry_of_0_3_excuses_all_its_parts(cli, two_faults):
    done, run = two_faults("--known", "known.toml")
    assert done.code == 0
    assert {finding["stage"] for finding in run["findings"]} == {"normalizer", "pre-tokenizer"}
    assert run["fixed"] == []
    assert cli("accept", "now.json", "--known", "known.toml").code == 0
    assert Path("known.toml").read_text().count("[[difference]]") == 1
    assert two_faults("--known", "known.toml")[0].code == 0


def test_an_unexplained_entry_of_0_3_excuses_no_other_text_of_the_user(two_faults):
    done, run = two_faults("--known", "known.toml", texts=[*ACCEPTED, "winter"])
    assert done.code == 1
    assert [finding["text"] for finding in run["findings"] if not finding["known"]] == ["winter"]


def test_the_parts_of_an_entry_spread_together(two_faults):
    known = Path("known.toml")
    known.write_text(known.read_text().replace(f".encode = {len(ACCEPTED)}", f".encode = {len(ACCEPTED) - 1}"))
    done, run = two_faults("--known", "known.toml")
    assert done.code == 1
    assert max(finding["count"] for finding in run["findings"]) < len(ACCEPTED) - 1


def test_a_diff_sees_no_change_where_only_the_parts_differ(cli, two_faults, monkeypatch):
    two_faults()
    shutil.copy("now.json", "parted.json")
    monkeypatch.setattr(placing.Placer, "places", lambda *_, **__: [])
    assert len(two_faults()[1]["findings"]) == 1
    assert cli("diff", "now.json", "parted.json").code == 0
    assert cli("diff", "parted.json", "now.json").code == 0


@pytest.mark.sweep
@pytest.mark.parametrize("family", recipes.FAMILIES)
def test_no_mutant_is_placed_in_another_stage_than_its_own(monkeypatch, models, family):
    folder, twins = models(family)
    texts = [
        *TEXTS,
        *mutants.stress(twins)[:300],
        *(f"a {token.content} b{token.content}" for token in mutants.FLAGGED),
    ]
    placement = Placement(monkeypatch, folder, twins, suite="none", texts=texts)
    faults = [one for one in mutants.mutants(placement.twins) if "encode" in one.operations]
    faults = [one for one in faults if one.kind not in ("pattern", "size")]  # A limit on size shows in no short text.
    faults += mutants.SPOILED_MERGES if family == "gpt2" else []
    # These two models make added tokens of their own, which no ids can tell from matching them.
    faults = [one for one in faults if one not in map(ModelChange, ("merges by id", "scores as Unigram"))]
    stages = {fault: {finding.stage for finding in placement.run(fault).findings} - {None} for fault in faults}
    assert {fault: its for fault, its in stages.items() if its - {own_stage(fault)}} == {}
    assert sum(map(bool, stages.values())) >= 4
