"""A server's edits to an agent's requests, and which of the user's conversations they touch."""

import json
import os
import re
from pathlib import Path

import pytest

import cases
import tokparity
from agents import HI, PLAIN, STRICT, TEMPLATE, calling, corpus, tool
from support import ROOT, only_run
from tokparity.core.chats import says
from tokparity.core.places import where
from tokparity.inputs.files import read_items
from tokparity.inputs.stored.conversations import Conversation
from tokparity.inputs.stored.records import Layout, Remarks
from tokparity.report.prompt_diff import prompt_diff

pytestmark = pytest.mark.usefixtures("in_process", "fewest_inputs", "short_sample", "short_search")

EDITING = "python:agents:Editing"
UNDESCRIBED = {"function": {"name": "ls", "parameters": {"type": "object"}}, "type": "function"}
PARTS = [says("user", [{"type": "text", "text": text} for text in ("One.", "Two.")])]
UNTYPED = [*HI, says("assistant", "", tool_calls=[{"function": {"name": "ls", "arguments": {}}}]), *HI]
FAULTS = {
    "drops_strict": (STRICT, "drops `strict` from tool definitions"),
    "drops_titles": (STRICT, "drops `title` from the parameters of tools"),
    "adds_a_key": (STRICT, "adds `defer` with the value `false` to tool definitions that lack it"),
    "sorts_tools": ({"messages": HI, "tools": [tool("b"), tool("a")]}, "sorts `tools` by name in requests"),
    "compacts_arguments": (
        {"messages": calling('{"path": "é", "all": true}')},
        "writes the JSON in `arguments` of tool calls anew, without spaces",
    ),
    "keeps_one_call": (
        {"messages": calling({"a": 1}, {"b": 2})},
        "keeps only the first item of `tool_calls` in messages",
    ),
    "renames_critics": ({"messages": [*HI, says("critic", "No.")]}, "turns the role `critic` into `reviewer`"),
    "drops_the_names_of_tools": (
        {"messages": [says("user", "Hi", name="ann"), says("tool", "a", name="ls")]},
        "drops `name` from `tool` messages",
    ),
    "joins_with_nothing": (
        {"messages": PARTS},
        "joins the parts of `content` into one text in messages, with nothing between them",
    ),
    "merges_users": (
        {"messages": [*HI, *HI]},
        "merges messages that follow one of the same role, with '\\n\\n' between them",
    ),
    "wants_types": ({"messages": UNTYPED}, "rejects the entries of `tool_calls` without `type`"),
    "refuses_objects": ({"messages": [*HI, says("tool", {"a": 1})]}, "rejects messages whose `content` is an object"),
    "refuses_critics": ({"messages": [*HI, says("critic", "No.")]}, "rejects `critic` messages"),
    "refuses_strict": (STRICT, "rejects tool definitions with `strict`"),
}


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    return cases.assistant(tmp_path_factory.mktemp("agent"), template=TEMPLATE)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"), prepend=os.pathsep)


@pytest.fixture
def check(agent, monkeypatch):
    def run(edits, *records, impl=EDITING, suite="none", model=agent, **more):
        monkeypatch.setenv("EDITS", edits)
        more |= {"corpus": corpus(Path(), *records)} if records else {}
        return tokparity.check(model[0], gguf=model[1], impl=impl, checks="chat", suite=suite, **more).runs[0]

    return run


@pytest.fixture
def command(agent, cli, monkeypatch):
    monkeypatch.setenv("EDITS", "drops_strict")
    return lambda name, *more: cli(name, agent[0], "--gguf", agent[1], "--impl", EDITING, *more)


@pytest.mark.parametrize("edit", FAULTS)
def test_an_edit_is_one_proven_cause_with_its_line(check, edit):
    record, sentence = FAULTS[edit]
    (finding,) = check(edit, PLAIN, record).findings
    assert finding.cause == f"the server {sentence}"
    assert finding.proven
    assert finding.places == ["agent.jsonl:2"]


def test_edits_that_only_show_together_come_apart(check):
    record = {"messages": [*calling('{"a": 1}'), says("critic", "No.")], "tools": [UNDESCRIBED, tool(strict=True)]}
    edits = "drops_strict describes puts_the_type_first adds_a_key compacts_arguments renames_critics"
    findings = check(edits, record).findings
    assert [one.cause for one in findings if not one.proven] == []
    assert sorted((one.deviation["way"], one.deviation["key"]) for one in findings) == [
        ("dropped", "strict"),
        ("filled", "defer"),
        ("filled", "description"),
        ("ordered", ""),
        ("role renamed", "role"),
        ("written anew", "arguments"),
    ]


def test_a_rejection_is_not_laid_on_an_edit_that_cannot_be_made(check):
    (finding,) = check("refuses_lists", {"messages": [says("user", ["a", "b"])]}).findings
    assert not finding.proven


def test_an_engine_that_prints_fractions_otherwise(check, tmp_path, monkeypatch):
    model = cases.assistant(tmp_path / "printing", template="{{ 'heat ' ~ heat }}" + cases.TURNS)
    monkeypatch.setenv("DEVIATIONS", '[{"kind": "rendering", "way": "printed numbers"}]')
    record = {"messages": HI, "chat_template_kwargs": {"heat": 30.0}}
    (finding,) = check("", record, impl="python:generating:Deviant", model=model).findings
    assert finding.proven
    assert [prompt[:8] for prompt in finding.prompts] == ["heat 30.", "heat 30<"]


def test_a_finished_conversation_is_high_only_if_it_is_the_users_own(check):
    (ours,) = check("", impl="python:agents:NeverEnds", suite="quick").findings
    assert ours.cause == "the server ends a finished conversation with '<over>', where the template writes '<end>'"
    assert ours.severity == "low"
    (theirs,) = check("", {"messages": [*HI, says("assistant", "Yes.")]}, impl="python:agents:NeverEnds").findings
    assert theirs.severity == "high"


def test_the_lines_are_in_the_finding_the_groups_and_the_verdict(command, tmp_path):
    records = [{**one, "task": task} for one, task in ((PLAIN, "a"), (STRICT, "b"), (STRICT, "a"), (PLAIN, "c"))]
    flags = ("--checks", "chat", "--suite", "none", "--corpus", corpus(Path(), *records), "--group-by", "task")
    done = command("check", *flags, "--report", "r.json")
    assert "high: 2 differences, 2 of your 4 conversations (agent.jsonl, lines 2, 3);" in done.out
    assert "2 of your 4 conversations (agent.jsonl, lines 2, 3) get wrong ids." in done.out
    assert "neither encoded nor decoded" not in done.out
    assert re.search(r"(?m)^  a +1 of 2 .*  agent.jsonl, line 3$", done.out)
    assert {row["group"]: row.get("places") for row in only_run(tmp_path / "r.json")["impact"]} == {
        "a": ["agent.jsonl:3"],
        "b": ["agent.jsonl:2"],
        "c": None,
    }


def test_the_lines_follow_a_conversation_that_moves(check):
    check("drops_strict", STRICT)
    Path("agent.jsonl").write_text(f"\n{json.dumps(STRICT)}")
    assert check("drops_strict", corpus="agent.jsonl").findings[0].places == ["agent.jsonl:2"]


def test_an_accepted_edit_excuses_no_other(command, cli, monkeypatch):
    flags = ("--checks", "chat", "--suite", "none", "--corpus", corpus(Path(), STRICT))
    command("check", *flags, "--report", "r.json")
    cli("accept", "r.json", "--known", "known.toml")
    assert command("check", *flags, "--known", "known.toml").code == 0
    monkeypatch.setenv("EDITS", "drops_strict drops_titles")
    assert command("check", *flags, "--known", "known.toml").code == 1


def test_a_records_variables_reach_both_sides(check):
    record = {"messages": HI, "chat_template_kwargs": {"effort": "high"}}
    assert "Your conversation gets the right ids" in check("", record).verdict
    (finding,) = check("drops_variables", record).findings
    assert finding.settings == {"variables": {"effort": "high"}}


@pytest.mark.parametrize(
    ("variables", "said"),
    [([1], "that are no JSON object"), ("{", "that are no JSON object"), ({"max_length": 1}, "has 'max_length' in")],
)
def test_variables_that_a_template_cannot_be_given_are_refused(command, variables, said):
    path = corpus(Path(), PLAIN, {"messages": HI, "chat_template_kwargs": variables})
    done = command("check", "--checks", "chat", "--suite", "none", "--corpus", path)
    assert done.code == 2
    assert "agent.jsonl, line 2 has" in done.err
    assert said in done.err


def read(path):
    return [one for one, _ in read_items(path, Layout(), Remarks())]


def test_a_table_holds_tools_and_variables_as_json(tmp_path):
    cells = (json.dumps(value).replace('"', '""') for value in (HI, [tool()], {"effort": "low"}))
    (tmp_path / "a.csv").write_text('messages,tools,chat_template_kwargs\n"{}","{}","{}"\n'.format(*cells))
    assert read(tmp_path / "a.csv") == [Conversation(HI, [tool()], {"effort": "low"}, f"{tmp_path / 'a.csv'}:2")]


def test_parquet_does_not_give_a_record_the_variables_of_others(tmp_path):
    parquet, arrow = pytest.importorskip("pyarrow.parquet"), pytest.importorskip("pyarrow")
    records = [{"messages": HI, "chat_template_kwargs": variables} for variables in ({"a": 1}, {"b": 2})]
    parquet.write_table(arrow.Table.from_pylist(records), tmp_path / "a.parquet")
    assert [one.variables for one in read(tmp_path / "a.parquet")] == [{"a": 1}, {"b": 2}]


@pytest.mark.parametrize(
    ("places", "count", "said"),
    [
        (["a:b.jsonl:2", "c.parquet:1", "c.parquet:4"], 3, "a:b.jsonl, line 2; c.parquet, rows 1, 4"),
        ([f"a:{line}" for line in range(1, 13)], 2000, "a, lines 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 and 1,990 more"),
        (["\x1b[2J:1#2"], 1, "\\x1b[2J, line 1#2"),
    ],
)
def test_places_in_words(places, count, said):
    assert where(places, count) == said


def test_odd_data_is_called_the_users(check, tmp_path):
    model = cases.assistant(tmp_path / "encoding")
    records = [{"messages": calling(one)} for one in ('{"a": 1}', json.dumps('{"a": 1}'), '{"a', {"a": 1})]
    run = check("", *records, impl="builtin", model=model)
    assert [warning.partition(". ")[0] for warning in run.warnings if "of your" in warning] == [
        f"1 of your 4 conversations (agent.jsonl, line {line}): the arguments of a tool call are {odd}"
        for line, odd in (
            (1, "JSON in a string, which the model's template encodes a second time"),
            (2, "encoded as JSON twice"),
            (3, "a string that is not JSON"),
        )
    ]
    (finding,) = check("compacts_arguments", records[0], model=model).findings
    assert finding.advice.startswith("In the example it is your data that is odd")


def test_what_cannot_be_compared_is_not_called_right(check, tmp_path):
    model = cases.assistant(tmp_path / "adding", template="{% for m in messages %}{{ m.content + '.' }}{% endfor %}")
    picture = {"messages": [says("user", [{"type": "image_url", "image_url": {"url": "x"}}])]}
    run = check("", PLAIN, {"messages": [*HI, says("assistant", None)]}, picture, impl="builtin", model=model)
    assert run.status == "error"
    assert "agent.jsonl:2" in run.verdict
    assert "agent.jsonl:3" in run.verdict
    (warning,) = (one for one in run.warnings if "(agent.jsonl, line 2): transformers cannot render" in one)
    assert warning.endswith('It can once each `content` that is null or absent is ""')


def test_a_conversation_that_the_template_refuses_is_no_bug_to_report(check, tmp_path):
    model = cases.assistant(tmp_path / "adding", template="{% for m in messages %}{{ m.content + '.' }}{% endfor %}")
    (finding,) = check("fills_contents", PLAIN, {"messages": [*HI, says("assistant", None)]}, model=model).findings
    assert finding.remedy.startswith("The model's template refuses that conversation")


def test_the_model_that_a_logged_request_names_is_no_unread_field(check):
    assert check("", {"model": "m", **PLAIN}).warnings == check("", PLAIN).warnings


def test_texts_beside_conversations_are_not_passed_over_in_silence(check):
    assert "your texts were neither encoded nor decoded" in check("", PLAIN, {"text": "a"}).warnings


def test_explain_shows_the_two_prompts_as_a_diff(command):
    Path("all.json").write_text(json.dumps([PLAIN, STRICT]))
    done = command("explain", "--chat", "all.json:1#2")
    assert [line for line in done.out.splitlines() if line[:1] in ("-", "+")][2:] == [
        '-"title": "Path"}}}, ',
        '-"strict": true}}↵',
        '+"title": "Path"}}}}}↵',
    ]
    assert "the server drops `strict` from tool definitions" in done.out
    assert done.code == 1
    assert command("explain", "--chat", "all.json:1").code == 0


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--chat", "agent.jsonl"], "holds several conversations. Name one by its line, as in agent.jsonl:1."),
        (["--chat", "agent.jsonl:9"], "no conversation starts at agent.jsonl:9"),
        (["--chat", "none.jsonl:1"], "none.jsonl does not exist"),
        (["--chat", "a.txt"], "a.txt holds no conversation"),
        (["--chat", "."], "is a folder"),
        (["--chat", "agent.jsonl:2"], "transformers cannot render"),
        (["--chat", "agent.jsonl:1", "--impl", "python:generating:TakesNoChats"], "it is too old"),
        (["--chat", "agent.jsonl:1", "--impl", "python:faulty:Right"], "cannot be asked that"),
        (["--chat", "agent.jsonl:1", "--no-add-special"], "a conversation has no --no-add-special"),
        (["--chat", "agent.jsonl:1", "--stdin"], "explain needs one text"),
    ],
)
def test_explain_refuses_what_names_no_conversation_to_compare(command, arguments, said):
    corpus(Path(), PLAIN, {"messages": [says("user", "a", tool_calls=[1])]})
    Path("a.txt").write_text("a")
    done = command("explain", *arguments)
    assert done.code == 2
    assert said in done.err


def test_a_diff_shows_what_a_terminal_would_hide_or_obey():
    assert prompt_diff("é\n\x1b[2J", "e\u0301 \n\x1b[2J", ("a", "b"))[3:] == ["-é↵", "+e\\u0301␣↵", " \\x1b[2J"]


@pytest.mark.parametrize(
    ("fields", "variables"),
    [
        ({"reasoning_effort": "low"}, {"reasoning_effort": "low", "enable_thinking": True}),
        ({"reasoning_effort": "none"}, {"reasoning_effort": "none", "enable_thinking": False}),
        (
            {"reasoning_effort": "low", "chat_template_kwargs": {"reasoning_effort": "high", "enable_thinking": False}},
            {"reasoning_effort": "low", "enable_thinking": False},
        ),
        ({"tool_choice": "none", "tools": [tool("a")]}, {"tool_choice": "none"}),
        ({"tool_choice": "auto", "reasoning_effort": None}, {}),
    ],
)
def test_what_a_logged_requests_fields_mean_to_the_template(tmp_path, fields, variables):
    ((conversation, _),) = read_items(corpus(tmp_path, {"messages": HI, **fields}), Layout(), Remarks())
    assert conversation.chat.template_variables == variables


@pytest.mark.parametrize("field", ["tool_choice", "reasoning_effort"])
def test_a_logged_field_of_another_type_is_refused(tmp_path, field):
    with pytest.raises(tokparity.TokparityError, match=f"has a {field} that is no string"):
        list(read_items(corpus(tmp_path, {"messages": HI, field: [1]}), Layout(), Remarks()))
