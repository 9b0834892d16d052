"""What a file's keys show with no model at hand."""

import pytest

import cases
from support import at, edited
from tokparity.diagnose.alone import flaws_of
from tokparity.vocab import TokenType, Vocab, keys
from tokparity.vocab.pieces import BYTE_CHARS

EOS, BOS = keys.SPECIAL_IDS["eos"], keys.SPECIAL_IDS["bos"]


def faults(vocab):
    return [flaw.sentence for flaw in flaws_of(vocab) if flaw.is_fault]


def notes(vocab):
    return [flaw.sentence for flaw in flaws_of(vocab) if not flaw.is_fault]


def with_merges(pairs, **values):
    tokens = [*BYTE_CHARS, *map("".join, pairs)]
    return Vocab.of({keys.MODEL: "gpt2", keys.TOKENS: tokens, keys.MERGES: list(map(" ".join, pairs)), **values})


@pytest.mark.parametrize("family", ["gpt2", "llama", "bert", "t5"])
def test_a_sound_file_shows_nothing(good, family):
    assert flaws_of(Vocab.read(good(family))) == []


@pytest.mark.parametrize("pre", [None, "default"])
def test_a_lost_split_is_a_fault_only_if_it_cuts_many_of_the_file_s_own_tokens(pre):
    words = [(one, other) for one in "abcdefghij" for other in "abcdefghij"]
    dotted = with_merges([*words, *((".", letter) for letter in "abcdef")]).with_values({keys.PRE: pre})
    assert faults(dotted) == []
    many = with_merges([*words, *((mark, letter) for mark in ".,(" for letter in "abcdefghij")])
    (fault,) = faults(many.with_values({keys.PRE: pre}))
    assert "about 8% of its own tokens, such as '.a', are never produced" in fault
    assert "the default may be wrong" in notes(dotted)[0]
    assert flaws_of(many.with_values({keys.PRE: "llama-bpe"})) == []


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
        ({keys.SPECIAL_IDS["pad"]: 9999}, "padding_token_id is 9,999, and it has only"),
        ({keys.SPECIAL_IDS["pad"]: 2**32 - 1}, None),
        ({EOS: 70}, "eos_token_id names '"),
        ({keys.OTHER_STOPS[0]: 70}, "eot_token_id names '"),
        ({BOS: 70, keys.ADD_BOS: True}, "bos_token_id names '"),
        ({BOS: 70, keys.ADD_BOS: False}, None),
        ({keys.TOKENS: at(0, "[PAD0]"), EOS: 0}, "names '[PAD0]', a filler"),
        ({keys.TOKEN_TYPE: at(0, 1), EOS: 0}, None),
        ({keys.CHAT_TEMPLATE: "{% for %}"}, "the chat template cannot be read"),
        ({keys.CHAT_TEMPLATE: "{{ messages[0].a.b }}"}, "the chat template fails"),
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
    assert (done.code, done.out.count("VOCABFILE"), done.out.count("WARN the file is faulty: it lacks the merges")) == (
        2,
        2,
        1,
    )
    assert "b.gguf is damaged" in done.err
    assert cli("inspect", tmp_path / "a.gguf").code == 0
