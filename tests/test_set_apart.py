"""`golden --write` with the user's texts, and with a runtime that fails some of them."""

import shlex

import pytest

from support import edited
from tokparity.tasks.golden import read_golden
from tokparity.vocab import keys

pytestmark = pytest.mark.usefixtures("quickly", "faulty")

TEXTS = ["a book", "", "a\tb", " 12\n", "\t\x1b[2J"]
TABS = ("--impl", "python:faulty:DropsTabs")


def inp(texts):
    return "".join(f"{text}\n__ggml_vocab_test__\n" for text in texts)


@pytest.fixture
def write(cli, small, good, tmp_path):
    def run(*flags, content=None, gguf=None, source=tmp_path / "given.inp"):
        (tmp_path / "given.inp").write_bytes((content or inp(TEXTS)).encode())
        model = small / "gpt2"
        return cli("golden", gguf or good("gpt2"), tmp_path / "v.inp", "--write", model, "--texts", source, *flags)

    return run


@pytest.mark.parametrize("content", [inp(TEXTS), "\ufeff" + inp(TEXTS).replace("\n", "\r\n"), inp(TEXTS)[:-1]])
def test_the_texts_come_from_an_inp_however_it_was_saved(write, tmp_path, content):
    assert write(content=content).code == 0
    assert (tmp_path / "v.inp").read_bytes() == inp(TEXTS).encode()


def test_failing_texts_are_printed_and_kept_with_their_cause(write, cli, good, tmp_path):
    done = write(*TABS)
    notes = (tmp_path / "v.apart.txt").read_text()
    assert done.code == 0
    assert notes in done.out
    assert "fails 2 of 5 texts" in notes
    assert "1. [implementation] '\\t' is dropped" in notes
    assert "text='a\\tb'" in notes
    assert "\x1b" not in done.out
    assert read_golden(tmp_path / "v.inp").texts == ["a book", "", " 12\n"]
    assert cli("golden", good("gpt2"), tmp_path / "v.inp", *TABS).code == 0
    assert "2 tests failed out of 2" in cli("golden", good("gpt2"), tmp_path / "v.apart.inp", *TABS).out
    assert cli("golden", good("gpt2"), tmp_path / "v.apart.inp").code == 0


def test_a_pair_recorded_from_itself_gets_back_what_was_set_apart(write, tmp_path):
    write(*TABS)
    done = write("--impl", "builtin", source=tmp_path / "v.inp")
    assert sorted(read_golden(tmp_path / "v.inp").texts) == sorted(TEXTS)
    assert "INFO removed" in done.out
    assert list(tmp_path.glob("v.apart.*")) == []


def test_setting_apart_what_the_file_gets_wrong_is_no_pass(write, good, tmp_path):
    done = write("--impl", "builtin", gguf=edited(good("gpt2"), tmp_path / "bad.gguf", {keys.PRE: "smollm"}))
    assert done.code == 1
    assert "1. [file] " in done.out


@pytest.mark.parametrize(
    ("impl", "said"), [("TakesNoEmptyText", "cannot be given such a text"), ("CrashesOnNul", "crash text='\\x00'")]
)
def test_a_text_without_an_answer_is_set_apart(write, impl, said):
    assert said in write("--impl", f"python:faulty:{impl}", content=inp(["a", "", "\0"])).out


def test_a_text_that_starts_as_a_byte_order_mark_survives(write, tmp_path):
    write(*TABS, content=inp(["a", "\ufeff\t"]))
    assert "\ufeff\t" in read_golden(tmp_path / "v.apart.inp").texts


@pytest.mark.parametrize(
    ("flags", "content", "message"),
    [
        (TABS, inp(["\t"]), "fails every text"),
        (("--impl", "python:faulty:Refuses"), None, "refuses"),
        ((), "one\ntwo\n", "is not an .inp file"),
    ],
)
def test_no_pair_is_written_that_would_prove_nothing(write, tmp_path, flags, content, message):
    done = write(*flags, content=content)
    assert done.code == 2
    assert message in done.err
    assert list(tmp_path.glob("v.*")) == []


def test_texts_are_not_ignored_without_write(cli, good):
    assert "Add --write MODEL" in cli("golden", good("gpt2"), "--texts", "a.inp").err


@pytest.mark.parametrize("file", ["v.inp", "arrows.txt"])
def test_a_failing_run_gives_the_command_that_finds_the_causes(write, cli, small, good, tmp_path, monkeypatch, file):
    write()
    (tmp_path / "arrows.txt").write_text("-\t => 12,197\n")
    monkeypatch.chdir(tmp_path)
    command = cli("golden", good("gpt2"), file, *TABS).err.partition("name the model: tokparity ")[2]
    words = shlex.split(command.replace("$'-\\x09'", "'-\t'"))
    assert "[implementation]" in cli(*(small / "gpt2" if word == "MODEL" else word for word in words)).out
    assert read_golden(tmp_path / "v.inp").texts == TEXTS
