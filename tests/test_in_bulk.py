"""What is done to many inputs at once gives what it gives one by one."""

import json
import pickle
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cases
import mutants
import tokparity
from support import edited, only_run
from tokparity.core.answers import EncodeOptions, Failure
from tokparity.core.cases import Case
from tokparity.core.errors import TokparityError
from tokparity.core.id_lists import IdLists
from tokparity.diagnose.twin import Twins
from tokparity.inputs import shards
from tokparity.inputs.files import read_corpus
from tokparity.runtimes.client import Client
from tokparity.runtimes.spec import resolve
from tokparity.runtimes.workers import Worker
from tokparity.tokenizer.builtin.wordpiece import WordPiece
from tokparity.vocab import TokenType, Vocab, keys

FAMILIES = ("gpt2", "llama", "bert", "t5")
LISTS = st.lists(st.lists(st.integers(-1, 2**31 - 1), max_size=4), max_size=6)


@given(LISTS, LISTS)
def test_flat_lists_are_the_lists(lists, others):
    flat = IdLists.of(lists)
    assert list(flat) == [flat[at] for at in range(len(flat))] == [flat[at] for at in range(-len(flat), 0)] == lists
    assert flat[1:4] == lists[1:4]
    assert list(IdLists.from_bytes(flat.to_bytes())) == list(pickle.loads(pickle.dumps(flat))) == lists
    assert list(IdLists.joined([flat, IdLists.of(others)])) == lists + others
    assert (flat == IdLists.of(others)) == (flat == others) == (lists == others)


def test_the_same_ids_cut_elsewhere_are_not_equal():
    one, other = IdLists.of([[1, 2], [3]]), IdLists.of([[1], [2, 3]])
    assert one != other
    assert one.to_bytes() != other.to_bytes()


@pytest.mark.parametrize("family", FAMILIES)
def test_a_twin_decodes_many_lists_as_it_decodes_each(good, family):
    twins, rng = Twins(Vocab.read(good(family))), random.Random(0)
    ids = [*range(len(twins.vocab.tokens)), *twins.sound.encode("a . b ' s n't é中🙂  x") * 40]
    lists = [[], *(rng.choices(ids, k=rng.randint(0, 5)) for _ in range(300)), []]
    cases = [Case("decode", tuple(given)) for given in lists]
    sound = list(map(twins.sound.answer, cases))
    faults = [one for one in mutants.mutants(twins) if one.kind != "cache" and "decode" in one.operations]
    assert len(faults) > 5
    assert twins.sound.doubted("decode", IdLists.of(lists), sound) == []
    for twin in (twins.sound, *(twins.twin([fault]) for fault in faults)):
        each = list(map(twin.answer, cases))
        assert twin.answers(cases) == each
        assert set(twin.doubted("decode", lists, sound)) >= {at for at, one in enumerate(each) if one != sound[at]}


def test_also_where_a_text_holds_what_they_are_joined_by_or_an_id_is_unused_or_unknown(good):
    vocab = Vocab.read(good("gpt2"))
    twin = Twins(vocab.with_values({keys.TOKEN_TYPE: (TokenType.UNUSED, *vocab.types[1:])})).sound
    joint = twin.encode("a\ufde7b")
    assert twin.decode(joint).endswith("a\ufde7b".encode())
    for odd in (joint, [0, 70], [10**6]):
        cases = [Case("decode", tuple(ids)) for ids in ([71], odd, [72])]
        assert twin.answers(cases) == list(map(twin.answer, cases))


@given(st.lists(st.text("ab#", min_size=1, max_size=5), unique=True), st.text("ab#", min_size=1, max_size=12))
def test_wordpiece_takes_the_longest_piece(pieces, word):
    ids = {piece: at for at, piece in enumerate([*pieces, *(f"##{piece}" for piece in pieces[::2])])}
    expected, rest = [], word
    while rest and (fits := [n for n in range(1, len(rest) + 1) if "##" * bool(expected) + rest[:n] in ids]):
        expected, rest = [*expected, ids["##" * bool(expected) + rest[: fits[-1]]]], rest[fits[-1] :]
    assert WordPiece(ids, -1, 100)(word) == ([-1] if rest else expected)


@given(st.lists(st.lists(st.text("a", max_size=9), max_size=8), max_size=6))
def test_runs_of_texts_are_cut_where_single_texts_are(runs):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shards, "SHARD_ITEMS", 5)
        patch.setattr(shards, "_MAX_CHARACTERS", 12)
        cut = list(shards._labelled_batches((run, label) for label, run in enumerate(runs)))
        assert [texts for texts, _ in cut] == list(shards.batches(text for run in runs for text in run))
    assert [label for _, labels in cut for label in labels] == [at for at, run in enumerate(runs) for _ in run]


@pytest.mark.parametrize("rest", ['"b", "c"\n', '"b", "c"\n\n', '"b"], ["c"\n', '"b\nc"\n'])
def test_lines_that_are_json_only_together_are_refused(tmp_path, rest):
    (tmp_path / "a.jsonl").write_text('"a"\n' + rest)
    with pytest.raises(TokparityError, match="line 2 is not JSON"):
        list(read_corpus(tmp_path / "a.jsonl"))


def test_a_line_is_named_rightly_after_blocks_of_strings(tmp_path):
    (tmp_path / "a.jsonl").write_text((json.dumps("x" * 100) + "\n") * 3000 + '"\\ud800"\n')
    with pytest.raises(TokparityError, match="line 3001 is not valid Unicode"):
        list(read_corpus(tmp_path / "a.jsonl"))


def test_one_bad_list_among_flat_ones_fails_alone(good):
    with Client(resolve("builtin"), good("gpt2")) as client:
        flat = client.encode_flat(["a", "", "b"], EncodeOptions(add_special=False))
        first, bad, last = client.decode(IdLists.of([flat[0], [10**6], flat[2]]))
    assert type(flat) is IdLists
    assert first == "a"
    assert type(bad) is Failure
    assert last == "b"


@pytest.mark.usefixtures("fewest_inputs", "short_sample", "short_search", "few_chats")
def test_a_broken_file_is_told_and_repaired_alike_on_one_core_and_on_three(cli, small, good, tmp_path):
    bad = edited(good("gpt2"), tmp_path / "bad.gguf", {keys.MERGES: lambda old: old[::-1], keys.PRE: "default"})
    runs = []
    for jobs in (1, 3):
        assert cli("check", small / "gpt2", "--gguf", bad, "-j", jobs, "--report", tmp_path / "r.json").code == 1
        runs.append(only_run(tmp_path / "r.json"))
        assert cli("fix", bad, "--model", small / "gpt2", "-j", jobs, "-o", tmp_path / f"{jobs}.gguf").code == 0
    assert runs[0] == runs[1]
    assert {Vocab.read(tmp_path / f"{jobs}.gguf").hash for jobs in (1, 3)} == {Vocab.read(good("gpt2")).hash}


def test_our_own_workers_get_ids_flat_and_other_adapters_as_lists(good, faulty, monkeypatch):
    sent, ask = [], Worker.ask
    monkeypatch.setattr(Worker, "ask", lambda self, message, *more: sent.append(message) or ask(self, message, *more))
    for spec in ("builtin", "python:faulty:Right"):
        with Client(resolve(spec), good("gpt2")) as client:
            assert client.decode(IdLists.of([[64], [], [65, 66]])) == ["a", "", "bc"]
    assert [type(message["ids"]) for message in sent if "ids" in message] == [dict, list]


@pytest.mark.usefixtures("in_process")
def test_a_cause_that_only_a_long_prompt_shows_is_found_beside_a_wrong_key(tmp_path, faulty, monkeypatch):
    monkeypatch.setenv("DEVIATIONS", json.dumps([{"kind": "size", "way": "cut", "size": 3000, "unit": "characters"}]))
    model, gguf = cases.assistant(tmp_path)
    bad = edited(gguf, tmp_path / "f.gguf", {keys.ADD_SPACE_PREFIX: True})
    (tmp_path / "a.jsonl").write_text(json.dumps({"messages": [{"role": "user", "content": "some words " * 400}]}))
    given = {"corpus": tmp_path / "a.jsonl", "suite": "none", "checks": "chat", "impl": "python:generating:Deviant"}
    (run,) = tokparity.check(model, gguf=bad, **given).runs
    assert sorted((finding.blame, finding.proven) for finding in run.findings) == [
        ("file", True),
        ("implementation", True),
    ]
