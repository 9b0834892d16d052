"""Causes, `explain`, and known differences."""

import tomllib
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import AddedToken

import recipes
import tokparity
from support import ROOT, edited, only_run
from tokparity.diagnose.edits import edits, text_edits
from tokparity.report.notation import show
from tokparity.report.results import Difference
from tokparity.vocab import keys


@pytest.fixture(autouse=True)
def beside_faulty(monkeypatch):
    monkeypatch.chdir(ROOT / "tests")


def findings(model, fault, **options):
    (run,) = tokparity.check(
        model, impl=f"python:faulty:{fault}", **{"suite": "none", "checks": "encode", **options}
    ).runs
    assert run.error is None
    return run.findings


def test_a_text_with_two_bugs_gives_both_and_a_common_one_hides_no_rare_one(small):
    found = findings(
        small / "gpt2", "DropsTabsAndZ", texts=[*(f"line\t{n}" for n in range(500)), "the la\tzy dog", "fine"]
    )
    assert [(f.text, f.count, f.corpus_count, f.blame) for f in found] == [
        ("\t", 501, 501, "implementation"),
        ("z", 1, 1, "implementation"),
    ]
    assert "'z' is read as ''" in found[1].cause


def test_one_bug_gives_one_reproducer_from_any_text(small):
    first, second = (findings(small / "llama", "DropsTabs", texts=text) for text in ("a\tb c", "Waves 🙂\t\t and"))
    assert [(f.text, f.signature) for f in first] == [(f.text, f.signature) for f in second]
    assert [f.text for f in first] == ["\t"]


@pytest.mark.usefixtures("short_documents")
def test_when_every_text_fails_there_are_few_causes_and_all_are_counted(small):
    (run,) = tokparity.check(small / "gpt2", impl="python:faulty:Reverses", checks="encode").runs
    assert len(run.findings) <= 20
    assert sum(f.count for f in run.findings) >= run.checks["encode"].differences >= run.checked["texts"]


@pytest.mark.usefixtures("short_documents")
def test_a_wrong_file_in_a_wrong_runtime_gives_two_findings(small, good, tmp_path):
    bad = edited(good("bert"), tmp_path / "f", {keys.STRIP_ACCENTS: False})
    assert [(f.blame, f.key) for f in findings(small / "bert", "DropsE", gguf=bad, texts="é")] == [
        ("file", keys.STRIP_ACCENTS),
        ("implementation", None),
    ]


def test_what_gguf_has_no_key_for_is_the_formats_fault(cli, tmp_path):
    recipes.byte_level(tmp_path, lambda tokenizer: tokenizer.add_tokens([AddedToken("<x>", lstrip=True)]))
    arguments = ("check", tmp_path, "--suite", "none", "--text", "some <x>")
    assert "other runtimes will miss: added tokens that swallow the space before them" in cli(*arguments).out
    done = cli(*arguments, "--impl", "builtin:standard")
    assert (done.code, "[format] an added token does not swallow the space before it" in done.out) == (1, True)
    assert cli(*arguments, "--impl", "builtin:standard", "--fail-on", "file,implementation").code == 0


def test_a_crash_is_never_the_formats_fault(tmp_path):
    recipes.byte_level(tmp_path, lambda tokenizer: recipes.around(tokenizer, ["<|start|>", "<|user|>"]))
    assert [f.blame for f in findings(tmp_path, "CrashesOnNul", texts="a\0")] == ["implementation"]


def test_padding_that_text_can_match_is_the_files_fault(small, good, tmp_path):
    padded = {keys.TOKENS: lambda tokens: (*tokens, "[PAD704]"), keys.TOKEN_TYPE: lambda types: (*types, 4)}
    found = findings(small / "gpt2", "Right", gguf=edited(good("gpt2"), tmp_path / "f", padded), texts="[PAD704]")
    assert [(f.blame, f.key) for f in found] == [("file", keys.TOKEN_TYPE)]


def test_a_token_that_only_the_config_adds_does_not_trouble_the_other_views(tmp_path):
    found = findings(
        recipes.byte_level(tmp_path, pad_token="<pad>"), "AddsASpace", texts="<pad>\ufffd", checks="decode"
    )
    assert [(f.blame, f.cause) for f in found] == [("implementation", "decoding adds a space at the start")]


@given(st.lists(st.tuples(st.sampled_from([*"ant.,!?'-é🙂", "n't"]), st.integers(0, 2), st.integers(0, 2)), max_size=6))
def test_edits_of_spaces_are_the_same_whether_or_not_they_are_looked_up_by_shape(parts):
    expected, result = ("".join(" " * part[side] + part[0] for part in parts) for side in (1, 2))
    difference = Difference(check="decode", ids=[1], expected=expected, result=result)
    assert edits(difference, SimpleNamespace(added={})) == text_edits(expected, result, [])


def test_error_lines_are_capped_and_all_are_counted(cli, small):
    texts = [f"--text=\t{n}" for n in range(5)]
    done = cli(
        "check", small / "gpt2", "--impl", "python:faulty:DropsTabs", "--suite", "none", "--max-errors", 2, *texts
    )
    assert done.errors == [
        f"ERROR  encode text='\\t{n}' expected=[700, 197, {15 + n}] result=[700, {15 + n}]" for n in (0, 1)
    ]
    assert "... and 3 more for encode" in done.out
    assert "100.0% of your 5 texts" in done.out


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ("m" * 32, repr("m" * 32)),
        ("m" * 50000, "'m'*50000"),
        ("a" + "\n" * 33 + "b", "'a'+'\\n'*33+'b'"),
        ([1] + [7] * 40, "[1]+[7]*40"),
        ("", "''"),
    ],
)
def test_long_runs_are_folded(value, shown):
    assert show(value) == shown


def test_explain_shows_the_stages_where_the_sides_part_and_the_blame(cli, small):
    done = cli("explain", small / "bert", "Thé[MASK]\u200b", "--impl", "python:faulty:DropsE")
    lines = [" ".join(line.split()) for line in done.out.splitlines()]
    assert done.code == 1
    assert "added tokens [Thé] [MASK]=103 [\\u200b]" in lines
    assert "normalizer [the] [MASK]=103 []" in lines
    assert "They part at token 1, counted from 0." in lines
    assert any("^^^" in line for line in lines)
    assert "[implementation]" in done.out
    assert "\x1b" not in done.out
    assert cli("explain", small / "bert", "the").code == 0


@pytest.fixture
def gate(cli, small, tmp_path):
    """Runs a fault against the known differences, and can accept what the run found."""
    known, report = tmp_path / "known.toml", tmp_path / "r.json"

    def run(fault, *more, accept=False):
        flags = ("--known", known) * known.exists()
        done = cli(
            "check",
            small / "gpt2",
            "--impl",
            f"python:faulty:{fault}",
            "--checks",
            "encode",
            "--report",
            report,
            *flags,
            *more,
        )
        if accept:
            assert cli("accept", report, "--known", known).code == 0
        return done

    return run


FEW = ("--suite", "none", "--text", "a\tb é")


@pytest.mark.usefixtures("short_documents")
def test_known_differences_pass_on_any_seed_and_corpus(gate, tmp_path):
    assert gate("DropsTabs", accept=True).code == 1
    assert [gate("DropsTabs", "--seed", 7).code, gate("DropsTabs", *FEW).code] == [0, 0]
    assert gate("DropsTabs", *FEW).errors == []
    assert [finding["known"] for finding in only_run(tmp_path / "r.json")["findings"]] == [True]


def test_an_entry_excuses_no_other_bug(gate):
    gate("DropsTabs", *FEW, accept=True)
    assert gate("TabsAsSpaces", *FEW).code == 1
    other = gate("DropsTabsAndZ", *FEW, "--text", "z")
    assert (other.code, other.errors) == (1, ["ERROR  encode text='z' expected=[700, 89] result=[700]"])


@pytest.mark.usefixtures("short_documents")
def test_a_known_cause_that_spreads_is_new(gate):
    gate("DropsE", accept=True)
    done = gate("DropsEAndU")
    assert (done.code, "it has spread" in done.out) == (1, True)


def test_a_known_cause_that_spreads_in_the_accepted_corpus_alone_is_new(gate, tmp_path):
    (tmp_path / "mine.txt").write_text("é\nü\nfine\n", "utf-8")
    mine = ("--suite", "none", "--corpus", tmp_path / "mine.txt")
    gate("DropsE", *mine, accept=True)
    same, spread = gate("DropsE", *mine), gate("DropsEAndU", *mine)
    assert (same.code, "WARN" in same.out) == (0, False)
    assert (spread.code, "it has spread: 2 differences in your texts, where 1 were accepted" in spread.out) == (1, True)
    other = gate("DropsE", *mine, "--text", "café", accept=True)
    assert (other.code, "accepted without these texts of yours" in other.out) == (0, True)
    assert [gate("DropsEAndU", *mine, *more).code for more in ((), ("--text", "café"))] == [1, 1]


def test_so_is_one_that_spreads_there_only_under_other_flags(gate, tmp_path):
    mine = ("--suite", "none", "--text", "é<|end|>", "--text", "ü<|end|>")
    gate("DropsEUnparsed", *mine, accept=True)
    assert [gate(fault, *mine).code for fault in ("DropsEUnparsed", "DropsEAndUUnparsed")] == [0, 1]


def test_counts_are_kept_for_the_last_eight_corpora(gate, tmp_path):
    for number in range(10):
        gate("DropsE", "--suite", "none", "--text", f"é{number}", accept=True)
    (entry,) = tomllib.loads((tmp_path / "known.toml").read_text("utf-8"))["difference"]
    assert (len(entry["extent"]), list(entry["extent"])[-1]) == (
        8,
        "corpus-" + only_run(tmp_path / "r.json")["corpus_hash"],
    )


@pytest.mark.usefixtures("short_documents")
def test_one_known_crash_excuses_no_other(gate):
    texts = ("--suite", "none", "--text", "m" * 200, "--text", "7" * 50)
    gate("CrashesOnM", *texts, accept=True)
    assert [gate(fault, *texts).code for fault in ("CrashesOnM", "CrashesOnMAnd7")] == [0, 1]


@pytest.mark.usefixtures("short_documents")
def test_one_known_wrong_value_of_a_key_excuses_no_other_and_a_clean_sibling_can_be_accepted(gate, good, tmp_path):
    def with_pre(name, pre, accept=False):
        file = edited(good("gpt2"), tmp_path / name, {keys.PRE: pre})
        return gate("Right", "--gguf", file, "--suite", "none", "--text", "a 12", accept=accept).code

    with_pre("a.gguf", "qwen2", accept=True)
    assert [with_pre("a.gguf", "qwen2"), with_pre("a.gguf", "starcoder")] == [0, 1]
    assert with_pre("b.gguf", "gpt-2", accept=True) == 1
    assert [with_pre("b.gguf", "gpt-2"), with_pre("b.gguf", "qwen2"), with_pre("a.gguf", "qwen2")] == [0, 1, 0]


def test_a_fixed_difference_fails_until_accepted_but_not_under_git_bisect(gate):
    gate("DropsTabs", *FEW, accept=True)
    elsewhere = ("--suite", "none", "--text", "fine")
    assert gate("DropsTabs", *elsewhere).code == 0
    assert gate("Right", *elsewhere, "--git-bisect").code == 0
    fixed = gate("Right", *elsewhere, accept=True)
    assert (fixed.code, "FIXED  encode text='\\t'" in fixed.out) == (1, True)
    assert gate("Right", *elsewhere).code == 0


def test_a_reason_is_kept_and_accepting_again_changes_nothing(gate, tmp_path):
    gate("DropsTabs", *FEW, accept=True)
    known = tmp_path / "known.toml"
    known.write_text(known.read_text().replace('reason = ""', 'reason = "tabs"\nlink = "https://example.com/1"'))
    before = known.read_text()
    gate("DropsTabs", *FEW, accept=True)
    assert known.read_text() == before
    assert tomllib.loads(before)["difference"][0]["example"]["text"] == "\t"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("version = 2", "Upgrade tokparity"),
        ("version = 1\ndifference = 1", "neither"),
        ("", "tokparity accept"),
        ("[", "not valid TOML"),
        ("version = 1\n[[difference]]", "difference 1: it lacks"),
    ],
)
def test_a_bad_known_file_is_refused(gate, tmp_path, content, message):
    (tmp_path / "known.toml").write_text(content)
    done = gate("Right", *FEW)
    assert (done.code, message in done.err) == (2, True)


def test_an_unfinished_run_cannot_be_accepted(cli, gate, tmp_path):
    assert gate("Right", "--suite", "none").code == 2
    assert cli("accept", tmp_path / "r.json", "--known", tmp_path / "known.toml").code == 2
    assert not (tmp_path / "known.toml").exists()


def test_what_only_a_newer_suite_shows_warns_until_the_next_accept(gate, tmp_path):
    released = (ROOT / "fixtures/formats/known-1.toml").read_text().replace("small", "gpt2")
    (tmp_path / "known.toml").write_text(released)
    done = gate("CutsLongTextsAndDropsTabs")
    assert (done.code, done.errors, "WARN this tokparity is newer than the known differences" in done.out) == (
        0,
        [],
        True,
    )
    assert gate("DropsTabsAndZ", *FEW, "--text", "z").code == 1
    gate("DropsTabs", *FEW, accept=True)
    assert gate("CutsLongTextsAndDropsTabs").code == 1


def test_so_does_a_flag_setting_that_is_newer(gate, tmp_path):
    (tmp_path / "known.toml").write_text("version = 1")
    assert gate("DropsTabsWhenBare", *FEW).code == 0
    gate("Right", *FEW, accept=True)
    assert gate("DropsTabsWhenBare", *FEW).code == 1
