"""Roles, typed parts, templates that reject us, and `infill`. real/test_server_prompts.py has llama-server."""

import json

import pytest

import prompts
import tokparity
from support import at, only_run, reference
from tokparity.core.chats import Chat, says
from tokparity.reference.chats import prompt_for
from tokparity.vocab import Vocab, keys

pytestmark = pytest.mark.usefixtures("faulty", "quickly")

PRE, SUF, MID = keys.INFILL


def checked(paths, checks, adapter=None, **more):
    impl = f"python:generating:{adapter}" if adapter else "builtin"
    (run,) = tokparity.check(paths[0], gguf=paths[1], impl=impl, checks=checks, **more).runs
    return run


def rendering(monkeypatch, way):
    monkeypatch.setenv("DEVIATIONS", json.dumps([{"kind": "rendering", "way": way}]))
    return "Deviant"


def test_each_role_that_the_template_names_gets_a_conversation(tmp_path):
    plain = checked(prompts.chatting(tmp_path / "a", "{{ m['role'] }} <D><C> {{ m['content'] }}"), "chat")
    named = checked(prompts.chatting(tmp_path / "b", prompts.OWN_ROLES), "chat")
    assert named.checked["chats"] - plain.checked["chats"] == 2


def test_a_renamed_role_is_the_runtimes_fault(tmp_path, monkeypatch):
    run = checked(prompts.chatting(tmp_path, prompts.OWN_ROLES), "chat", rendering(monkeypatch, "developer as system"))
    (finding,) = run.findings
    assert finding.blame == "implementation"
    assert finding.proven
    assert finding.severity == "high"


@pytest.mark.parametrize("turn", [prompts.ONLY_PARTS, prompts.PARTS_BUT_FOR_SYSTEM])
def test_a_template_that_shows_only_parts_is_given_parts(tmp_path, turn):
    paths = prompts.chatting(tmp_path, turn)
    chat = Chat([says("system", "s"), says("user", "a")])
    assert prompt_for(reference(paths[0]), chat) == "system s<end>user a<end>"
    assert checked(paths, "chat").status == "pass"


def test_a_template_that_writes_a_text_as_json_is_given_the_text(tmp_path):
    model, _ = prompts.chatting(tmp_path, "{{ m.content | tojson if m.content is string else m.content[0].text }}")
    assert prompt_for(reference(model), Chat([says("user", "a")])) == '"a"<end>'


def test_a_runtime_that_loses_the_words_is_caught(tmp_path, monkeypatch):
    run = checked(prompts.chatting(tmp_path, prompts.ONLY_PARTS), "chat", rendering(monkeypatch, "no parts"))
    assert [finding.deviation["way"] for finding in run.findings] == ["no parts"]


def test_a_template_that_rejects_every_conversation_is_quoted(tmp_path):
    result = checked(prompts.chatting(tmp_path, prompts.OWN_FIELD), "chat").checks["chat"]
    assert result.status == "not run"
    assert "rejects every conversation that was tried, as with 'no mood'" in result.reason


def test_a_runtime_that_does_not_start_on_such_a_template_fails(tmp_path):
    run = checked(prompts.chatting(tmp_path, prompts.OWN_FIELD), "chat", "NeverStarts")
    assert run.status == "fail"
    assert [finding.blame for finding in run.findings] == ["implementation"]


def test_unnamed_markers_are_one_fault_which_fix_repairs(cli, tmp_path):
    model, gguf = paths = prompts.filling(tmp_path, values=prompts.NO_KEYS)
    (finding,) = checked(paths, "infill").findings
    assert finding.keys == [PRE, SUF, MID]
    assert finding.cause.endswith("/infill, is refused")
    assert cli("fix", gguf, "--model", model, "-o", tmp_path / "fixed").code == 0
    assert list(map(Vocab.read(tmp_path / "fixed").get, keys.INFILL)) == [1, 2, 3]


def test_markers_of_a_known_spelling_need_no_keys(cli, tmp_path):
    model, gguf = paths = prompts.filling(tmp_path, prompts.KNOWN_MARKERS, prompts.NO_KEYS)
    assert checked(paths, "infill").status == "pass"
    assert cli("fix", gguf, "--model", model, "-o", tmp_path / "fixed").code == 0
    assert (tmp_path / "fixed").read_bytes() == gguf.read_bytes()


@pytest.mark.parametrize(
    ("values", "key"),
    [
        ({SUF: 3}, SUF),
        ({PRE: 1, keys.OLD_INFILL[0]: 70}, keys.OLD_INFILL[0]),
        ({keys.TOKENS: at(1, "[PAD1]")}, keys.TOKENS),
        ({keys.ADD_BOS: True}, keys.ADD_BOS),
    ],
)
def test_a_key_that_spoils_the_prompt_is_named(tmp_path, values, key):
    (finding,) = checked(prompts.filling(tmp_path, prompts.KNOWN_MARKERS, values), "infill").findings
    assert finding.keys == [key]
    assert finding.repair is not None


def test_the_line_shows_both_texts_and_both_prompts(cli, tmp_path):
    model, gguf = prompts.filling(tmp_path, values={SUF: 3})
    done = cli("check", model, "--gguf", gguf, "--checks", "infill")
    assert done.errors[0] == "ERROR  infill prefix='a' suffix='b' expected=[1, 68, 2, 69, 3] result=[1, 68, 3, 69, 3]"


@pytest.mark.parametrize(
    ("markers", "config", "status"),
    [
        (("[PREFIX]", "[SUFFIX]", "[MIDDLE]"), {}, "not run"),
        (("<|fim_begin|>", "<|fim_hole|>", "<|fim_end|>"), {}, "pass"),
        (("<x>", "<y>", "<z>"), {"prefix_token": "<x>", "suffix_token": "<y>", "middle_token": "<z>"}, "pass"),
        (("<prefix>", "<suffix>", "<audio_middle>"), {}, "not run"),
    ],
)
def test_markers_are_told_from_the_models_files(tmp_path, markers, config, status):
    assert checked(prompts.filling(tmp_path, markers, **config), "infill").checks["infill"].status == status


@pytest.mark.parametrize("adapter", ["SuffixFirst", "NamesTheFile"])
def test_what_the_models_files_leave_open_is_accepted(tmp_path, adapter):
    paths = prompts.filling(tmp_path, (*prompts.KNOWN_MARKERS, "<|file_sep|>"))
    assert checked(paths, "infill", adapter).status == "pass"


@pytest.mark.parametrize("adapter", ["LeadsWithText", "LosesTheSuffix", "LosesTheFirstId", "NeverFills"])
def test_a_wrong_prompt_from_a_sound_file_is_the_runtimes_fault(tmp_path, adapter):
    run = checked(prompts.filling(tmp_path, bos=True), "infill", adapter)
    assert [finding.blame for finding in run.findings] == ["implementation"]


def test_texts_that_are_tokenized_wrongly_are_the_fault_that_encode_finds(tmp_path):
    run = checked(prompts.filling(tmp_path, values={keys.MERGES: ("a b",), keys.TOKENS: at(260, "ab")}), "infill")
    assert [finding.blame for finding in run.findings] == ["file"]


@pytest.mark.parametrize(("check", "adapter"), [("infill", "LosesTheSuffix"), ("chat", "NeverStarts")])
def test_a_finding_can_be_accepted(cli, tmp_path, check, adapter):
    model, _ = prompts.filling(tmp_path) if check == "infill" else prompts.chatting(tmp_path, prompts.OWN_FIELD)
    command = ("check", model, "--impl", f"python:generating:{adapter}", "--checks", check)
    known, reports = ("--known", tmp_path / "k.toml"), [f"--report={tmp_path}/r.{end}" for end in ("json", "html")]
    assert cli(*command, *reports).code == 1
    assert ("prefix" in only_run(tmp_path / "r.json")["findings"][0]) == (check == "infill")
    assert cli("accept", tmp_path / "r.json", *known).code == 0
    assert cli(*command, *known).code == 0
