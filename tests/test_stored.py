"""Users' data in the formats in which they store it."""

import csv
import gzip
import io
import json
import random
import subprocess
import sys
import tarfile
import tracemalloc
import zipfile

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tokparity
from tokparity import TokparityError
from tokparity.inputs.files import read_corpus
from tokparity.inputs.stored import json_records
from tokparity.inputs.stored.records import Layout, Remarks

TEXTS = ["007", "NA", " padded ", 'a "quote", a; b\tc', "two\r\nlines\n", "null", "é 中 🙂", "1.50", "text", "=1+1"]
RECORDS = [{"id": number, "text": text} for number, text in enumerate(TEXTS)]


def table(rows, separator=",", ending="\r\n", header=("id", "text"), top=""):
    saved = io.StringIO()
    csv.writer(saved, delimiter=separator, lineterminator="\r\n").writerows([header])
    lines = [saved.getvalue()[:-2]]
    for row in rows:
        saved = io.StringIO()
        csv.writer(saved, delimiter=separator).writerow(row)
        lines.append(saved.getvalue()[:-2])
    return top + ending.join(lines) + ending


def parquet(records):
    saved = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), saved, row_group_size=3)
    return saved.getvalue()


def lines_of(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def read(path, content=None, **layout):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    remarks = Remarks()
    return list(read_corpus(path, Layout(**layout), remarks)), remarks.lines()


ROWS = list(enumerate(TEXTS))
SAVED = {
    "strings.json": json.dumps(TEXTS),
    "records.JSON": json.dumps(RECORDS, indent=2, ensure_ascii=False).encode("utf-16"),
    "nan.json": json.dumps([{**record, "score": float("nan")} for record in RECORDS]),
    "lines.json": lines_of(RECORDS),
    "packed.json.gz": gzip.compress(json.dumps(RECORDS).encode()),
    "capital.jsonl": lines_of({"Text": text} for text in TEXTS),
    "lines without an extension": lines_of(RECORDS),
    "an array without one": json.dumps(TEXTS, indent=1),
    "clean.csv": table(ROWS),
    "semicolons.csv": table(ROWS, ";").encode("utf-8-sig"),
    "old mac.csv": table(ROWS, ending="\r"),
    "empty rows.csv": table([row for one in ROWS for row in (one, ("", ""), ())], ending="\n"),
    "title.csv": table(ROWS, top="Exported texts,\r\n,\r\n"),
    "the title is the word.csv": table(ROWS, ";", top="Text;\n"),
    "hint.csv": table(ROWS, ";", top="sep=;\r\n"),
    "Capital.CSV": table(ROWS, header=("ID", " Text")),
    "an index.csv": table(ROWS, header=("", "text")),
    "empty columns.csv": table([(*row, "", "") for row in ROWS], header=("id", "text", "", "")),
    "one column.csv": table([(text,) for text in TEXTS], header=("text",)),
    "one column with bare commas.csv": table([(text,) for text in TEXTS], ";", header=("text",)),
    "clean.tsv": table(ROWS, "\t"),
    "unicode text.tsv": table(ROWS, "\t").encode("utf-16"),
    "clean.parquet": parquet(RECORDS),
    "parquet without an extension": parquet(RECORDS),
}


@pytest.mark.parametrize("name", SAVED)
def test_each_format_gives_the_same_texts(tmp_path, name):
    assert read(tmp_path / name, SAVED[name])[0] == TEXTS


def test_the_same_texts_in_each_format_give_the_same_ids(cli, good, tmp_path):
    expected = "".join(f"{tokparity.load_tokenizer(good('gpt2')).encode(text)}\n" for text in TEXTS)
    for name in ("strings.json", "semicolons.csv", "clean.parquet"):
        read(tmp_path / name, SAVED[name])
        assert cli("tokenize", good("gpt2"), "--corpus", tmp_path / name, "--format", "ids").out == expected


def test_json_lines_on_standard_input_are_records(good):
    command = [sys.executable, "-m", "tokparity", "tokenize", good("gpt2"), "--corpus", "-", "--format", "ids"]
    done = subprocess.run(command, input='{"text": "a"}\n', capture_output=True, text=True, check=True)
    assert json.loads(done.stdout) == tokparity.load_tokenizer(good("gpt2")).encode("a")
    assert "standard input: read as jsonl" in done.stderr


def test_quotes_that_no_spreadsheet_wrote_are_text_in_a_tsv(tmp_path):
    assert read(tmp_path / "a.tsv", 'id\ttext\n1\t"Hi," she said\n2\t"open\n')[0] == ['"Hi," she said', '"open']


@given(
    st.lists(st.text(), min_size=1, max_size=5).filter(lambda texts: "".join(texts).strip()),
    st.integers(1, 9),
    st.sampled_from([None, 1]),
    st.booleans(),
)
def test_an_array_is_read_whole_wherever_its_blocks_end(tmp_path_factory, texts, block, indent, plain):
    records = [{"n": [-1.5e10, None, True], "text": text} for text in texts]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_records, "BLOCK_CHARACTERS", block)
        content = json.dumps(records, indent=indent, ensure_ascii=plain)
        assert read(tmp_path_factory.getbasetemp() / "any.json", content)[0] == texts


@pytest.mark.parametrize("name", ["a.json", "a.csv"])
def test_a_large_file_is_streamed(tmp_path, name):
    texts = [f"{number} {'word ' * 200}" for number in range(8000)]
    (tmp_path / name).write_text(json.dumps(texts) if name == "a.json" else "\n".join(["text", *texts]))
    tracemalloc.start()
    count = sum(1 for _ in read_corpus(tmp_path / name))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 8000
    assert peak < 2_000_000


PAIRS = [{"prompt": "p", "answer": {"text": "a"}, "more": ["m", "n"], "n": 1}]


@pytest.mark.parametrize(
    ("name", "content"), [("a.jsonl", lines_of(PAIRS)), ("a.parquet", parquet(PAIRS))], ids=["", ""]
)
def test_fields_repeat_lead_inside_and_are_listed(tmp_path, name, content):
    assert read(tmp_path / name, content, fields=["Prompt", "answer.text", "more"]) == (["p", "a", "m", "n"], [])
    assert "not checked: 'answer', 'more'" in read(tmp_path / name, fields=["prompt"])[1][0]
    with pytest.raises(
        TokparityError, match=r"has no text under a usual name. Its fields are 'prompt', 'answer.*'more', 'n'.* --field"
    ):
        read(tmp_path / name)
    with pytest.raises(TokparityError, match=r"no record of .* has a text in 'promt'"):
        read(tmp_path / name, fields=["prompt", "promt"])


def test_what_is_not_read_is_said(tmp_path):
    texts, remarks = read(tmp_path / "a.jsonl", lines_of([{"text": "a", "text_pair": "b", "label": 1}, {"text": None}]))
    assert texts == ["a"]
    assert len(remarks) == 2
    assert "not checked: 'text_pair'." in remarks[0]
    assert remarks[1] == "1 record had nothing in the field that is read"
    assert "it looks like jsonl" in read(tmp_path / "a.txt", lines_of(RECORDS))[1][0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "Survey;\nid;question, long;answer\n1;q;a\n", "fields are 'id', 'question, long', 'answer'"),
        ("a.csv", "id,sentence\n1,a\n2,text\n3,b\n", "fields are 'id', 'sentence'"),
        ("a.csv", "id,text\n1,a\n2,b,c\n", "line 3 has 3 cells, and the header has 2"),
        ("a.csv", 'id,text\n1,a\n2,"open\n3,b\n', "line 3 is not a row of a table"),
        ("a.csv", "id,text\n1,café\n".encode("cp1252"), "line 2: byte 0xE9 is not UTF-8"),
        ("a.json", '[\n"a",\n"b"\n"c"]', "line 4 is not JSON"),
        ("a.json", '["a",\n{"text": "b', "line 2 is not JSON"),
        ("a.json", '["a", "\\ud800"]', "lone surrogate U[+]D800"),
        ("a.json", '{"data": [{"text": "a"}]}', "fields are 'data.text'"),
        ("a.json", '[{"text": 7}]', "'text' is no string"),
        ("a.parquet", parquet(RECORDS)[:-20], "cannot read .* as Parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_ambiguous_file_is_refused_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(TokparityError, match=message):
        read(tmp_path / name, content)


def binaries(folder):
    (folder / "a.txt").write_text("fine\n")
    with tarfile.open(folder / "b.tar.gz", "w:gz") as archive:
        archive.add(folder / "a.txt", "a.txt")
    with zipfile.ZipFile(folder / "c.csv", "w") as archive:
        archive.writestr("a.txt", "fine")
    (folder / "d.bin").write_bytes(random.Random(0).randbytes(5000))
    return {"b.tar.gz": "a tar archive", "c.csv": "a zip archive", "d.bin": "a binary file"}


def test_an_archive_or_a_binary_file_is_refused_alone_and_passed_over_in_a_folder(tmp_path):
    kinds = binaries(tmp_path)
    for name, kind in kinds.items():
        with pytest.raises(TokparityError, match=f"{name} is {kind}"):
            read(tmp_path / name)
    texts, remarks = read(tmp_path)
    assert texts == ["fine"]
    assert len(remarks) == 3
    assert all(
        f"{name}: passed over as {kind}" in line for (name, kind), line in zip(kinds.items(), remarks, strict=True)
    )


def test_a_file_with_no_field_of_text_is_text_in_a_folder_or_with_a_unit(tmp_path):
    content = '{\n  "name": "x"\n}'
    texts, remarks = read(tmp_path / "package.json", content, unit="file")
    assert texts == [content]
    assert "read as plain text" in remarks[0]
    assert read(tmp_path) == (content.splitlines(), remarks)
    assert read(tmp_path / "package.json", format="text") == (content.splitlines(), [])


CHAT = [{"role": "user", "content": "a\tb"}, {"role": "assistant", "content": "c"}]
CHATS = {
    "a.jsonl": lines_of([{"messages": CHAT}]),
    "a.parquet": parquet([{"messages": CHAT}]),
    "a.csv": table([(1, json.dumps(CHAT))], header=("id", "messages")),
    "a.json": json.dumps([{"conversations": [{"from": "human", "value": "a\tb"}, {"from": "gpt", "value": "c"}]}]),
}


@pytest.mark.parametrize("name", CHATS)
@pytest.mark.usefixtures("quickly")
def test_a_conversation_is_rendered_with_the_models_template(small, tmp_path, name):
    path = tmp_path / name
    path.write_bytes(CHATS[name] if name == "a.parquet" else CHATS[name].encode())
    options = {"corpus": path, "suite": "none", "checks": "encode", "impl": "python:faulty:DropsTabs"}
    with_template, without = tokparity.check([small / "gpt2", small / "llama"], **options).runs
    assert with_template.differences[0].text == "<|user|>a\tb<|end|>\n<|user|>c<|end|>\n"
    assert without.checked["corpus"] == 2
    assert without.differences[0].text == "a\tb"
    assert any("1 conversation could only be checked turn by turn" in warning for warning in without.warnings)
