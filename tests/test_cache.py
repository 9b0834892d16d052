"""The cache never changes a verdict."""

import json
import os
import subprocess
import sys

import pytest

import recipes
import tokparity
from support import ROOT, edited, reference
from tokparity.core.answers import EncodeOptions
from tokparity.reference.answers import _software
from tokparity.vocab import keys


@pytest.fixture
def answers(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKPARITY_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "answers"


def test_a_repeat_run_does_not_import_transformers(small, answers):
    assert tokparity.check(small / "gpt2", suite="none", texts=["a b"]).exit_code == 0
    again = f"import sys, tokparity; r = tokparity.check({str(small / 'gpt2')!r}, suite='none', texts=['a b']);"
    said = subprocess.check_output([sys.executable, "-c", again + "print(r.exit_code, 'transformers' in sys.modules)"])
    assert said.split() == [b"0", b"False"]


def test_a_cut_corrupt_or_misplaced_entry_is_a_miss(small, answers):
    texts = ["a", "b", "c", "d"]
    right = [reference(small / "gpt2").encode([text]) for text in texts]
    first, second, third, fourth = sorted(answers.iterdir())
    first.write_bytes(first.read_bytes()[:-2])
    second.write_bytes(second.read_bytes()[:-3] + b"\1\1\1")
    third.write_bytes(fourth.read_bytes())
    assert [reference(small / "gpt2").encode([text]) for text in texts] == right


def test_a_changed_tokenizer_is_not_answered_from_the_cache(tmp_path, answers):
    assert reference(recipes.byte_level(tmp_path / "m")).encode([""]) == [[700]]
    assert reference(recipes.byte_level(tmp_path / "m", lambda t: recipes.around(t, ["<|end|>"]))).encode([""]) == [
        [701]
    ]


def test_the_cache_is_bounded_shown_and_cleared(cli, small, answers, monkeypatch):
    monkeypatch.setenv("TOKPARITY_CACHE_MB", "1")
    ours = reference(small / "gpt2")
    for number in range(40):
        ours.encode([f"{number} x" * 4000])
    assert 0 < sum(path.stat().st_size for path in answers.iterdir()) <= 1_100_000
    (answers.parent / "mine.txt").touch()
    assert "answers" in cli("cache", "--clear").out
    assert [path.name for path in answers.parent.iterdir()] == ["mine.txt"]


def test_each_flag_view_and_library_version_has_answers_of_its_own(small, answers, monkeypatch):
    def ask(view="auto", options=EncodeOptions()):
        reference(small / "gpt2", view).encode(["a"], options)
        return len(list(answers.iterdir()))

    asked = [
        ask(),
        ask(),
        ask(options=EncodeOptions(False)),
        ask(options=EncodeOptions(True, False)),
        ask("tokenizers"),
    ]
    assert asked == [1, 1, 2, 3, 4]
    monkeypatch.setattr("importlib.metadata.version", lambda name: "0.0")
    monkeypatch.setattr("tokparity.reference.answers._software", _software.__wrapped__)
    assert ask() == 5


@pytest.mark.parametrize("megabytes", ["1", "1000"], ids=["always full", "roomy"])
@pytest.mark.sweep
def test_runs_at_once_on_one_cache_give_the_report_of_a_run_without_it(
    small, answers, tmp_path, monkeypatch, megabytes
):
    (tmp_path / "texts.txt").write_text("".join(f"{n} book\n" if n % 997 else f"{n}\tbook\n" for n in range(40_000)))

    def start(name):
        flags = ("--impl", "python:faulty:DropsTabs", "--suite", "none", "--corpus", tmp_path / "texts.txt")
        command = [sys.executable, "-m", "tokparity", "check", small / "gpt2", *flags, "--report", tmp_path / name]
        return subprocess.Popen(command, cwd=ROOT / "tests")

    monkeypatch.setenv("TOKPARITY_CACHE_MB", megabytes)
    assert [process.wait() for process in [start(f"{number}.json") for number in range(3)]] == [1, 1, 1]
    assert start("3.json").wait() == 1
    assert list(answers.iterdir())
    monkeypatch.setenv("TOKPARITY_CACHE_MB", "0")
    start("alone.json").wait()
    alone = (tmp_path / "alone.json").read_text()
    assert json.loads(alone)["runs"][0]["checks"]["encode"]["differences"] == 41
    assert [(tmp_path / f"{number}.json").read_text() for number in range(4)] == [alone] * 4


def test_a_cache_that_cannot_be_written_only_costs_time(small, answers):
    answers.parent.mkdir()
    answers.write_text("a file in the folder's place")
    assert tokparity.check(small / "gpt2", suite="none", texts=["a b"]).exit_code == 0


def test_a_converted_file_is_written_again_only_if_it_is_not_what_it_should_be(small, tmp_path):
    path = tmp_path / "v.gguf"
    tokparity.convert_model(small / "gpt2", path)
    right, inode = path.read_bytes(), path.stat().st_ino
    os.utime(path, (0, 0))
    tokparity.convert_model(small / "gpt2", path)
    assert path.stat().st_ino == inode
    assert path.stat().st_mtime > 0
    stale = edited(path, tmp_path / "stale.gguf", {keys.ADD_BOS: False}).read_bytes()
    for spoiled in (stale, right + bytes(32), b""):
        path.write_bytes(spoiled)
        tokparity.convert_model(small / "gpt2", path)
        assert path.read_bytes() == right
