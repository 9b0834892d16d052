"""A run says early what everyday inputs show, keeps a log alive, and tells what it has found when it is interrupted."""

import time

import pytest

import cases
import tokparity
from tokparity.cli import console
from tokparity.diagnose.explainer import Explainer
from tokparity.run import Observer, Options, run
from tokparity.vocab import keys

pytestmark = pytest.mark.usefixtures("faulty", "quickly")


def test_everyday_inputs_are_told_of_before_the_others_have_run(tmp_path):
    model, gguf = cases.assistant(tmp_path, {keys.ADD_BOS: False})
    told = []

    class Listener(Observer):
        so_far = told.append

        def progress(self, label, fraction):
            told.append(label.rpartition(": ")[2])

    run(Options(models=[str(model)], ggufs=[str(gguf)]), Listener())
    (word,) = (line for line in told if " in builtin: " in line)
    assert "everyday text gets wrong ids" in word
    assert "1 difference in metadata; no difference yet in chat, stop and stream" in word
    assert told.index("everyday sample") < told.index(word) < told.index("edge cases")


def test_the_first_word_goes_to_standard_error_and_is_marked(cli, small):
    done = cli("check", small / "gpt2")
    assert done.err.startswith("so far, and not final: gpt2 in builtin: everyday text gets the right ids")
    assert "so far" not in done.out


def test_a_log_gets_a_line_however_long_one_step_takes(monkeypatch, capfd):
    monkeypatch.setattr(console, "QUIET_SECONDS", 0.01)
    with console.Display() as display:
        display.progress("searching \x1b", 1.0)
        said, end = "", time.monotonic() + 30
        while said.count(" s] searching \\x1b\n") < 2:
            assert time.monotonic() < end
            said += capfd.readouterr().err


def interrupt(*_):
    raise KeyboardInterrupt


@pytest.mark.parametrize(("place", "unchecked"), [("tokparity.run.plan.text_shards", True), (None, False)])
def test_ctrl_c_prints_what_was_found_and_starts_no_other_run(cli, tmp_path, monkeypatch, place, unchecked):
    model, gguf = cases.assistant(tmp_path, {keys.ADD_BOS: False})
    monkeypatch.setattr(*([place] if place else [Explainer, "explain"]), interrupt)
    flags = ("--impl", "builtin", "--impl", "builtin:standard", "--report", tmp_path / "r.json")
    done = cli("check", model, "--gguf", gguf, *flags)
    assert done.code == 130
    assert {line.split()[1] for line in done.errors} >= {"metadata", "encode"}
    assert "There is no verdict" in done.out
    assert ("Not checked: ids, encode" in done.out) == unchecked
    assert "builtin:standard" not in done.out
    assert not (tmp_path / "r.json").exists()


def test_a_program_still_gets_its_keyboard_interrupt(small, monkeypatch):
    monkeypatch.setattr("tokparity.run.plan.text_shards", interrupt)
    with pytest.raises(KeyboardInterrupt):
        tokparity.check(small / "gpt2")
