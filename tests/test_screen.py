"""The short report of a terminal: its rows, its findings and its last line, and the same in the other formats."""

import json
import re
import sys
from dataclasses import replace

import pytest

import tokparity
from causes import EVERYDAY, cause, covering, decided, entry_for
from support import ROOT, edited, only_run
from terminals import in_a_terminal, left_on_the_screen, rows_taken
from tokparity import Report
from tokparity.checks.coverage import Covered, State
from tokparity.core.differences import Impact, KnownBug
from tokparity.diagnose.cause import Diagnosis
from tokparity.report.html import to_html
from tokparity.report.junit import to_junit
from tokparity.report.markdown import to_markdown
from tokparity.report.rows import rows_of
from tokparity.report.screen import screen_lines
from tokparity.report.terminal import run_lines
from tokparity.report.upstream import bug_report
from tokparity.report.writing import run_of
from tokparity.vocab import keys
from tokparity.vocab.pieces import piece_text

NOT_KNOWN = "not known to us"
BUG = KnownBug(name="llama-cpp/some-bug", title="Some bug", fixed_in="v0.9.0", link="https://example.com/issues/1")
RENDERERS = {
    "terminal": lambda run: "\n".join(screen_lines(run, 200)),
    "redirected": lambda run: "\n".join(run_lines(run)),
    "markdown": lambda run: to_markdown(Report(runs=[run])),
    "html": lambda run: to_html(Report(runs=[run])),
    "junit": lambda run: to_junit(Report(runs=[run])),
}


def run_with(*causes, entries=(), checks=None, **policy):
    """A run of a user's file in llama.cpp, in which the everyday sample was tried."""
    coverage = covering(**checks or {})
    command = ["m", "--gguf", "m.gguf", "--impl", coverage.pairing.impl]
    pairing = replace(coverage.pairing, gguf="m.gguf", vocab_hash="0", command=command)
    coverage = replace(coverage, pairing=pairing, impact=[Impact(of="sample", by="language", group="Thai", texts=4)])
    return run_of(coverage, Diagnosis(causes), decided(*causes, coverage=coverage, entries=entries, **policy), 10)


def statuses(run):
    return {row.topic: row.status for row in rows_of(run)}


@pytest.fixture
def shown(cli, monkeypatch):
    """Runs a command as if its output went to a terminal, and gives the lines."""

    def run(*arguments):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        return cli(*arguments).out.splitlines()

    return run


@pytest.mark.parametrize(
    ("check", "covered", "topic", "status"),
    [
        ("chat", Covered(State.DONE, asked=1), "chats", "ok"),
        ("chat", Covered(State.NO_USE, "why"), "chats", None),
        ("chat", Covered(State.NO_INPUT, "why"), "chats", "not checked"),
        ("stop", Covered(State.CANNOT_ASK, "why"), "stopping", "not checked"),
        ("chat", Covered(State.BROKE, "why"), "chats", "not checked"),
        ("stream", Covered(State.CANNOT_ASK, "why"), "decoding", "partly checked"),
        ("chat", Covered(State.IN_PART, "why", asked=1), "chats", "partly checked"),
        ("encode", Covered(State.IN_PART, stuck=("parse_special=False", "why")), "text", "partly checked"),
    ],
)
def test_a_row_is_ok_only_for_work_that_ran(check, covered, topic, status):
    run = run_with(checks={check: covered})
    assert statuses(run).get(topic) == status
    assert ("why" in "\n".join(screen_lines(run, 120))) == (status not in ("ok", None))


def test_equal_counts_are_not_ok():
    assert statuses(run_with(checks={"chat": Covered(State.DONE, asked=1).as_counts()}))["chats"] == "partly checked"


def test_checks_that_were_left_out_are_not_ok(small, quickly):
    (run,) = tokparity.check(small / "gpt2", checks="encode", suite="none", texts="a").runs
    assert statuses(run) == {"model": "partly checked", "text": "partly checked", "the rest": "not checked"}


def test_a_row_is_wrong_only_where_everyday_input_is():
    rows = statuses(run_with(cause("encode", EVERYDAY), cause("chat")))
    assert rows["text"] == "WRONG"
    assert rows["chats"] == "differs"
    assert rows["file"] == "ok"


def test_a_rare_difference_in_text_leaves_its_languages_right():
    (row,) = (row for row in rows_of(run_with(cause("encode"))) if row.topic == "text")
    assert row.status == "differs"
    assert row.detail.endswith("; right in 1 language")


def test_low_findings_are_counted_unless_they_alone_fail_the_run():
    beside_a_high = "\n".join(screen_lines(run_with(cause("encode", EVERYDAY), cause("chat")), 120))
    assert "ERROR  chat" not in beside_a_high
    assert "1 low finding is not shown" in beside_a_high
    alone = screen_lines(run_with(cause("chat")), 120)
    assert any("ERROR  chat" in line for line in alone)
    assert alone[-1].startswith("FAIL: 1 rare difference was found.")
    allowed = screen_lines(run_with(cause("chat"), severity="high"), 120)
    assert not any("ERROR" in line for line in allowed)
    assert allowed[-1].startswith("PASS: ")


def test_a_new_finding_leads_before_a_graver_known_one():
    known = cause("stop")
    lines = screen_lines(run_with(known, cause("chat"), entries=[entry_for(known)]), 120)
    assert [line.split()[1] for line in lines if "ERROR" in line] == ["chat"]
    assert "1 finding is known from the baseline." in lines[-2]
    assert lines[-1].startswith("FAIL: 1 rare difference was found.")


def test_a_known_difference_that_ended_is_why_the_run_fails():
    lines = screen_lines(run_with(entries=[entry_for(cause("encode"))]), 120)
    assert lines[-2].startswith("FIXED  encode text='a'")
    assert lines[-1].startswith("FAIL: 1 known difference no longer occurs.")


@pytest.mark.parametrize("render", RENDERERS.values(), ids=RENDERERS)
def test_every_format_names_an_advisory_or_says_that_there_is_none(render):
    high = cause("encode", EVERYDAY)
    known = render(run_with(replace(high, advisory=BUG)))
    assert BUG.name in known
    assert BUG.link in known
    assert NOT_KNOWN not in known
    assert NOT_KNOWN in render(run_with(high))
    assert NOT_KNOWN not in render(replace(run_with(high), impl="builtin"))
    assert NOT_KNOWN not in render(run_with(cause("stop")))
    assert NOT_KNOWN not in render(run_with(cause("encode", EVERYDAY, blame="format")))


@pytest.mark.parametrize("render", RENDERERS.values(), ids=RENDERERS)
def test_a_finding_with_only_a_stage_is_placed_and_not_proven(render):
    run = run_with(cause("encode", EVERYDAY))
    run.findings[0].stage = "pre-tokenizer"
    assert "placed in the pre-tokenizer" in render(run)
    assert "proven" not in render(run)


def test_a_stored_link_cannot_run_a_script():
    run = run_with(replace(cause("encode", EVERYDAY), advisory=replace(BUG, link="javascript:alert(1)")))
    assert 'href="javascript' not in RENDERERS["html"](run)


def test_a_report_from_before_advisories_calls_no_bug_unknown_even_when_saved_again():
    data = json.loads(Report(runs=[run_with(cause("encode", EVERYDAY))]).to_json())
    for name in ("advisory", "looked_up"):
        del data["runs"][0]["findings"][0][name]
    again = Report.from_data(json.loads(Report.from_data(data).to_json()))
    assert NOT_KNOWN not in to_html(again)


@pytest.mark.parametrize("name", ["report-1.json", "report-1-0.3.json"])
def test_a_stored_report_gets_its_rows(name):
    report = Report.read(ROOT / "fixtures/formats" / name)
    assert statuses(report.runs[0])["text"] == "WRONG"
    assert ">FAIL" in to_html(report)


@pytest.mark.parametrize(
    ("family", "piece", "text"), [("gpt2", "ĠcafÃ©", " café"), ("gpt2", "aÃ", "a<0xC3>"), ("llama", "▁the", " the")]
)
def test_a_token_is_shown_as_its_text(family, piece, text):
    assert piece_text(family, piece, 1) == text


@pytest.mark.usefixtures("faulty", "in_process", "fewest_inputs", "few_chats", "short_search")
def test_the_example_is_a_word_and_the_baseline_keeps_the_smallest(shown, cli, small, tmp_path):
    report, known = tmp_path / "r.json", tmp_path / "known.toml"
    check = ("check", small / "gpt2", "--impl", "python:faulty:Composes", "--checks", "encode")
    (line,) = (line for line in shown(*check, "--report", report) if "ERROR" in line)
    (finding,) = only_run(report)["findings"]
    word = finding["everyday"]
    assert len(word["text"]) > len(finding["text"])
    assert line.strip() == f"ERROR  encode text={word['text']!r} expected={word['expected']} result={word['result']}"
    (alone,) = tokparity.check(small / "gpt2", impl=check[3], checks="encode", suite="none", texts=word["text"]).runs
    assert (word["expected"], word["result"]) in [(one.expected, one.result) for one in alone.differences]
    assert "by script" not in to_html(Report.read(report))
    cli("accept", report, "--known", known)
    assert shown(*check, "--known", known)[-1].startswith("PASS: ")


@pytest.mark.usefixtures("faulty", "quickly")
def test_several_runs_end_with_the_result_of_all(shown, small):
    impls = [word for name in ("Right", "DropsTabs", "EncodesOnly") for word in ("--impl", f"python:faulty:{name}")]
    lines = shown("check", small / "gpt2", *impls)
    results = [line.partition(":")[0] for line in lines if re.match("[A-Z]+: ", line)]
    assert results == ["PASS", "FAIL", "ERROR", "ERROR"]
    assert lines[-1] == "ERROR: Of 3 runs, 1 could not be checked, 1 failed and 1 passed."


@pytest.mark.usefixtures("quickly")
def test_a_repair_says_what_changed_and_ends_with_its_result(shown, small, good, tmp_path):
    (tmp_path / "quants").mkdir()
    wrong = edited(good("gpt2"), tmp_path / "quants/a.gguf", {keys.ADD_BOS: False})
    lines = shown("fix", wrong, "--model", small / "gpt2", "-o", tmp_path / "a.gguf")
    assert lines[0].startswith("CHANGED ")
    assert lines[-1].startswith("PASS: ")
    (tmp_path / "quants/broken.gguf").write_bytes(b"GGUF")
    lines = shown("fix", tmp_path / "quants", "--model", small / "gpt2", "-o", tmp_path / "fixed")
    assert lines[-1].startswith("ERROR: Wrote 1 copy")


@pytest.mark.parametrize(
    ("model", "stated", "named"),
    [
        ("/home/me/secret", None, "a local one"),
        ("C:\\Users\\me\\secret\\tokenizer.json", None, "a local one"),
        ("/home/me/secret", "org/name", "`org/name`"),
        (f"/home/me/hub/models--org--name/snapshots/{'a' * 40}", None, f"`org/name@{'a' * 40}`"),
    ],
)
@pytest.mark.parametrize("kind", ["encode", "crash", "load"])
def test_the_facts_for_upstream_hold_no_local_path(model, stated, named, kind):
    gguf, impl = "/home/me/secret folder/m.gguf", "llama.cpp:/home/me/secret/build"
    command = [model, "--gguf", gguf, "--impl", impl]
    run = replace(run_with(cause(kind)), model=model, stated_model=stated, gguf=gguf, impl=impl, command=command)
    finding = replace(run.findings[0], expected_by="transformers")
    if kind != "encode":
        finding.result = f"/home/me/secret/src/llama-vocab.cpp:12: cannot read '{gguf}'"
    facts = "\n".join(bug_report(finding, run, {}))
    assert facts.startswith(f"- Model: {named}")
    assert "secret" not in facts
    assert "/home" not in facts
    assert "m.gguf" in facts


def test_a_bar_that_erases_itself_takes_no_row():
    lines = left_on_the_screen("a\r\nbar\r\x1b[2Kbar\r\n\x1b[1A\x1b[2K" + "b" * 121 + "\r\n")
    assert lines == ["a", "b" * 121]
    assert rows_taken(lines) == 3


@pytest.mark.sweep
def test_a_real_terminal_keeps_no_progress_and_gets_an_error_once(small, tmp_path):
    code, lines = in_a_terminal("check", small / "gpt2", "--checks", "metadata,encode")
    assert code == 0
    assert lines[0].startswith(str(small / "gpt2"))
    code, lines = in_a_terminal("check", small / "gpt2", "--gguf", tmp_path / "absent.gguf")
    assert code == 2
    assert [line for line in lines if "error" in line.lower().partition(":")[0]] == [lines[-1]]
