"""The rules: what a file or a folder shows by itself."""

import json
import runpy
import sys

import pytest

import cases
import chat_cases
from support import ROOT, at, edited, only_run, tiny_llama, with_rows
from tokparity.audit import rules
from tokparity.audit.description import describe_file
from tokparity.sources.ggufs import GgufFile, open_gguf
from tokparity.vocab import TokenType, Vocab, keys
from tokparity.vocab.header import Header
from tokparity.vocab.pieces import BYTE_CHARS

EOS, BOS = keys.SPECIAL_IDS["eos"], keys.SPECIAL_IDS["bos"]


def hits_in(vocab):
    return rules.apply_rules(describe_file(GgufFile("", Header(3, "<", 0, dict(vocab.fields), {}, 0), None)))


def faults(vocab):
    return [found.hit.message for found in hits_in(vocab) if found.hit.severity]


def notes(vocab):
    return [found.hit.message for found in hits_in(vocab) if not found.hit.severity]


def fired(path):
    return [found.rule.name for found in rules.apply_rules(describe_file(open_gguf(str(path)))) if found.hit.severity]


def with_merges(pairs, **values):
    tokens = [*BYTE_CHARS, *map("".join, pairs)]
    return Vocab.of({keys.MODEL: "gpt2", keys.TOKENS: tokens, keys.MERGES: list(map(" ".join, pairs)), **values})


@pytest.mark.parametrize("family", ["gpt2", "llama", "bert", "t5"])
def test_a_sound_file_shows_nothing(good, family):
    assert hits_in(Vocab.read(good(family))) == []


@pytest.mark.parametrize("pre", [None, "default"])
def test_a_lost_split_is_a_fault_only_if_it_cuts_many_of_the_file_s_own_tokens(pre):
    words = [(one, other) for one in "abcdefghij" for other in "abcdefghij"]
    dotted = with_merges([*words, *((".", letter) for letter in "abcdef")]).with_values({keys.PRE: pre})
    assert faults(dotted) == []
    many = with_merges([*words, *((mark, letter) for mark in ".,(" for letter in "abcdefghij")])
    (fault,) = faults(many.with_values({keys.PRE: pre}))
    assert "about 8% of its own tokens, such as '.a', are never produced" in fault
    assert "the default may be wrong" in notes(dotted)[0]
    assert hits_in(many.with_values({keys.PRE: "llama-bpe"})) == []


@pytest.mark.parametrize("kept", [slice(None, None, 2), slice(None, 50), slice(50, None), slice(0)])
def test_lost_merges(kept):
    vocab = with_merges([(one, other) for one in "abcdefghij" for other in "abcdefghij"]).with_values(
        {keys.PRE: "gpt-2"}
    )
    (fault,) = faults(vocab.with_values({keys.MERGES: vocab.get(keys.MERGES)[kept]}))
    assert fault.startswith("it lacks the merges that make ")


def test_appended_words_and_markers_of_the_ordinary_type_need_no_merge(good):
    vocab = Vocab.read(good("gpt2"))
    more = ["Ġappended", "Ġwords", *(f"<|extra_{number}|>" for number in range(500)), "[PAD9]"]
    types = [*vocab.types, *[TokenType.NORMAL] * len(more)]
    assert faults(vocab.with_values({keys.TOKENS: [*vocab.tokens, *more], keys.TOKEN_TYPE: types})) == []


def test_a_merge_of_tokens_that_the_file_lacks(good):
    vocab = Vocab.read(good("gpt2"))
    (fault,) = faults(vocab.with_values({keys.MERGES: [*vocab.get(keys.MERGES), "qq q"]}))
    assert fault == "its merges name 2 tokens that it lacks, such as 'qq'"


@pytest.mark.parametrize(
    ("values", "told"),
    [
        ({keys.SPECIAL_IDS["pad"]: 9999}, "its padding token has the id 9,999, and it has only"),
        ({keys.SPECIAL_IDS["pad"]: 2**32 - 1}, None),
        ({EOS: 70}, "its EOS token is '"),
        ({keys.OTHER_STOPS[0]: 70}, "its end-of-turn token is '"),
        ({BOS: 70, keys.ADD_BOS: True}, "its BOS token is '"),
        ({BOS: 70, keys.ADD_BOS: False}, None),
        ({keys.TOKENS: at(0, "[PAD0]"), EOS: 0}, "is '[PAD0]', a filler"),
        ({keys.TOKEN_TYPE: at(0, 1), EOS: 0}, None),
        ({keys.CHAT_TEMPLATE: "{% for %}"}, "the chat template cannot be read"),
        ({keys.CHAT_TEMPLATE: "{{ messages[0].content + 1 }}"}, "the chat template fails"),
        ({keys.CHAT_TEMPLATE: "{{ messages[0].language.name }}"}, None),
        ({keys.CHAT_TEMPLATE: "{{ raise_exception('name a language') }}"}, None),
        ({keys.CHAT_TEMPLATE: "chatml"}, None),
    ],
)
def test_special_ids_and_templates(tmp_path, values, told):
    _, gguf = cases.assistant(tmp_path)
    found = faults(Vocab.read(edited(gguf, tmp_path / "f.gguf", values)))
    assert told in found[0] if told else found == []


def test_a_turn_must_end_at_a_stop_and_a_marker_of_several_tokens_is_a_note(tmp_path):
    vocab = Vocab.read(cases.assistant(tmp_path)[1])
    turns = "{% for m in messages %}<|who|>{{ m.content }}<over>\n{% endfor %}"
    vocab = vocab.with_values({keys.CHAT_TEMPLATE: turns, **dict.fromkeys(keys.OTHER_STOPS)})
    stopping, running = (vocab.with_values({EOS: vocab.tokens.index(piece)}) for piece in ("<over>", "<end>"))
    assert faults(running) == ["its chat template ends an answer with '<over>', at which generation does not stop"]
    assert faults(stopping) == []
    assert notes(stopping) == ["its chat template writes '<|who|>', which no one token stands for"]


def test_inspect_shows_them_for_each_file_of_a_folder(cli, good, tmp_path):
    edited(good("gpt2"), tmp_path / "a.gguf", {keys.MERGES: lambda merges: merges[::2]})
    (tmp_path / "b.gguf").write_bytes(good("t5").read_bytes()[:200])
    edited(good("t5"), tmp_path / "c.gguf", {})
    done = cli("inspect", tmp_path)
    assert (done.code, done.out.count("VOCABFILE"), done.out.count("faulty (missing-merges)")) == (
        2,
        2,
        1,
    )
    assert "b.gguf is damaged" in done.err
    assert cli("inspect", tmp_path / "a.gguf").code == 0


@pytest.mark.parametrize(
    ("recipe", "rule"),
    [
        *chat_cases.FOUND_BY_A_RULE,
        (cases.two_stop_tokens, "turn-end-does-not-stop"),
    ],
)
def test_a_broken_file_fires_its_own_rule_and_no_other(tmp_path, recipe, rule):
    assert fired(recipe(tmp_path)[1]) == [rule]


def test_rows_and_a_cut(good, tmp_path):
    whole = tiny_llama(good("gpt2"), tmp_path / "whole.gguf")
    (tmp_path / "cut.gguf").write_bytes(whole.read_bytes()[:-9])
    assert fired(whole) == []
    assert fired(tmp_path / "cut.gguf") == ["truncated-file"]
    assert fired(with_rows(good("gpt2"), tmp_path / "rows.gguf", 2)) == ["embedding-rows"]


@pytest.mark.parametrize("name", ["Tiny Embedding", "tiny-embedder-v2"])
def test_an_embedder_may_have_eos_appended(tmp_path, name):
    assert fired(chat_cases.named(chat_cases.training_left_add_eos(tmp_path)[1], name)) == []


def test_the_rows_of_a_folder_are_those_of_its_weights(cli, tmp_path):
    model, _ = chat_cases.folder_not_resized(tmp_path)
    header = json.dumps({"model.embed_tokens.weight": {"dtype": "F32", "shape": [259, 0]}}).encode()
    (model / "gone.safetensors").symlink_to("nowhere")
    assert cli("check", model, "--checks", "metadata").code == 1
    (model / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header)
    assert cli("check", model, "--checks", "metadata").code == 0


def test_rules_lists_and_explains(cli):
    names = [line.split()[0] for line in cli("rules").out.splitlines()]
    assert [name for name in names if "/" not in name] == list(rules.all_rules())
    assert "What to do" in cli("rules", "wrong-split").out
    assert cli("rules", "no-such-rule").code == 2


NEW_RULE = """
from tokparity.audit.rules import Hit, Rule

def find(described):
    if "<stop>" in described.added:
        yield Hit("it has a stop sign")

RULE = Rule(name="stop-sign", summary="a stop sign", explanation="Why.", remedy="Take it down.", find=find)
"""


@pytest.fixture
def new_rule(tmp_path, monkeypatch):
    """One more file in the package of rules, and no other edit."""
    (tmp_path / "more").mkdir()
    (tmp_path / "more/stop_sign.py").write_text(NEW_RULE)
    monkeypatch.setattr(rules, "__path__", [*rules.__path__, str(tmp_path / "more")])
    monkeypatch.setenv("TOKPARITY_CACHE", str(tmp_path / "cache"))
    yield "stop-sign"
    del sys.modules[f"{rules.__name__}.stop_sign"]


@pytest.mark.usefixtures("quickly")
def test_a_new_rule_is_one_file(new_rule, cli, tmp_path):
    model, gguf = chat_cases.chat_model(tmp_path)
    assert new_rule in cli("rules").out
    for command in (["scan", gguf], ["check", model, "--gguf", gguf]):
        reports = [tmp_path / f"{command[0]}.{suffix}" for suffix in ("json", "xml", "md", "html")]
        done = cli(*command, *(word for path in reports for word in ("--report", path)))
        assert done.code == 1
        for text in (done.out, *(path.read_text() for path in reports)):
            assert new_rule in text.replace("\\", "")
    assert [finding["rule"] for finding in only_run(tmp_path / "check.json")["findings"]] == [new_rule]

    known = tmp_path / "known.toml"
    assert cli("accept", tmp_path / "check.json", "--known", known).code == 0
    assert new_rule in known.read_text()
    assert cli("check", model, "--gguf", gguf, "--known", known).code == 0


def test_the_manuals_page_is_current():
    page = runpy.run_path(ROOT / "scripts/generate_rules_page.py")["page"]()
    assert (ROOT / "docs/rules.md").read_text("utf-8") == page, "run `make tables`"
