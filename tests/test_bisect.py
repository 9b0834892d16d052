import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cases
from support import ROOT
from tokparity.tasks.bisect.search import first_new

QUICKLY = ("--suite", "none", "--checks", "encode", "--text", "a\tlazy quiz", "--text", "the café")
BUILD = "test ! -e broken && cp source.py built.py"
CONVERTER = """import os, sys
sys.path.insert(0, {tests!r})
from support import edited
edited({good!r}, os.environ["TOKPARITY_GGUF"], {values!r})
assert os.path.exists(os.environ["TOKPARITY_MODEL"] + "/tokenizer.json")
"""


@given(st.integers(1, 60), st.sets(st.integers(1, 59)))
def test_the_search_names_the_step_or_exactly_the_untestable_range(change, broken):
    old, new = first_new(0, 60, lambda step: None if step in broken else step < change)
    assert old < change <= new
    assert set(range(old + 1, new)) <= broken
    assert not {old, new} & broken


def git(repo, *arguments):
    identity = ("-c", "user.name=tokparity", "-c", "user.email=tests@example.invalid", "-c", "commit.gpgsign=false")
    return subprocess.check_output(["git", "-C", repo, *identity, *arguments], text=True).strip()


def history(repo, count, files):
    """`files(n)` gives the files of commit n; None is a file that is absent."""
    repo.mkdir()
    git(repo, "init", "-q")
    for number in range(count):
        for name, content in {"number": str(number), **files(number)}.items():
            (repo / name).unlink(missing_ok=True) if content is None else (repo / name).write_text(content)
        git(repo, "add", "-A")
        git(repo, "commit", "-qm", f"Step {number}")
    return git(repo, "rev-list", "--reverse", "HEAD").split()


def runtime(dropped, broken=()):
    def files(number):
        source = (
            f"import sys\nsys.path.insert(0, {str(ROOT / 'tests')!r})\nimport faulty\n"
            f"Made = faulty.spoiling(lambda text: text.translate(dict.fromkeys(map(ord, {dropped(number)!r}))))\n"
        )
        return {"source.py": source, "broken": "" if number in broken else None, ".gitignore": "built.py\n"}

    return files


@pytest.fixture
def bisect(cli, small, tmp_path, in_process, short_search):
    def run(commits, *more, how=("--build", BUILD, "--impl", "python:built:Made")):
        ends = ("--repo", tmp_path / "repo", "--good", commits[0], "--bad", commits[-1])
        done = cli("bisect", small / "gpt2", *ends, *how, *QUICKLY, "--report", tmp_path / "r.json", *more)
        changes = json.loads((tmp_path / "r.json").read_text())["changes"] if done.code == 0 else []
        return done, [(commits.index(c["last_old"]), commits.index(c["first_new"])) for c in changes]

    return run


def git_bisect_run(repo, commits, script):
    git(repo, "bisect", "start", commits[-1], commits[0])
    git(repo, "bisect", "run", "sh", "-c", script)
    return commits.index(git(repo, "rev-parse", "refs/bisect/bad"))


@pytest.mark.sweep
def test_a_regression_among_a_standing_difference_and_broken_commits(bisect, cli, small, tmp_path, monkeypatch):
    repo = tmp_path / "repo"
    commits = history(repo, 50, runtime(lambda n: "\t" + "z" * (n >= 31), broken={12, 23, 24, 25, 37}))
    (repo / "number").write_text("unsaved")
    untouched = sorted((path, path.stat().st_mtime_ns) for path in repo.rglob("*"))
    done, changes = bisect(commits)
    assert changes == [(30, 31)]
    assert "encode text='z'" in done.out
    assert "\\t" not in done.out.split("```")[1]
    assert sorted((path, path.stat().st_mtime_ns) for path in repo.rglob("*")) == untouched

    git(repo, "checkout", "-qf", commits[0])
    subprocess.run(BUILD, shell=True, cwd=repo, check=True)
    monkeypatch.chdir(repo)
    check = ("check", str(small / "gpt2"), "--impl", "python:built:Made", *QUICKLY)
    cli(*check, "--report", tmp_path / "old.json")
    cli("accept", tmp_path / "old.json", "--known", tmp_path / "known.toml")
    command = " ".join(
        f"'{word}'" for word in (sys.executable, "-m", "tokparity", *check, "--known", tmp_path / "known.toml")
    )
    assert git_bisect_run(repo, commits, f"rm -f built.py; {BUILD}; {command} --git-bisect") == 31


@pytest.mark.sweep
def test_a_regression_in_a_converter(bisect, small, good, tmp_path):
    def files(number):
        values = {"tokenizer.ggml.add_space_prefix": number >= 17}
        script = CONVERTER.format(tests=str(ROOT / "tests"), good=str(good("gpt2")), values=values)
        return {"convert.py": "raise SystemExit(1)" if number in (24, 25) else script}

    commits = history(tmp_path / "repo", 50, files)
    assert bisect(commits, how=("--convert", f"{sys.executable} convert.py"))[1] == [(16, 17)]
    env = f"export TOKPARITY_MODEL={small / 'gpt2'} TOKPARITY_GGUF={tmp_path / 'v.gguf'}"
    check = f"{sys.executable} -m tokparity check $TOKPARITY_MODEL --gguf $TOKPARITY_GGUF"
    check += " --suite none --text a --git-bisect"
    assert git_bisect_run(tmp_path / "repo", commits, f"{env}; {sys.executable} convert.py || exit 125; {check}") == 17


def test_a_fix_and_a_regression_are_each_found_and_skips_give_a_range(bisect, tmp_path):
    commits = history(tmp_path / "repo", 12, runtime(lambda n: "é" * (n < 3) + "q" * (n >= 8), broken={7, 8}))
    done, changes = bisect(commits)
    assert changes == [(2, 3), (6, 9)]
    assert headings(done.out) == ["Fixed", "Regressed"]
    assert f"could not be tested: `{commits[7]}`, `{commits[8]}`" in done.out


def headings(markdown):
    return [line.split()[1] for line in markdown.splitlines() if line.startswith("###")]


def test_equal_ends_and_bad_ends_are_clear_messages(bisect, tmp_path):
    commits = history(tmp_path / "repo", 4, runtime(lambda n: "\t", broken={3}))
    assert "nothing to bisect" in bisect(commits[:3])[0].err
    assert "cannot be tested, and both ends must be" in bisect(commits)[0].err
    assert "is not an ancestor" in bisect(commits[::-1])[0].err
    assert "has no commit 'nope'" in bisect(["nope", "HEAD"])[0].err


@pytest.mark.sweep
def test_an_interrupted_bisect_resumes(bisect, tmp_path):
    commits = history(tmp_path / "repo", 17, runtime(lambda n: "z" * (n >= 11)))
    log, once = tmp_path / "built", tmp_path / "once"
    interrupt = f"if [ $(cat number) = 10 ] && mkdir {once}; then kill -TERM $PPID; sleep 30; fi"
    how = ("--build", f"{interrupt}; cat number >> {log}; echo >> {log}; {BUILD}", "--impl", "python:built:Made")
    assert bisect(commits, how=how)[0].code == 143
    log.unlink()
    assert bisect(commits, how=how)[1] == [(10, 11)]
    assert log.read_text().split() == ["10", "11"]


@pytest.mark.usefixtures("few_texts")
@pytest.mark.sweep
def test_a_chat_a_stop_and_a_stream_are_each_followed_to_their_commit(cli, tmp_path):
    def files(number):
        faults = ("ends_generation = StopsOnlyAtEos", "stream_text = LosesQ", "encode_chats = DropsTheLastIdOfWhy")
        lines = ["import sys", f"sys.path.insert(0, {str(ROOT / 'tests')!r})", "from generating import *"]
        lines += ["class Port(Builtin):", " pass", *(f" {one}.{one.split()[0]}" for one in faults[:number])]
        return {"port.py": "\n".join(lines)}

    model, _ = cases.assistant(tmp_path)
    history(tmp_path / "repo", 4, files)
    flags = ("--impl", "python:port:Port", "--checks", "chat,stop,stream", "--report", tmp_path / "r.json")
    assert cli("bisect", model, "--repo", tmp_path / "repo", "--old", "HEAD~3", "--new", "HEAD", *flags).code == 0
    changes = json.loads((tmp_path / "r.json").read_text())["changes"]
    assert [[d["check"] for d in change["new"]] for change in changes] == [["stop"], ["stream"], ["chat"]]
