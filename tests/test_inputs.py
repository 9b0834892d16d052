"""Corpora, lists of models and golden files, as people have them."""

import gzip
import json
import lzma
import os
import subprocess
import sys

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import ROOT, only_run
from tokparity import Report, TokparityError
from tokparity.decide.known_file import read_known
from tokparity.inputs import code_points
from tokparity.inputs.files import read_corpus
from tokparity.inputs.generators import Material, suite_sources
from tokparity.inputs.stored.records import Layout, Remarks
from tokparity.sources.models import select_models
from tokparity.tasks.golden import read_golden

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
        "packed under another name.txt": gzip.compress(CLEAN.encode("utf-16")),
        "unpacked.gz": CLEAN.encode(),
        "packed.txt.xz": lzma.compress(CLEAN.encode()),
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
    assert list(read_corpus(tmp_path, Layout("paragraph"))) == ["a\n b", "c"]
    assert list(read_corpus(tmp_path, Layout("file"))) == ["a\r\n b\r\n\r\nc\r\n"]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.txt", b"fine\ncaf\xe9\n", "a.txt, line 2: byte 0xE9 is not UTF-8"),
        ("a.txt", "plain\ntext\n".encode("utf-16-le"), "UTF-16 without a byte order mark"),
        ("a.txt", "plain\n".encode("utf-32"), "UTF-32"),
        ("a.json", b"Hello\nworld\n", "--corpus-format text"),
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


@pytest.mark.parametrize(
    ("name", "bad"), [("a.txt", b"\xff"), ("a.jsonl", b"\xff"), ("a.jsonl", b'"a","b"'), ("a.jsonl", b"1")]
)
def test_far_into_a_file_the_line_is_still_named(tmp_path, name, bad):
    (tmp_path / name).write_bytes(b'"fine"\n\n' * 20_000 + bad + b'\n"more"\n')
    with pytest.raises(TokparityError, match=r"line 40001\b"):
        list(read_corpus(tmp_path / name))


@given(st.lists(st.text(max_size=5) | st.builds(lambda: "x" * 70_000), min_size=1, max_size=6).filter(any), st.data())
def test_any_texts_come_back_from_json_lines_as_they_were(tmp_path_factory, texts, data):
    lines = [data.draw(st.sampled_from([text, {"text": text}, {"text": text, "n": float("nan")}])) for text in texts]
    path = tmp_path_factory.getbasetemp() / "any.jsonl"
    path.write_bytes("\n".join(json.dumps(line, ensure_ascii=data.draw(st.booleans())) for line in lines).encode())
    assert list(read_corpus(path)) == texts


PARTS = [
    b"a",
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"\xfe",
    b"\xd8",
    b"\x1f\x8b",
    b'"',
    b"[",
    b"=",
    b" => ",
    b"1",
    b"[[model]]\n",
    b"id",
]


@pytest.mark.parametrize(
    ("name", "read"),
    {
        "a.txt": lambda path: list(read_corpus(path)),
        **{f"a.{suffix}": lambda path: list(read_corpus(path)) for suffix in ("jsonl", "json", "csv", "parquet")},
        "golden.txt": read_golden,
        "models.toml": lambda path: select_models([], path),
        "known.toml": read_known,
        "report.json": Report.read,
    }.items(),
    ids=lambda value: value if isinstance(value, str) else "",
)
@given(parts=st.lists(st.sampled_from(PARTS) | st.binary(max_size=3), max_size=12))
def test_any_bytes_are_read_or_refused_with_the_files_name(tmp_path_factory, name, read, parts):
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes(b"".join(parts))
    try:
        assert read(path)
    except TokparityError as error:
        assert name in str(error)


SAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "no last newline": lambda text: text.rstrip("\n").encode(),
    "blank lines": lambda text: (text + "\n\n").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}
OTHER_FILES = {
    "my models.TOML": ((ROOT / "vocabs/models.toml").read_text("utf-8"), lambda path: select_models([], path)),
    "my known.TOML": ((ROOT / "fixtures/formats/known-1.toml").read_text("utf-8"), read_known),
    "my golden.TXT": (" é  => 1,2\nb => 3\n", read_golden),
}


@pytest.mark.parametrize("name", OTHER_FILES)
@pytest.mark.parametrize("saved", SAVED)
def test_lists_of_models_known_differences_and_golden_files_give_the_clean_files_content(tmp_path, name, saved):
    text, read = OTHER_FILES[name]
    (tmp_path / "clean").write_bytes(text.encode())
    (tmp_path / name).write_bytes(SAVED[saved](text))
    assert read(tmp_path / name) == read(tmp_path / "clean")


@pytest.mark.parametrize("name", OTHER_FILES)
def test_a_legacy_encoding_in_one_of_those_is_named_with_its_line(tmp_path, name):
    text, read = OTHER_FILES[name]
    (tmp_path / name).write_bytes(b"\n# caf\xe9\n" + text.encode())
    with pytest.raises(TokparityError, match=f"{name}, line 2: byte 0xE9"):
        read(tmp_path / name)


def turns(*contents):
    return [{"role": "user", "content": content} for content in contents]


def save(path, content):
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(content), path)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


EMPTY = [
    ("a.csv", "id,text\n1,\n2,\n", Layout(), "in 'text', which is empty in every record"),
    ("a.csv", "text,body\n,a\n", Layout(), "in 'text'"),
    ("a.csv", "id,text\n", Layout(fields=["text"]), "it has no records"),
    ("a.csv", "id,messages\n1,[]\n", Layout(), "in 'messages'"),
    ("a.tsv", "id\ttext\n1\t\n", Layout(), "in 'text'"),
    ("a.json", ["", ""], Layout(), "only empty ones"),
    ("a.json", [{"text": ""}, {"text": None}, {"text": [""]}], Layout(), "in 'text'"),
    ("a.jsonl", '""\n""\n', Layout(), "only empty ones"),
    ("a.jsonl", {"data": {"text": ""}}, Layout(fields=["data.text"]), "in 'data.text'"),
    ("a.jsonl", {"messages": turns("", None, [{"type": "text", "text": ""}])}, Layout(), "in 'messages'"),
    ("a.jsonl", {"conversations": [{"from": "human", "value": ""}]}, Layout(), "in 'conversations'"),
    ("a.jsonl", turns(""), Layout(), "only empty ones"),
    ("a.parquet", [{"text": ""}, {"text": ""}], Layout(), "in 'text'"),
    ("a.parquet", [{"text": None}], Layout(fields=["text"]), "in 'text'"),
    ("a.txt", "", Layout("file"), "it is empty"),
]


@pytest.mark.parametrize(("name", "content", "layout", "cause"), EMPTY)
def test_a_file_of_empty_texts_is_refused_alone_and_named_in_a_folder(tmp_path, name, content, layout, cause):
    with pytest.raises(TokparityError, match=rf"{name} holds no text.*{cause}.*\. (Pass a file|Name a field)"):
        next(read_corpus(save(tmp_path / name, content), layout))
    with pytest.raises(TokparityError, match=f"{name}: holds no text"):
        next(read_corpus(tmp_path, layout))
    save(tmp_path / "b.txt", "fine")
    remarks = Remarks()
    assert list(read_corpus(tmp_path, layout, remarks)) == ["fine"]
    assert remarks.lines()[0].startswith(f"{tmp_path / name}: holds no text")


def test_empty_texts_among_others_are_kept(tmp_path):
    assert list(read_corpus(save(tmp_path / "a.csv", "id,text\n1,\n2, \n3,\n"))) == ["", " ", ""]


def test_an_empty_text_does_not_hide_the_records_conversation(tmp_path):
    with pytest.raises(TokparityError, match="holds conversations"):
        list(read_corpus(save(tmp_path / "a.jsonl", {"text": "", "messages": turns("a")})))


@pytest.mark.parametrize(("column", "fields"), [("text", []), ("b", ["--field", "a", "--field", "b"])])
def test_an_empty_column_is_no_pass(cli, small, good, tmp_path, column, fields):
    corpus = save(tmp_path / "a.csv", f"a,{column}\nx,\ny,\n")
    check = ("check", small / "gpt2", "--suite", "none", "--checks", "encode")
    for command in (check, ("tokenize", good("gpt2"))):
        done = cli(*command, "--corpus", corpus, *fields)
        assert done.code == 2
        assert f"a.csv holds no text in '{column}', which is empty in every record. Name a field" in done.err
    save(tmp_path / "b.txt", "fine")
    done = cli(*check, "--corpus", tmp_path, *fields)
    assert done.code == 0
    assert f"a.csv: holds no text in '{column}'" in done.out


@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
@pytest.mark.parametrize("lines", [["Hello", "a, b", '"c'], ['"Hi" she said', "b"], ["word", "text", "more"], ["12"]])
def test_plain_lines_are_read_under_a_tables_name_unless_a_field_or_a_format_is_given(tmp_path, name, lines):
    path, remarks = save(tmp_path / name, "\n".join(lines)), Remarks()
    assert list(read_corpus(path, Layout(), remarks)) == lines
    assert "read as plain text" in remarks.lines()[0]
    with pytest.raises(TokparityError):
        list(read_corpus(path, Layout(fields=["body"])))
    if "text" not in lines:
        with pytest.raises(TokparityError):
            list(read_corpus(path, Layout(format=name[2:])))


@pytest.mark.parametrize(
    ("name", "content"), [("a.json", '"a"\n"b"'), ("a.csv", "Text\na\nb"), ("a.csv", "Title\nid,text\n1,a\n2,b")]
)
def test_records_that_start_like_plain_lines_are_still_records(tmp_path, name, content):
    assert list(read_corpus(save(tmp_path / name, content))) == ["a", "b"]


def test_a_broken_corpus_is_no_pass(cli, small, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"fine\n" * 5000 + b"\xff")
    flags = ("--suite", "none", "--checks", "encode", "--report", tmp_path / "r.json")
    assert cli("check", small / "gpt2", "--corpus", tmp_path / "a.txt", *flags).code == 2
    assert only_run(tmp_path / "r.json")["checks"]["encode"]["status"] == "not run"


@pytest.fixture
def pipe_in():
    """Puts bytes on the standard input of this process."""
    kept = os.dup(0)

    def pipe(data):
        reading, writing = os.pipe()
        os.write(writing, data)
        os.dup2(reading, 0)
        os.close(reading)
        os.close(writing)

    yield pipe
    os.dup2(kept, 0)
    os.close(kept)


def test_standard_input_serves_every_model(cli, pipe_in, small, tmp_path):
    pipe_in(b"a\nb\n")
    flags = ("--suite", "none", "--checks", "encode", "--report", tmp_path / "r.json")
    assert cli("check", small / "gpt2", small / "bert", "--corpus", "-", *flags).code == 0
    assert [run["checked"]["texts"] for run in json.loads((tmp_path / "r.json").read_text())["runs"]] == [2, 2]


def sources(suite, seed):
    material = Material(lambda: {"a": 0, "b": 1}, ["<s>"], ["<s>"], [], [], [], str, None, "")
    return {source.name: source for source in suite_sources(suite, seed, material)}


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
    assert done.code == 2
    assert "1 of 2 at zero differences, 1 could not be checked." in done.out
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
    assert done.code == 2
    assert message in done.err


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
    assert right.code == 0
    assert wrong.code == 1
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
    assert done.code == 2
    assert message in done.err


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from tokparity.cli import main; main(['check', '--help']); print(*sys.modules, file=sys.stderr)"
    )
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr.split()
    assert not {"transformers", "tokenizers", "numpy", "rich", "requests", "tokparity.run"} & set(modules)
