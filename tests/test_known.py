"""Known differences: what an entry excuses, and what it must not."""

import tomllib
from dataclasses import replace

import pytest

from support import ROOT, edited, only_run
from tokparity import Report
from tokparity.decide.known_file import read_known, write_known
from tokparity.tasks.accept import accepted
from tokparity.vocab import keys

pytestmark = pytest.mark.usefixtures("quickly")

FORMATS = ROOT / "fixtures/formats"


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


def test_known_differences_pass_on_any_seed_and_corpus(gate, tmp_path, cut_suite):
    cut_suite(20, {"derived texts": 0})
    assert gate("DropsTabs", accept=True).code == 1
    assert gate("DropsTabs", "--seed", 7).code == 0
    done = gate("DropsTabs", *FEW)
    assert done.code == 0
    assert done.errors == []
    assert [finding["known"] for finding in only_run(tmp_path / "r.json")["findings"]] == [True]


def test_an_entry_excuses_no_other_bug(gate):
    gate("DropsTabs", *FEW, accept=True)
    assert gate("TabsAsSpaces", *FEW).code == 1
    other = gate("DropsTabsAndZ", *FEW, "--text", "z")
    assert other.code == 1
    assert other.errors == ["ERROR  encode text='z' expected=[700, 89] result=[700]"]


@pytest.mark.parametrize("other", ["DropsEAndN", "EAsQuestionMark"])
def test_an_entry_excuses_the_answers_that_it_predicts_and_no_others(gate, other):
    gate("DropsEAndU", "--suite", "none", "--text", "é", accept=True)
    elsewhere = ("--suite", "none", "--text", "über", "--text", "café", "--text", "año")
    same = gate("DropsEAndU", *elsewhere)
    assert same.code == 0
    assert "WARN" not in same.out
    assert gate(other, *elsewhere).code == 1


def test_a_cause_that_is_partly_fixed_is_told(gate):
    gate("DropsEAndU", *FEW, accept=True)
    done = gate("DropsE", *FEW, "--text", "über")
    assert done.code == 0
    assert "it may be partly fixed" in done.out


def test_a_second_bug_that_only_the_users_corpus_shows_is_new(gate, tmp_path):
    (tmp_path / "mine.txt").write_text("é\néꭕ\nfine\n", "utf-8")
    mine = ("--suite", "none", "--corpus", tmp_path / "mine.txt")
    gate("DropsE", *FEW, accept=True)
    assert [gate(fault, *mine).code for fault in ("DropsE", "DropsEAndARareLetter")] == [0, 1]


def test_what_is_not_explained_is_pinned_and_a_resemblance_in_a_users_text_fails(gate):
    texts = ("--suite", "none", "--text", "quiz", "--text", "aqua")
    gate("ScramblesQ", *texts, accept=True)
    pinned, alike = gate("ScramblesQ", *texts), gate("ScramblesQ", *texts, "--text", "quite")
    assert pinned.code == 0
    assert "WARN" not in pinned.out
    assert alike.code == 1
    assert gate("ScramblesQOtherwise", *texts).code == 1
    other = gate("ScramblesQAndJ", *texts, "--text", "jam")
    assert other.code == 1
    assert [line.split()[2] for line in other.errors] == ["text='jam'"]
    gate("ScramblesQAndJ", *texts, "--text", "jam", accept=True)
    assert gate("ScramblesQAndJ", *texts, "--text", "jam").code == 0


@pytest.fixture
def first_version(tmp_path):
    """What the first release wrote for `DropsE` on the suite, and on the texts é, ü and fine."""
    (tmp_path / "mine.txt").write_text("é\nü\nfine\n", "utf-8")
    (tmp_path / "known.toml").write_bytes((FORMATS / "known-1-counted.toml").read_bytes())
    return "--suite", "none", "--corpus", tmp_path / "mine.txt"


@pytest.mark.usefixtures("first_version")
def test_the_counts_of_version_1_guard_against_a_cause_that_spreads(gate, cut_suite):
    cut_suite(None, {"derived texts": 0}, keep=lambda text: "é" in text or "ü" in text)
    same, spread = gate("DropsE"), gate("DropsEAndU")
    assert same.code == 0
    assert "FIXED" not in same.out
    assert spread.code == 1
    assert "it has spread" in spread.out


def test_so_do_its_counts_in_a_corpus(gate, first_version):
    same, spread = gate("DropsE", *first_version), gate("DropsEAndU", *first_version)
    assert same.code == 0
    assert "WARN" not in same.out
    assert spread.code == 1
    assert "it has spread: 2 differences in your texts, where 1 were accepted" in spread.out
    other = gate("DropsE", *first_version, "--text", "café")
    assert other.code == 0
    assert "accepted without these texts of yours" in other.out
    assert [gate(fault, *first_version).code for fault in ("EAsQuestionMark", "Right")] == [1, 1]


def test_accepting_turns_version_1_into_2_and_keeps_what_people_wrote(gate, first_version, tmp_path):
    gate("DropsE", *first_version, accept=True)
    data = tomllib.loads((tmp_path / "known.toml").read_text("utf-8"))
    (entry,), (run,) = data["difference"], data["run"]
    assert data["version"] == 2
    assert run["checks"] == ["encode"]
    assert run["suite_revision"] == 5
    assert entry["reason"] == "an old port"
    assert entry["link"] == "https://example.com/7"
    assert entry["ticket"] == 12
    assert '"only=00E9"' in entry["signature"]["deviation"]
    assert gate("DropsE", *first_version, "--text", "café").out.count("WARN") == 0


def test_a_report_of_the_first_release_can_be_accepted(cli, gate, tmp_path):
    (tmp_path / "old.json").write_text((FORMATS / "report-1.json").read_text().replace("small", "gpt2"))
    assert cli("accept", tmp_path / "old.json", "--known", tmp_path / "known.toml").code == 0
    assert [gate(fault, *FEW, "--text", "z").code for fault in ("DropsTabs", "DropsTabsAndZ")] == [0, 1]


def test_a_bug_under_other_flags_that_spreads_is_new(gate, tmp_path):
    mine = ("--suite", "none", "--text", "é<|end|>", "--text", "ü<|end|>")
    gate("DropsEUnparsed", *mine, accept=True)
    assert [gate(fault, *mine).code for fault in ("DropsEUnparsed", "DropsEAndUUnparsed")] == [0, 1]


def test_counts_are_kept_for_the_last_eight_corpora(gate, tmp_path):
    gate("ScramblesQ", "--suite", "none", "--text", "q0", accept=True)
    report, path = Report.read(tmp_path / "r.json"), tmp_path / "known.toml"
    for number in range(9):
        later = replace(report, runs=[replace(report.runs[0], corpus_hash=str(number))])
        write_known(path, accepted(read_known(path), later, path))
    (entry,) = tomllib.loads(path.read_text("utf-8"))["difference"]
    assert list(entry["extent"]) == [f"corpus-{number}" for number in range(1, 9)]


def test_one_known_crash_excuses_no_other(gate):
    texts = ("--suite", "none", "--text", "m" * 200, "--text", "7" * 50)
    gate("CrashesOnM", *texts, accept=True)
    assert [gate(fault, *texts).code for fault in ("CrashesOnM", "CrashesOnMAnd7")] == [0, 1]


def test_one_known_wrong_value_of_a_key_excuses_no_other_and_a_clean_sibling_can_be_accepted(gate, good, tmp_path):
    def with_pre(name, pre, accept=False):
        file = edited(good("gpt2"), tmp_path / name, {keys.PRE: pre})
        return gate("Right", "--gguf", file, "--suite", "none", "--text", "a 12", accept=accept).code

    with_pre("a.gguf", "qwen2", accept=True)
    assert with_pre("a.gguf", "qwen2") == 0
    assert with_pre("a.gguf", "starcoder") == 1
    assert with_pre("b.gguf", "gpt-2", accept=True) == 1
    assert with_pre("b.gguf", "gpt-2") == 0
    assert with_pre("b.gguf", "qwen2") == 1
    assert with_pre("a.gguf", "qwen2") == 0


def test_a_fixed_difference_fails_until_accepted_but_not_under_git_bisect(gate):
    gate("DropsTabs", *FEW, accept=True)
    elsewhere = ("--suite", "none", "--text", "fine")
    assert gate("DropsTabs", *elsewhere).code == 0
    assert gate("Right", *elsewhere, "--git-bisect").code == 0
    fixed = gate("Right", *elsewhere, accept=True)
    assert fixed.code == 1
    assert "FIXED  encode text='\\t'" in fixed.out
    assert gate("Right", *elsewhere).code == 0


def test_a_reason_and_a_comment_are_kept_and_accepting_again_changes_nothing(gate, tmp_path):
    gate("DropsTabs", *FEW, accept=True)
    known = tmp_path / "known.toml"
    known.write_text(
        known.read_text().replace('reason = ""', '# Ask upstream.\nreason = "tabs"\nlink = "https://example.com/1"')
    )
    before = known.read_text()
    gate("DropsTabs", *FEW, accept=True)
    assert known.read_text() == before
    assert tomllib.loads(before)["difference"][0]["example"]["text"] == "\t"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("version = 3", "Upgrade tokparity"),
        ("version = 1\ndifference = 1", "neither"),
        ("", "tokparity accept"),
        ("[", "not valid TOML"),
        ("version = 1\n[[difference]]", "difference 1: it lacks"),
    ],
)
def test_a_bad_known_file_is_refused(gate, tmp_path, content, message):
    (tmp_path / "known.toml").write_text(content)
    done = gate("Right", *FEW)
    assert done.code == 2
    assert message in done.err


def test_an_unfinished_run_cannot_be_accepted(cli, gate, tmp_path):
    assert gate("Right", "--suite", "none").code == 2
    assert cli("accept", tmp_path / "r.json", "--known", tmp_path / "known.toml").code == 2
    assert not (tmp_path / "known.toml").exists()


@pytest.mark.usefixtures("short_documents")
def test_what_only_a_newer_suite_shows_fails_until_the_next_accept(gate, tmp_path, cut_suite):
    cut_suite(0, {"edge cases": 60, "documents": 3})
    released = (FORMATS / "known-1.toml").read_text().replace("small", "gpt2")
    (tmp_path / "known.toml").write_text(released)
    done = gate("CutsVariedTextsAndDropsTabs")
    assert done.code == 1
    assert "tokparity accept" in done.out
    gate("CutsVariedTextsAndDropsTabs", accept=True)
    assert gate("CutsVariedTextsAndDropsTabs").code == 0


def test_an_empty_baseline_of_version_1_excuses_nothing(gate, tmp_path):
    (tmp_path / "known.toml").write_text("version = 1")
    assert gate("DropsTabsWhenBare", *FEW).code == 1
