"""Model, file and runtime are judged apart, each by its effect. All goes through the command line."""

import json
import shlex

import pytest

import cases
import chat_cases
import tokparity
from hubs import repository, use_hub
from support import only_run
from tokparity.vocab import Vocab, keys

pytestmark = pytest.mark.usefixtures("quickly", "faulty")


@pytest.fixture
def check(cli, tmp_path):
    def run(*arguments):
        done = cli("check", *arguments, "--report", tmp_path / "check.json")
        return done.code, only_run(tmp_path / "check.json")

    return run


@pytest.fixture
def scan(cli, tmp_path, monkeypatch):
    """Scans one file. If a model is given, the hub has it, and the card of the file's repository names it."""
    monkeypatch.setenv("TOKPARITY_CACHE", str(tmp_path / "cache"))

    def run(gguf, model=None):
        with repository() as server:
            use_hub(monkeypatch, server.url, tmp_path)
            if model:
                server.push({path.name: path for path in model.iterdir()})
                server.cards["q/r-GGUF"] = {"base_model": "o/r"}
                pulled = tmp_path / "models--q--r-GGUF/snapshots/1/r.gguf"
                pulled.parent.mkdir(parents=True, exist_ok=True)
                pulled.write_bytes(gguf.read_bytes())
            cli("scan", pulled if model else gguf, "--report", tmp_path / "scan.json")
        (file,) = tokparity.Report.read(tmp_path / "scan.json").files
        return file

    return run


def summary(run):
    return [(finding["severity"], finding["blame"], finding["rule"]) for finding in run["findings"]]


@pytest.mark.parametrize(("recipe", "rule"), chat_cases.FOUND_BY_A_RULE)
def test_a_file_that_a_rule_faults_is_faulty_with_its_model_and_without(check, scan, tmp_path, recipe, rule):
    model, gguf = recipe(tmp_path)
    code, run = check(model, "--gguf", gguf)
    assert code == 1
    assert summary(run)[0] == ("high", "file", rule)
    for file in (scan(gguf), scan(gguf, model)):
        assert file.status == "faulty"
        assert file.rules[0] == rule


def test_fix_needs_no_model_to_stop_appending_eos(cli, scan, tmp_path, monkeypatch):
    _, gguf = chat_cases.training_left_add_eos(tmp_path)
    monkeypatch.chdir(tmp_path)
    (command,) = scan(gguf).commands
    done = cli(*shlex.split(command)[1:])
    assert done.code == 0
    assert "no embedder" in done.out
    assert Vocab.read(tmp_path / "file-fixed.gguf").get(keys.ADD_EOS) is False


def test_the_old_one_of_two_templates(check, scan, tmp_path):
    model, gguf = chat_cases.stale_second_template(tmp_path)
    code, run = check(model, "--gguf", gguf)
    assert code == 1
    assert summary(run) == [("high", "model", "model-files-disagree")]
    assert check(model, "--gguf", gguf, "--fail-on", "file")[0] == 1
    assert scan(gguf, model).status == "faulty"


def test_the_models_files_disagree_on_bos(check, scan, tmp_path):
    model, gguf = chat_cases.files_disagree_on_bos(tmp_path)
    code, run = check(model, "--gguf", gguf)
    assert code == 1
    assert summary(run) == [("high", "model", "model-files-disagree")]
    assert scan(gguf, model).status in ("faulty", "differs")


def test_a_wrong_pre_fails_in_a_runtime_that_ignores_it(check, scan, tmp_path):
    model, gguf = cases.o200k_pre_default(tmp_path)
    code, run = check(model, "--gguf", gguf, "--impl", "python:faulty:IgnoresPre")
    assert code == 1
    assert [finding["keys"] for finding in run["findings"]] == [[keys.PRE]]
    assert scan(gguf, model).status != "sound"


def test_a_file_does_not_pass_by_keys_that_no_runtime_reads(check, tmp_path):
    model, gguf = cases.control_token_as_a_word(tmp_path)
    assert check(model, "--gguf", gguf, "--impl", "builtin")[0] == 0
    code, run = check(model, "--gguf", gguf)
    assert run["impl"] == "builtin:standard"
    assert code == 1


def test_whole_words_that_are_never_produced(check, scan, tmp_path):
    model, gguf = chat_cases.whole_words_are_lost(tmp_path)
    code, run = check(model, "--gguf", gguf, "--checks", "metadata")
    assert code == 1
    assert [finding["keys"] for finding in run["findings"]] == [[keys.PRE]]
    assert scan(gguf, model).status == "differs"


def test_an_unexplained_entry_excuses_a_users_text_only_by_its_exact_answer(cli, check, small, tmp_path):
    known, texts = tmp_path / "known.toml", ["a quaz b", "the quab", "the quarterly report"]
    given = [small / "gpt2", "--suite", "none", "--checks", "encode", *(f"--text={text}" for text in texts)]
    _, run = check(*given, "--impl", "python:faulty:GarblesQua")
    assert not all(finding["proven"] for finding in run["findings"])
    cli("accept", tmp_path / "check.json", "--known", known)
    assert check(*given, "--impl", "python:faulty:GarblesQua", "--known", known)[0] == 0
    known.write_text(known.read_text().replace("GarblesQua", "AlsoErasesQuarterly"))
    assert check(*given, "--impl", "python:faulty:AlsoErasesQuarterly", "--known", known)[0] == 1


HELLO, LATE = {"role": "user", "content": "hello"}, {"role": "system", "content": "be brief"}
PICTURE = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}


@pytest.mark.parametrize("second", [[HELLO, LATE], [PICTURE]])
def test_a_conversation_that_was_not_compared_is_no_pass(check, tmp_path, second):
    model, gguf = chat_cases.late_system_message(tmp_path)
    corpus = tmp_path / "agent.jsonl"
    corpus.write_text("".join(json.dumps({"messages": messages}) + "\n" for messages in ([HELLO], second)))
    code, run = check(model, "--gguf", gguf, "--corpus", corpus)
    assert code == 2
    assert "agent.jsonl:2" in run["verdict"]


def test_a_missing_nfc_key_breaks_no_ordinary_use(check, scan, tmp_path):
    model, gguf = chat_cases.nfc_model_as_converted(tmp_path)
    assert scan(gguf, model).status == "differs"
    assert check(model, "--gguf", gguf, "--fail-on", "file", "--severity", "high")[0] == 0
    code, run = check(model, "--gguf", gguf, "--text", "cafe\u0301", "--fail-on", "file", "--severity", "high")
    assert code == 1
    assert summary(run) == [("high", "file", None)]


def test_a_split_of_another_family_is_the_models_fault(check, scan, tmp_path):
    model, gguf = chat_cases.reference_has_a_foreign_split(tmp_path)
    code, run = check(model, "--gguf", gguf, "--text", "a! ab")
    assert code == 1
    assert summary(run) == [("high", "model", "wrong-family")]
    assert scan(gguf, model).status == "differs"


@pytest.mark.parametrize(
    ("recipe", "rule"),
    [(chat_cases.folder_stale_eos, "turn-end-does-not-stop"), (chat_cases.folder_not_resized, "embedding-rows")],
)
def test_a_folder_is_judged_before_it_is_converted(check, tmp_path, recipe, rule):
    code, run = check(recipe(tmp_path)[0])
    assert code == 1
    assert summary(run) == [("high", "model", rule)]


def test_nothing_is_said_of_a_file_that_nobody_gave(check, tmp_path):
    code, run = check(chat_cases.chat_model(tmp_path)[0])
    assert code == 0
    assert "file" not in run["verdict"]


def test_hidden_tool_tags_are_a_note(check, tmp_path):
    model, gguf = chat_cases.tool_tags_are_hidden(tmp_path)
    code, run = check(model, "--gguf", gguf)
    assert code == 0
    assert any("'<call>' and '</call>'" in warning for warning in run["warnings"])


def test_a_fine_tune_is_not_repaired_into_its_base_model(cli, check, tmp_path):
    base, gguf = chat_cases.fine_tune_beside_its_base(tmp_path)
    code, run = check(base, "--gguf", gguf)
    assert code == 2
    assert "looks like a fine-tune" in run["verdict"]
    assert "tokparity fix" not in json.dumps(run)
    assert cli("fix", gguf, "--model", base, "-o", tmp_path / "out.gguf").code == 2
    assert not (tmp_path / "out.gguf").exists()


def test_the_fault_that_spoils_every_prompt_comes_first(check, tmp_path):
    values = {keys.CHAT_TEMPLATE: chat_cases.SHOUTING, keys.MERGES: ["a b"], keys.CLEAN_SPACES: True}
    tokenizer = cases.bytes_and(chat_cases.MARKERS, [("a", "b"), ("Ġ", "z")])
    model, gguf = chat_cases.chat_model(tmp_path, values, tokenizer=tokenizer)
    assert check(model, "--gguf", gguf)[1]["findings"][0]["keys"] == [keys.CHAT_TEMPLATE]


@pytest.mark.parametrize(
    ("values", "status"),
    [
        ({keys.SPECIAL_IDS["pad"]: 2}, "sound"),
        ({keys.CHAT_TEMPLATE: "{# A comment. #}" + chat_cases.TURNS}, "sound"),
        (
            {
                keys.CHAT_TEMPLATE: "{% if messages[0].role != 'system' %}<go>system\nHi<end>{% endif %}"
                + chat_cases.TURNS
            },
            "differs",
        ),
        ({keys.CHAT_TEMPLATE: chat_cases.TURNS.replace("\n", " ")}, "faulty"),
        ({keys.CHAT_TEMPLATE: chat_cases.SHOUTING}, "faulty"),
    ],
)
def test_a_publishers_edit_is_judged_by_the_prompts_that_it_gives(scan, tmp_path, values, status):
    model, gguf = chat_cases.chat_model(tmp_path, values)
    file = scan(gguf, model)
    assert file.status == status
    assert (file.action is not None) == (status == "faulty")


def test_a_model_that_passed_a_check_is_remembered(cli, scan, tmp_path):
    model, gguf = chat_cases.chat_model(tmp_path)
    assert scan(gguf).status == "unsure"
    assert cli("check", model, "--gguf", gguf).code == 0
    assert scan(gguf).status == "sound"


def test_a_merge_that_makes_a_lost_token_is_told_in_a_scan(scan, tmp_path):
    tokenizer = cases.bytes_and(chat_cases.MARKERS, [("h", "e"), ("a", "b")])
    model, gguf = chat_cases.chat_model(tmp_path, {keys.MERGES: ["h e", "a b", "i n"]}, tokenizer=tokenizer)
    assert scan(gguf, model).status == "faulty"
