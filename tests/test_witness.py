"""A file is blamed only with a witness or for data that is not the model's, and a guessed model has less say."""

import pytest
from tokenizers import AddedToken

import cases
import families
import tokparity
from hubs import repository, serving, use_hub
from support import at, edited, only_run, with_rows, with_tensor
from tokparity.audit.comparison import Comparison
from tokparity.sources.ggufs import open_gguf
from tokparity.vocab import TokenType, Vocab, keys
from tokparity.vocab.fields import Field, Kind
from tokparity.vocab.header import read_header
from tokparity.vocab.write import write_copy

pytestmark = pytest.mark.usefixtures("faulty", "quickly")
EOS = keys.SPECIAL_IDS["eos"]
BASE = {"general.base_model.0.repo_url": Field(Kind.STRING, "https://huggingface.co/o/r")}


def check(model, gguf, **more):
    (run,) = tokparity.check(model, gguf=gguf, **more).runs
    return run


@pytest.fixture
def fine_tune(cli, tmp_path, monkeypatch):
    """Checks a file that names o/r as its base, and differs from that in `values`."""
    monkeypatch.chdir(tmp_path)
    tokenizer = cases.bytes_and(["<end>", "<over>"], [("a", "b"), ("'", "s"), ("t", "'s")], "gpt-4o", True)
    model, gguf = cases.with_file(tmp_path / "org", tokenizer, {}, eos_token="<end>")

    def run(values):
        file = with_tensor(edited(gguf, tmp_path / "edited", values), tmp_path / "f.gguf", more=BASE)
        done = cli("check", "--gguf", file, "--text", "it's", "--report", "r.json")
        return done, only_run("r.json")

    with repository() as hub:
        use_hub(monkeypatch, hub.url, tmp_path)
        hub.push({path.name: path for path in model.iterdir()})
        yield run


def test_a_file_that_equals_its_parent_passes_with_a_warning(fine_tune):
    done, _ = fine_tune({})
    assert done.code == 0
    assert "may be the parent of a fine-tune" in done.out


@pytest.mark.parametrize(
    "values",
    [
        {EOS: 1, keys.CHAT_TEMPLATE: cases.TURNS},
        {keys.CHAT_TEMPLATE: cases.TURNS.replace("<over>", "<end>")},
        {keys.TOKENS: at(1, "<tool>")},
        {keys.TOKENS: lambda old: (*old, "<new>"), keys.TOKEN_TYPE: lambda old: (*old, TokenType.CONTROL)},
        {keys.PRE: "qwen2"},
    ],
)
def test_a_parent_says_nothing_against_what_a_fine_tune_may_change(fine_tune, values):
    done, run = fine_tune(values)
    assert done.code == 2
    assert [finding for finding in run["findings"] if finding["blame"] == "file"] == []
    assert "cannot be told" in run["verdict"]
    assert "tokparity fix" not in done.out


@pytest.mark.parametrize("fault", [{keys.MERGES: lambda old: old[1:]}, {keys.PRE: "default"}])
def test_a_parent_speaks_for_the_merges_and_for_a_split_that_is_not_stated(fine_tune, fault):
    done, run = fine_tune({EOS: 1} | fault)
    assert done.code == 1
    assert [finding["keys"] for finding in run["findings"]] == [list(fault)]
    assert "tokparity fix" not in done.out


def test_what_is_wrong_by_itself_needs_no_model(fine_tune):
    done, run = fine_tune({EOS: 9999})
    assert done.code == 1
    assert [finding["keys"] for finding in run["findings"]] == [[EOS]]


def test_a_renamed_added_token_is_not_blamed_for_the_score_that_goes_with_it(cli, small, good, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "org").mkdir()
    (tmp_path / "org/model").symlink_to(small / "llama")
    tuned = edited(good("llama"), tmp_path / "edited", {keys.TOKENS: at(2, "<|over|>"), keys.SCORES: at(2, -1000.0)})
    done = cli("check", "--gguf", with_tensor(tuned, tmp_path / "f.gguf", more=BASE))
    assert done.code == 2
    assert "[file]" not in done.out


@pytest.mark.parametrize("key", [keys.template_key("rerank"), "tokenizer.ggml.novel"])
def test_what_the_model_has_no_value_for_is_no_fault_and_fix_keeps_it(cli, tmp_path, key):
    model, gguf = cases.assistant(tmp_path)
    write_copy(gguf, read_header(gguf).fields | {key: Field(Kind.STRING, "{query}")})
    assert check(model, gguf).status == "pass"
    assert cli("fix", gguf, "--model", model, "-o", tmp_path / "fixed").code == 0
    assert (tmp_path / "fixed").read_bytes() == gguf.read_bytes()


def test_a_family_that_we_cannot_read_gets_no_verdict_and_no_repair_without_a_runtime(cli, tmp_path):
    model, gguf = families.rwkv(tmp_path)
    run = check(model, gguf)
    assert (run.status, run.findings) == ("error", [])
    done = cli("fix", gguf, "--model", model, "-o", tmp_path / "fixed")
    assert done.code == 2
    assert "Name a runtime that knows it" in done.err
    assert not (tmp_path / "fixed").exists()


@pytest.fixture
def misfit(good, tmp_path):
    """A model whose embeddings have a row more than it has tokens, and the words for that."""
    size = len(Vocab.read(good("gpt2")).tokens)
    return with_rows(
        good("gpt2"), tmp_path / "m.gguf", 1
    ), f"{size:,} tokens, and {size + 1:,} rows in token_embd.weight"


def test_other_rows_than_tokens_are_a_high_fault_that_fix_refuses(cli, small, misfit, tmp_path):
    gguf, words = misfit
    (finding,) = check(small / "gpt2", gguf, checks="metadata").findings
    assert finding.rule == "embedding-rows"
    assert finding.severity == "high"
    assert words in finding.cause
    assert words in cli("fix", gguf, "--model", small / "gpt2", "-o", tmp_path / "fixed").err


def test_the_rows_are_read_in_a_remote_file_and_in_a_later_shard(good, misfit, tmp_path):
    gguf, words = misfit
    first = tmp_path / "m-00001-of-00002.gguf"
    write_copy(first, read_header(good("gpt2")).fields | {"split.count": Field(Kind.UINT16, 2)})
    second = gguf.rename(tmp_path / "m-00002-of-00002.gguf")
    with serving({"/m.gguf": second.read_bytes(), **{f"/{p.name}": p.read_bytes() for p in (first, second)}}) as server:
        sources = (first, f"{server.url}/m.gguf", f"{server.url}/{first.name}")
        assert [open_gguf(str(source)).misfit for source in sources] == [words] * 3


@pytest.mark.parametrize(
    ("files", "config", "severity"),
    [
        ({"config.json": {"model_type": "llama", "vision_config": {"image_token_index": 258}}}, {}, "high"),
        ({}, {"audio_token": "<mark>"}, "high"),
        ({}, {"chat_template": "{% if never %}<mark>{% endif %}" + cases.TURNS}, "high"),
        ({}, {}, "medium"),
    ],
)
def test_a_lost_token_is_high_if_the_models_files_put_it_into_prompts(tmp_path, files, config, severity):
    tokenizer = cases.bytes_and(["<end>"])
    tokenizer.add_special_tokens([AddedToken("<mark>")])
    lost = {keys.TOKENS: at(258, "[PAD258]"), keys.TOKEN_TYPE: at(258, TokenType.UNUSED)}
    run = check(*cases.with_file(tmp_path, tokenizer, lost, files, eos_token="<end>", **config))
    assert [(finding.blame, finding.severity) for finding in run.findings] == [("file", severity)]


def test_an_eos_that_names_an_ordinary_token_is_high_in_an_encoder_too(small, good, tmp_path):
    run = check(small / "t5", edited(good("t5"), tmp_path / "f", {EOS: 70}), checks="metadata")
    assert [finding.severity for finding in run.findings] == ["high"]


def test_a_fault_shows_its_witness(cli, tmp_path):
    model, gguf = cases.assistant(tmp_path, {keys.ADD_BOS: False})
    done = cli("check", model, "--gguf", gguf, "--report", tmp_path / "r.json")
    (finding,) = only_run(tmp_path / "r.json")["findings"]
    assert finding["witness"]["expected"] == [2, *finding["witness"]["result"]]
    assert "Witness: encode text=" in done.out


def test_or_says_that_no_input_met_it(tmp_path):
    (finding,) = check(*cases.assistant(tmp_path, {keys.CHAT_TEMPLATE: "{# ours #}" + cases.ASSISTANT})).findings
    assert finding.witness is None
    assert "No input met this fault" in finding.advice


@pytest.mark.parametrize(("stated", "deciding"), [(None, ()), (True, (keys.ADD_SPACE_PREFIX,))])
def test_a_flag_that_is_left_to_its_default_decides_nothing(good, stated, deciding):
    ours = Vocab.read(good("gpt2"))
    comparison = Comparison(ours, ours.with_values({keys.ADD_SPACE_PREFIX: stated}), allowed=())
    assert comparison.blamable == (keys.ADD_SPACE_PREFIX,)
    assert comparison.deciding == deciding


def test_an_absent_flag_decides_where_its_default_is_the_other_value(good):
    ours = Vocab.read(good("gpt2")).with_values({keys.MODEL: "llama"})
    comparison = Comparison(ours, ours.with_values({keys.ADD_SPACE_PREFIX: None}), allowed=())
    assert comparison.deciding == (keys.ADD_SPACE_PREFIX,)
