"""Which record of a known-difference file serves a run, and what survives `accept`."""

import tomllib

import pytest

from causes import cause, entry_for
from tokparity.checks.coverage import Pairing
from tokparity.decide.baseline import Baseline, Owner, lenders, owner_of
from tokparity.decide.known_file import read_known, write_known
from tokparity.report.results import Report, Run
from tokparity.tasks.accept import accepted


def owner(folder, gguf="model.gguf"):
    return Owner("m", "builtin", gguf, folder)


@pytest.mark.parametrize(
    ("stored", "run", "lending"),
    [
        (["q4", "q8"], "q8", ["q8"]),
        (["quants/q4", "quants/q8"], "../elsewhere/q8", ["quants/q8"]),
        (["a/q4", "b/q4"], "b/q4", ["b/q4"]),
        (["one", "one/q8"], "two", ["one"]),
        (["", "q8"], "q8", ["q8"]),
        ([""], "q8", [""]),
        (["q4", "q8"], "q5", ["q4", "q8"]),
    ],
)
def test_of_records_with_one_file_name_the_nearest_folder_serves(stored, run, lending):
    known = {owner(folder): Baseline() for folder in stored}
    assert [one.from_folder for one in lenders(known, owner(run))] == lending


@pytest.mark.parametrize(
    ("gguf", "folder"),
    [
        ("quants/q4/model.gguf", "../quants/q4"),
        ("hf://org/repo/q4/model.gguf", "hf://org/repo/q4"),
        ("https://me:secret@example.com/q4/model.gguf?token=a/b", "https://example.com/q4"),
    ],
)
def test_a_folder_is_stored_as_seen_from_the_known_file_and_without_secrets(tmp_path, monkeypatch, gguf, folder):
    monkeypatch.chdir(tmp_path)
    pairing = Pairing(model="m", impl="builtin", gguf=gguf, command=["m", "--gguf", gguf])
    assert owner_of(pairing, tmp_path / "ci" / "known.toml").from_folder == folder


def clean_run(gguf):
    return Report(runs=[Run(model="m", impl="builtin", gguf=str(gguf), status="pass", command=["m", "--gguf"])])


@pytest.mark.parametrize(("old", "stays"), [("", False), ("../gone", False), ("../there", True), ("deleted", True)])
def test_accept_takes_over_only_a_record_that_can_be_the_same_files(tmp_path, old, stays):
    for folder in ("there", "new", "project"):
        (tmp_path / folder).mkdir()
    known = accepted({owner(old): Baseline()}, clean_run(tmp_path / "new/model.gguf"), tmp_path / "project/known.toml")
    assert (owner(old) in known) == stays


@pytest.fixture
def commented(tmp_path):
    path, entries = tmp_path / "known.toml", [entry_for(cause("decode")), entry_for(cause("encode"))]
    write_known(path, {owner("q4"): Baseline(entries)})
    text = path.read_text().replace("version = 2", "# Ask before you edit.\nversion = 2")
    text = text.replace("[[difference]]", "# Decoding\n[[difference]]  # old", 1)
    path.write_text(text.replace('reason = ""', '# why\nreason = "issue #7"  # still open') + "\n# The end\n")
    return path


def test_writing_a_file_again_keeps_every_comment_in_its_place(commented):
    before = commented.read_text()
    write_known(commented, read_known(commented))
    assert commented.read_text() == before


def test_the_comments_of_an_entry_that_has_gone_stay_with_its_run(commented):
    ((its_owner, record),) = read_known(commented).items()
    write_known(commented, {its_owner: Baseline(record.entries[1:])})
    text = commented.read_text()
    assert "# Decoding\n# old\n# why\n# still open\n[[run]]" in text
    assert len(tomllib.loads(text)["difference"]) == 1
