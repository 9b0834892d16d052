"""The `chat` check, offline. tests/real/test_generation.py has llama-server."""

import json
import threading
import tomllib

import pytest

import cases
import tokparity
from support import edited, only_run
from tokparity.core.errors import RefusedError
from tokparity.diagnose.twin.engines import WAYS
from tokparity.tokenizer.builtin.templates import Engine
from tokparity.vocab import keys

pytestmark = pytest.mark.usefixtures("in_process", "fewest_inputs", "short_sample", "short_search")

OWN = (
    {"messages": [{"role": "developer", "content": "d"}, {"role": "user", "content": "a"}]},
    {"messages": [{"role": "user", "content": [{"type": "text", "text": "a"}]}]},
    {"messages": [{"role": "user", "content": "a"}, {"role": "system", "content": None}]},
    {
        "messages": [
            {"role": "user", "content": "a"},
            {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "f", "arguments": '{"a":1}'}}]},
        ]
    },
)


@pytest.fixture(scope="module")
def assistant(tmp_path_factory):
    return cases.assistant(tmp_path_factory.mktemp("assistant"), pad_token="<pad>")


def chat(model, gguf=None, impl="builtin", **more):
    (run,) = tokparity.check(model, gguf=gguf, impl=impl, **{"checks": "chat", **more}).runs
    return run


def corpus(tmp_path, records):
    (tmp_path / "own.jsonl").write_text("\n".join(map(json.dumps, records)))
    return tmp_path / "own.jsonl"


def test_our_own_rendering_is_right_on_generated_conversations_and_on_the_users(assistant, tmp_path):
    run = chat(*assistant, corpus=corpus(tmp_path, OWN))
    assert run.status == "pass"
    assert run.checked["chats"] == chat(*assistant).checked["chats"] + len(OWN)


@pytest.mark.parametrize(
    "way",
    [
        way
        for way in WAYS
        # With this template the first four change nothing, and the last drops the end of a turn that it merges.
        if way not in ("printed numbers", "special added once", "thinking off", "no parts", "null as empty")
    ],
)
def test_each_way_to_render_otherwise_is_one_proven_finding(assistant, tmp_path, monkeypatch, way):
    monkeypatch.setenv("DEVIATIONS", json.dumps([{"kind": "rendering", "way": way}]))
    run = chat(*assistant, "python:generating:Deviant", corpus=corpus(tmp_path, OWN))
    assert [(f.blame, f.proven, f.deviation["way"]) for f in run.findings] == [("implementation", True, way)]


@pytest.mark.usefixtures("few_chats")
def test_a_fault_in_tokenizing_is_the_same_finding_as_in_texts(assistant, monkeypatch):
    lowercases = {"kind": "step", "stage": "normalizer", "old": [], "new": ["lowercase"], "last": False}
    monkeypatch.setenv("DEVIATIONS", json.dumps([lowercases]))
    (alone,) = chat(*assistant, "python:generating:Deviant").findings
    assert alone.deviation == lowercases
    assert alone.severity == "high"
    assert "the tokenizing differs" in alone.cause


def test_what_is_not_explained_is_shrunk_pinned_and_told_from_another_fault(cli, assistant, tmp_path):
    def check(impl, *more):
        return cli("check", assistant[0], "--checks", "chat", "--impl", f"python:generating:{impl}", *more)

    done = check(
        "DropsTheLastIdOfWhy",
        *(f for kind in ("json", "md", "html", "xml") for f in ("--report", tmp_path / f"r.{kind}")),
    )
    (finding,) = only_run(tmp_path / "r.json")["findings"]
    assert (finding["proven"]) is False
    assert finding["messages"] == [{"role": "user", "content": "Why"}]
    assert "the rendering differs" in finding["cause"]
    assert done.code == 1
    assert "apply_chat_template([{'role': 'user', 'content': 'Why'}]" in (tmp_path / "r.md").read_text()
    known = tmp_path / "known.toml"
    cli("accept", tmp_path / "r.json", "--known", known)
    assert check("DropsTheLastIdOfWhy", "--known", known, "--seed", 4).code == 0
    assert check("DropsTwoIdsOfWhy", "--known", known).code == 1
    assert "FIXED  chat messages=" in check("AcceptsAll", "--known", known).out
    assert check("TakesNoChats", "--known", known).code == 2


def test_a_crash_names_its_conversation(assistant):
    (finding,) = chat(*assistant, "python:generating:CrashesOnNul").findings
    assert finding.check == "crash"
    assert finding.found_by == "chat"
    assert finding.messages == [{"role": "user", "content": "\0"}]


def test_a_conversation_that_both_reject_is_no_difference_and_one_that_only_the_model_rejects_is_rare(tmp_path):
    strict = "{% if messages[0].role == 'system' %}{{ raise_exception('no system') }}{% endif %}" + cases.ASSISTANT
    model, gguf = cases.assistant(tmp_path, template=strict)
    assert chat(model, gguf).status == "pass"
    (finding,) = chat(model, gguf, "python:generating:AcceptsAll").findings
    assert finding.expected == {"error": "no system"}
    assert finding.result == [5]
    assert finding.severity == "low"


@pytest.mark.parametrize("template", [None, cases.ASSISTANT.replace("assistant:", "bot:"), "{% if %}"])
@pytest.mark.usefixtures("few_chats")
def test_a_missing_or_other_template_is_one_fault_of_the_file_shown_by_what_it_changes(assistant, tmp_path, template):
    gguf = edited(assistant[1], tmp_path / "f.gguf", {keys.CHAT_TEMPLATE: template})
    (finding,) = chat(assistant[0], gguf, checks=["metadata", "chat"]).findings
    assert finding.blame == "file"
    assert finding.severity == "high"
    assert finding.repair == ["--key", keys.CHAT_TEMPLATE]
    assert [effect.check for effect in finding.effects] == ["metadata", "chat"]


def test_a_publishers_template_that_changes_nothing_says_so(assistant, tmp_path):
    gguf = edited(assistant[1], tmp_path / "f.gguf", {keys.CHAT_TEMPLATE: "{# ours #}" + cases.ASSISTANT})
    (finding,) = chat(assistant[0], gguf, checks=["metadata", "chat"]).findings
    assert finding.severity == "low"
    assert finding.repair is None


def test_named_templates_are_each_rendered(tmp_path):
    named = {"default": cases.TURNS, "tool_use": cases.ASSISTANT, "rag": "{{ documents | tojson }}" + cases.TURNS}
    model, gguf = cases.assistant(tmp_path, template=[{"name": n, "template": t} for n, t in named.items()])
    assert chat(model, gguf).status == "pass"
    for name in ("tool_use", "rag"):
        (finding,) = chat(model, edited(gguf, tmp_path / name, {keys.template_key(name): "a"})).findings
        assert finding.blame == "file"
        assert finding.keys == [keys.template_key(name)]


@pytest.mark.usefixtures("few_chats")
def test_the_clock_is_fixed(tmp_path):
    dated = "{{ strftime_now('%Y %H:%M:%S.%f') }}{{ date_string }}" + cases.TURNS
    model, gguf = cases.assistant(tmp_path, template=dated)
    assert chat(model, gguf).status == "pass"
    (finding,) = chat(model, edited(gguf, tmp_path / "f", {keys.CHAT_TEMPLATE: cases.TURNS})).findings
    assert finding.prompts[0].startswith("2025 09:26:53.00000014 Mar 2025")


@pytest.mark.usefixtures("few_chats")
def test_a_token_that_gguf_has_no_name_for_is_the_formats_fault(tmp_path):
    model, gguf = cases.assistant(
        tmp_path, template="{{ eot_token }}" + cases.TURNS, extra_special_tokens={"eot_token": "<over>"}
    )
    assert chat(model, gguf).status == "pass"
    assert [finding.blame for finding in chat(model, gguf, "builtin:standard").findings] == ["format"]


@pytest.mark.usefixtures("few_chats")
def test_two_bos_are_warned_of_only_where_both_are_written(tmp_path):
    def warned(model, gguf):
        return any("two BOS" in warning for warning in chat(model, gguf).warnings)

    assert warned(*cases.trimming_template_with_bos(tmp_path / "a"))
    assert not warned(*cases.assistant(tmp_path / "b", template=cases.TURNS))


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "too long"),
        ("{% set n = namespace(s='a') %}{% for a in range(60) %}{% set n.s = n.s ~ n.s %}{% endfor %}", "stopped"),
        ("{{ 'a' * 5000000 }}", "writes over"),
        ("{{ 9 ** 999999999 }}", "too long"),
        ("{{ ''.__class__.__mro__ }}", "unsafe"),
        ("{% include '/etc/passwd' %}", "no loader"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recursion"),
    ],
)
def test_a_template_is_held_in_bounds(source, why):
    with pytest.raises(RefusedError, match=why):
        Engine().render(source, {})


def test_a_template_is_stopped_in_any_thread(monkeypatch):
    monkeypatch.setattr("tokparity.tokenizer.builtin.templates.render_seconds", lambda size: 0.01)
    said = []

    def render():
        with pytest.raises(RefusedError) as error:
            Engine().render("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", {})
        said.append(str(error.value))

    (thread := threading.Thread(target=render)).start()
    thread.join()
    assert said == ["the chat template was stopped: it takes too long"]


@pytest.mark.parametrize(
    ("family", "impl", "lacking", "said"),
    [
        ("llama", "builtin", "model", "the model has no chat template"),
        ("gpt2", "python:faulty:Right", "runtime", "python:faulty:Right cannot be asked that"),
        ("gpt2", "python:generating:TakesNoChats", "runtime", "it is too old"),
    ],
)
@pytest.mark.usefixtures("few_chats")
def test_a_check_that_does_not_apply_says_so_and_exits_2_only_if_named(
    cli, small, tmp_path, family, impl, lacking, said
):
    done = cli("check", small / family, "--impl", impl, "--report", tmp_path / "r.json")
    assert done.code == 0
    assert f"not apply: {said}" in done.out
    assert only_run(tmp_path / "r.json")["checks"]["chat"] == {
        "status": "not run",
        "differences": 0,
        "reason": said,
        "lacking": lacking,
    }
    named = cli("check", small / family, "--impl", impl, "--checks", "chat")
    assert named.code == 2
    assert said in named.err


def test_conversations_that_cannot_be_asked_are_counted(assistant, tmp_path):
    picture = {"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x"}}]}]}
    run = chat(*assistant, "python:generating:TakesNoTools", corpus=corpus(tmp_path, [picture]))
    assert run.status == "error"
    assert "Not checked: part of chat" in run.verdict
    assert any("could not be asked: it has no tools" in warning for warning in run.warnings)
    assert any("no images" in warning for warning in run.warnings)


@pytest.mark.parametrize("revision", [1, 2])
def test_a_baseline_from_before_the_new_checks_fails_until_it_is_accepted(cli, tmp_path, revision):
    model, gguf = cases.two_stop_tokens(tmp_path)
    known, impl = tmp_path / "known.toml", "python:generating:DropsTheLastIdOfWhy"
    owner = f'model = "model"\nimpl = "{impl}"\ngguf = "file.gguf"\n'
    known.write_text(
        "version = 1\n" if revision == 1 else f"version = 2\n[[run]]\n{owner}suite_revision = 2\nchecks = []\n"
    )
    arguments = ("check", model, "--gguf", gguf, "--impl", impl, "--known", known, "--report", tmp_path / "r.json")
    done = cli(*arguments)
    assert done.code == 1
    assert "tokparity accept" in done.out
    cli("accept", tmp_path / "r.json", "--known", known)
    assert {entry["example"]["check"] for entry in tomllib.loads(known.read_text())["difference"]} == {"chat", "stop"}
    done = cli(*arguments)
    assert done.code == 0
    assert "2 known causes" in done.out


def test_diff_tells_a_regression_from_what_one_side_cannot_be_asked(cli, assistant):
    faulty, mute = "python:generating:DropsTheLastIdOfWhy", "python:faulty:Right"
    done = cli("diff", assistant[0], "--old", "builtin", "--new", faulty, "--checks", "chat")
    assert done.code == 1
    assert "0 fixed, 1 new" in done.out
    done = cli("diff", assistant[0], "--old", mute, "--new", faulty)
    assert done.code == 0
    assert "0 new" in done.out
    assert "the old side could not be asked" in done.out
    done = cli("diff", assistant[0], "--old", faulty, "--new", mute)
    assert done.code == 0
    assert "0 fixed" in done.out
    assert "Not tried again" in done.out
