import struct
import tracemalloc

import gguf
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recipes import FAMILIES
from support import edited, with_tensor
from tokparity import TokparityError
from tokparity.vocab import Vocab, keys
from tokparity.vocab.fields import Field, Kind, Unread
from tokparity.vocab.header import parse_header, read_header
from tokparity.vocab.write import pack_field, pack_start, write_copy, write_new


def parse(data):
    return parse_header(lambda offset, length: data[offset : offset + length], "it")


def one_key(value):
    return pack_start(3, 0, 1) + struct.pack("<Q1s", 1, b"k") + value


@pytest.mark.parametrize("family", FAMILIES)
def test_it_reads_what_the_gguf_package_reads(good, tmp_path, family):
    # That package takes seconds over a whole charsmap.
    path = edited(good(family), tmp_path / "m.gguf", {keys.CHARSMAP: lambda old: old and old[:2000]})
    path = path if keys.CHARSMAP in Vocab.read(path).fields else good(family)
    theirs = {k: f.contents() for k, f in gguf.GGUFReader(path).fields.items() if not k.startswith("GGUF.")}
    ours = read_header(path).fields
    assert {key: f.value if f.item_kind is None else list(f.value) for key, f in ours.items()} == theirs


@pytest.mark.parametrize(("order", "version"), [("<", 2), (">", 3), (">", 2)])
def test_byte_order_version_and_tensors_leave_the_tokenizer_the_same(good, tmp_path, order, version):
    other = with_tensor(good("t5"), tmp_path / "blob", order=order, version=version)
    assert Vocab.read(other).hash == Vocab.read(good("t5")).hash


def test_it_reads_the_gguf_packages_big_endian_files(tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "big.gguf", "llama", endianess=gguf.GGUFEndian.BIG)
    writer.add_token_list(["a", "é"])
    writer.add_token_scores([1.5, -2.0])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    header = read_header(tmp_path / "big.gguf")
    assert (header.get(keys.TOKENS), header.get(keys.SCORES)) == (("a", "é"), (1.5, -2.0))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
        (b"\n<!DOCTYPE html><html>", "web page"),
        (b"tjgg\3\0\0\0", "old GGML format"),
        (b"PK\3\4", "not a GGUF"),
        (b"GGUF\3", "cut short"),
        (pack_start(1, 0, 0), "version 1"),
        (pack_start(3, 0, 2**60), "limit is 65,536"),
        (one_key(struct.pack("<I", 77)), "77 is no value type"),
        (one_key(struct.pack("<IQ", 8, 2**62)), "the limit is"),
        (one_key(struct.pack("<IIQ", 9, 8, 2**40)), "limit for strings"),
        (one_key(struct.pack("<IIQ", 9, 6, 2**40)), "limit for numbers"),
        (one_key(struct.pack("<I", 9) + struct.pack("<IQ", 9, 1) * 5000), "nested more than"),
        (pack_start(3, 0, 2) + pack_field("k", Field(Kind.BOOL, True)) * 2, "twice"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_by_its_cause(cli, tmp_path, data, message):
    (tmp_path / "bad.gguf").write_bytes(data)
    done = cli("inspect", tmp_path / "bad.gguf")
    assert done.code == 2
    assert "bad.gguf" in done.err
    assert message in done.err


def array_of(kind, count):
    return struct.pack("<IIQ", Kind.ARRAY, kind, count)


@pytest.mark.parametrize(
    ("first", "zeros", "second", "message"),
    [
        (array_of(Kind.FLOAT64, 15_999_000), 8 * 15_999_000, array_of(Kind.INT32, 5000), "limit for numbers"),
        (array_of(Kind.STRING, 100_000), 8 * 100_000, array_of(Kind.STRING, 3_999_000), "limit for strings"),
        (struct.pack("<IQ", Kind.STRING, 250_000_000), 250_000_000, struct.pack("<IQ", 8, 10**8), "the limit is"),
        (struct.pack("<IQ", Kind.STRING, 250_000_000), 1000, b"", "cut short"),
    ],
    ids=["numbers", "strings", "bytes", "a length beyond the end"],
)
def test_a_file_is_refused_before_what_it_claims_is_held_in_memory(tmp_path, first, zeros, second, message):
    with (tmp_path / "bad.gguf").open("wb") as file:
        file.write(pack_start(3, 0, 2) + struct.pack("<Q1s", 1, b"a") + first)
        file.seek(zeros, 1)
        file.write(struct.pack("<Q1s", 1, b"b") + second)
    tracemalloc.start()
    try:
        with pytest.raises(TokparityError, match=message):
            read_header(tmp_path / "bad.gguf")
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


def test_a_key_of_the_wrong_type_is_named(cli, good, tmp_path):
    write_copy(tmp_path / "bad.gguf", {**read_header(good("gpt2")).fields, keys.ADD_BOS: Field(Kind.STRING, "yes")})
    assert (
        "add_bos_token has the type string, and the format asks for bool" in cli("inspect", tmp_path / "bad.gguf").err
    )


SAMPLE_FIELDS = {
    "text": Field(Kind.STRING, "é\udcff"),
    "pieces": Field(Kind.ARRAY, ("a", "", "bc"), Kind.STRING),
    "nested": Field(Kind.ARRAY, (Field(Kind.ARRAY, (1, 2), Kind.INT32), Field(Kind.ARRAY, (), Kind.BOOL)), Kind.ARRAY),
    "blob": Field(Kind.ARRAY, b"\0\xff", Kind.UINT8),
}
SAMPLE = pack_start(3, 0, 4) + b"".join(pack_field(key, field) for key, field in SAMPLE_FIELDS.items())


def test_what_is_packed_is_read_back():
    assert parse(SAMPLE).fields == SAMPLE_FIELDS


def test_every_cut_is_refused():
    for length in range(len(SAMPLE)):
        with pytest.raises(TokparityError):
            parse(SAMPLE[:length])


@given(st.dictionaries(st.integers(0, len(SAMPLE) - 1), st.integers(0, 255), max_size=4))
def test_a_damaged_file_is_read_within_its_bounds_or_refused(damage):
    data = bytes(damage.get(place, byte) for place, byte in enumerate(SAMPLE))
    try:
        assert parse(data).end <= len(data)
    except TokparityError as error:
        assert str(error).startswith("it ")


def test_a_new_file_is_byte_for_byte_what_the_gguf_package_writes(good, tmp_path):
    fields = Vocab.read(good("t5")).fields
    writer = gguf.GGUFWriter(tmp_path / "theirs.gguf", "t5")
    for key, field in fields.items():
        item_kind = None if field.item_kind is None else gguf.GGUFValueType(field.item_kind)
        writer.add_key_value(key, field.value, gguf.GGUFValueType(field.kind), item_kind)
    for step in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file, writer.close):
        step()
    header = write_new(tmp_path / "ours.gguf", "t5", Vocab.of({key: one.value for key, one in fields.items()}).fields)
    assert (tmp_path / "ours.gguf").read_bytes() == (tmp_path / "theirs.gguf").read_bytes()
    assert header == read_header(tmp_path / "theirs.gguf")


def test_strings_that_are_left_unread_are_counted_and_copied(good, tmp_path):
    header = read_header(good("gpt2"), unread=[keys.TOKENS])
    assert header.get(keys.TOKENS) == Unread(len(Vocab.read(good("gpt2")).tokens))
    write_copy(tmp_path / "copy.gguf", header.fields)
    assert (tmp_path / "copy.gguf").read_bytes() == good("gpt2").read_bytes()
