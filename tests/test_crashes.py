"""Which inputs that kill a runtime count as one fault."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest

import recipes
from support import only_run
from test_runtimes import bytes_tokenizer
from tokparity.core.answers import EncodeOptions, Failure
from tokparity.core.cases import Case, Seen
from tokparity.diagnose import crashes as module
from tokparity.diagnose.crashes import Crashes


@pytest.mark.parametrize(
    ("kind", "later", "shrunk"),
    [
        ("timeout", "b" * 300, ["a" * 100, "b" * 100]),
        ("timeout", "b" * 300 + "!", ["a" * 100, "!"]),
        ("timeout", "1" * 300, ["a" * 100, "1" * 100]),
        ("timeout", "b" * 50 + "!", ["a" * 100, "!"]),
        ("crash", "b" * 300, ["a" * 100, "b" * 100]),
    ],
)
def test_an_input_that_holds_no_earlier_one_is_shrunk_by_itself(kind, later, shrunk):
    def ask(cases):
        return [Failure(kind) if len(case.given) >= 100 or "!" in case.given else [1] for case in cases]

    crashes = Crashes(SimpleNamespace(spec="llama.cpp@9222", ask=ask), ours_runs=True)
    for text in ("a" * 300, later):
        crashes.tag_of(Seen(Case("encode", text, EncodeOptions()), Failure(kind)))
    assert [core.case.given for core, _ in crashes.cores] == shrunk


@pytest.mark.parametrize(("kind", "hangs", "is_shrunk"), [("timeout", 3, False), ("crash", None, True)])
def test_only_the_shrinking_of_timeouts_has_a_time_budget(monkeypatch, kind, hangs, is_shrunk):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def ask(cases):
        clock.now += 100
        return [Failure(kind) if len(case.given) >= 100 else [1] for case in cases]

    crashes = Crashes(SimpleNamespace(spec="llama.cpp@9222", ask=ask), ours_runs=True)
    tags = [crashes.tag_of(Seen(Case("encode", char * 3000, EncodeOptions()), Failure(kind))) for char in "ab"]
    assert [tag.unclassified for tag in tags] == [not is_shrunk] * 2
    assert hangs in (None, clock.now / 100)


@pytest.mark.sweep
def test_no_baseline_excuses_a_timeout_that_was_left_unshrunk(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    model = recipes.save(tmp_path / "m", bytes_tokenizer())

    def check(*more):
        given = "--impl", "python:adapters:Hangs", "--suite=none", "--checks=encode", "--timeout", 0.4, "--text", "~"
        return cli("check", model, *given, "--report", "r.json", *more)

    check()
    assert cli("accept", "r.json", "--known", "known.toml").code == 0
    assert check("--known", "known.toml").code == 0
    monkeypatch.setattr(module, "_HANG_SECONDS", 0)
    done = check("--known", "known.toml", "--max-errors", 9)  # Another number, so that no cached search serves.
    assert done.code == 1
    assert "FIXED" not in done.out
    assert only_run("r.json")["findings"][0]["signature"]["unclassified"]
    cli("accept", "r.json", "--known", "known.toml")
    assert check("--known", "known.toml", "--max-errors", 8).code == 1
