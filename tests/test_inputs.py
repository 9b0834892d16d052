"""Corpora, lists of models and golden files, as people have them."""

import gzip
import json
import subprocess
import sys

import pytest

from support import only_run
from tokparity import TokparityError
from tokparity.corpus import code_points
from tokparity.corpus.files import read_corpus
from tokparity.corpus.generators import Material, suite_sources

TEXTS = [" é\t", "a\x0cb\u2028c\rd\0", "  ", "\ufeff🙂"]
CLEAN = "".join(text + "\n" for text in TEXTS)


@pytest.mark.parametrize(
    ("name", "data"),
    {
        "clean.txt": CLEAN.encode(),
        "crlf.txt": CLEAN.replace("\n", "\r\n").encode(),
        "bom.txt": CLEAN.encode("utf-8-sig"),
        "utf16.txt": CLEAN.encode("utf-16"),
        "utf16be.txt": ("\ufeff" + CLEAN).encode("utf-16-be"),
        "no last newline": CLEAN[:-1].encode(),
        "blank lines.TXT": CLEAN.replace("\n", "\n\n").encode(),
        "packed.txt.gz": gzip.compress(CLEAN.encode()),
        "strings.jsonl": "\n\n".join(map(json.dumps, TEXTS)).encode(),
        "objects.JSONL.GZ": gzip.compress(
            "\r\n".join(json.dumps({"text": t}, ensure_ascii=False) for t in TEXTS).encode()
        ),
    }.items(),
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_corpus_gives_the_clean_files_texts(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert list(read_corpus(tmp_path / name)) == list(read_corpus(tmp_path)) == TEXTS


def test_paragraphs_and_whole_files(tmp_path):
    (tmp_path / "a.py").write_bytes(b"a\r\n b\r\n\r\nc\r\n")
    assert list(read_corpus(tmp_path, "paragraph")) == ["a\n b", "c"]
    assert list(read_corpus(tmp_path, "file")) == ["a\r\n b\r\n\r\nc\r\n"]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.txt", b"fine\ncaf\xe9\n", "a.txt, line 2: byte 0xE9 is not UTF-8"),
        ("a.txt", "plain\ntext\n".encode("utf-16-le"), "looks like UTF-16"),
        ("a.jsonl", b'"fine"\n{"text": \n', "a.jsonl, line 2 is not JSON"),
        ("a.jsonl", b'{"body": "a"}', "a.jsonl, line 1 has no text"),
        ("a.jsonl", b'"\\ud800"', "line 1 is not valid Unicode: it holds the lone surrogate U[+]D800"),
        ("a.gz", gzip.compress(b"a\n" * 99)[:-9], "cannot read"),
        ("a.txt", b"\n\n", "holds no text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_ambiguous_corpus_names_the_file_the_line_and_the_cause(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(TokparityError, match=message):
        list(read_corpus(tmp_path / name))


def test_a_broken_corpus_is_no_pass(cli, small, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"fine\n" * 5000 + b"\xff")
    done = cli(
        "check", small / "gpt2", "--corpus", tmp_path / "a.txt", "--suite", "none", "--report", tmp_path / "r.json"
    )
    assert (done.code, only_run(tmp_path / "r.json")["checks"]["encode"]["status"]) == (2, "not run")


def test_standard_input_serves_every_model(small, tmp_path):
    arguments = [small / "gpt2", small / "bert", "--suite", "none", "--corpus", "-", "--report", tmp_path / "r.json"]
    subprocess.run([sys.executable, "-m", "tokparity", "check", *arguments], input=b"a\nb\n", check=True)
    assert [run["checked"]["texts"] for run in json.loads((tmp_path / "r.json").read_text())["runs"]] == [2, 2]


def sources(suite, seed):
    return {source.name: source for source in suite_sources(suite, seed, Material(lambda: ["a", "b"], ["<s>"], []))}


def test_a_seed_changes_only_the_sources_that_say_so():
    for name, source in sources("quick", 0).items():
        texts = list(source.texts())
        assert texts == list(sources("quick", 0)[name].texts())
        assert (texts == list(sources("quick", 1)[name].texts())) == (source.fixed or not texts), name


def test_the_full_suite_holds_every_scalar_value():
    assert len(set("".join(sources("full", 0)["code points"].texts()))) == code_points.SCALAR_COUNT == 1_112_064


def test_in_a_list_one_failure_does_not_stop_the_others(cli, small, tmp_path):
    (tmp_path / "empty").mkdir()
    tables = [
        'id = "empty"',
        f'name = "mine"\nid = "{small / "bert"}"',
        'id = "empty"\nname = "later"\noptional = true',
    ]
    (tmp_path / "m.toml").write_text("".join(f"[[model]]\n{table}\n" for table in tables), "utf-8-sig", newline="\r\n")
    done = cli("check", "--models", tmp_path / "m.toml", "--checks", "metadata", "--vocab-dir", tmp_path)
    assert (done.code, "1 of 2 at zero differences, 1 could not be checked." in done.out) == (2, True)
    assert (tmp_path / "ggml-vocab-mine.gguf").exists()
    assert cli("check", "mine", "--models", tmp_path / "m.toml", "--checks", "metadata").code == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "[[model]]"),
        ("[[model]]\nname = 'a'", "model 1 has no id"),
        ("[[model]]\nid = 'a/b'\nrevison = 'c'", "revison"),
        ("[[model]]\nid = 'a/b'\nname = '../c'", "part of a file name"),
        ("[[model]]\nid = 'a/b'\n[[model]]\nid = 'c/b'", "two models named 'b'"),
    ],
)
def test_a_bad_list_of_models(cli, tmp_path, content, message):
    (tmp_path / "m.toml").write_text(content)
    done = cli("check", "--models", tmp_path / "m.toml")
    assert (done.code, message in done.err) == (2, True)


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["--checks", "encod"],
        ["--checks", ""],
        ["--suite", "fast"],
        ["--report", "r.txt"],
        ["-j", "0"],
        ["--corpus", "/no/such"],
        ["--wrong"],
    ],
)
def test_bad_usage_exits_2(cli, small, arguments):
    model = [small / "gpt2"] * bool(arguments)
    assert cli("check", *model, *arguments).code == 2
    assert cli("check", *model, *arguments, "--git-bisect").code == 128


def test_golden_files_are_written_and_then_catch_a_fault(cli, small, good, tmp_path):
    copy = tmp_path / "v.gguf"
    copy.write_bytes(good("gpt2").read_bytes())
    assert cli("golden", copy, "--write", small / "gpt2").code == 0
    assert (tmp_path / "v.gguf.inp").read_bytes().startswith(b"a\n__ggml_vocab_test__\n\n__ggml_vocab_test__\n")
    assert (tmp_path / "v.gguf.out").read_bytes().startswith(b" 64\n\n")
    right, wrong = cli("golden", copy), cli("golden", good("llama"), tmp_path / "v.gguf.out")
    assert (right.code, wrong.code) == (0, 1)
    assert right.out.splitlines()[-1].startswith("test_gpt_tokenizer : 0 tests failed out of 2")
    assert wrong.out.splitlines()[-1].startswith(f"test_gpt_tokenizer : {len(wrong.errors)} tests failed")


@pytest.mark.parametrize(
    "files",
    [
        {"t.txt": "\ufeffa => 64\r\n\r\n= => 28,\r\n"},
        {"t.inp": "a\r\n__ggml_vocab_test__\r\n=\r\n__ggml_vocab_test__", "t.out": " 64\r\n 28"},
    ],
)
def test_golden_files_as_windows_saves_them(cli, good, tmp_path, files):
    for name, content in files.items():
        (tmp_path / name).write_bytes(content.encode())
    assert cli("golden", good("gpt2"), tmp_path / name).out.endswith(": 0 tests failed out of 2 tests.\n")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "No test file found."),
        ({"t.txt": "\n"}, "No test file found."),
        ({"t.txt": "a => 64\nb -> 65\n"}, "line 2 is not a test"),
        ({"t.inp": "a\n__ggml_vocab_test__\nb\n__ggml_vocab_test__\n", "t.out": " 64\n"}, "has 2 texts, but"),
    ],
)
def test_zero_tests_or_a_broken_golden_file_is_no_pass(cli, good, tmp_path, files, message):
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    done = cli("golden", good("gpt2"), tmp_path / next(iter(files), "t.txt"))
    assert (done.code, message in done.err) == (2, True)


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from tokparity.cli import main; main(['check', '--help']); print(*sys.modules, file=sys.stderr)"
    )
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr.split()
    assert not {"transformers", "tokenizers", "numpy", "rich", "requests", "tokparity.run"} & set(modules)
