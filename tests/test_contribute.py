"""`contribute`, on a made-up checkout of llama.cpp."""

import hashlib

import pytest
from tokenizers import Regex, Tokenizer, pre_tokenizers

import recipes
from tokparity.core.errors import TokparityError
from tokparity.tasks.contribute.checkout import read_converter, usual_texts
from tokparity.tasks.golden import read_golden
from tokparity.vocab import Vocab, keys

pytestmark = pytest.mark.usefixtures("quickly", "faulty")

PROBE = "\n  9 It's 1212 é\t<|end|>"
TEXTS = ["a book", "", "a\tb", " 12\n"]
CONVERTER = """
raise SystemExit("this is not to be run")

class Text:
    def get_vocab_base_pre(self, tokenizer):
        chktxt = {probe!r}
        chktok = tokenizer.encode(chktxt)
        chkhsh = sha256(str(chktok).encode()).hexdigest()
"""
ROW = '        if chkhsh == "{}":\n            res = "{}"\n'


def inp(texts):
    return "".join(f"{text}\n__ggml_vocab_test__\n" for text in texts).encode()


def checkout(folder, *rows, file="conversion/base.py", edit=str):
    source = CONVERTER.format(probe=PROBE) + "".join(ROW.format(*row) for row in [("0" * 64, "other"), *rows])
    for name, content in {file: edit(source).encode(), "models/ggml-vocab-a.gguf.inp": inp(TEXTS)}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def digest(model):
    return hashlib.sha256(str(Tokenizer.from_file(f"{model}/tokenizer.json").encode(PROBE).ids).encode()).hexdigest()


@pytest.fixture
def contribute(cli, small, tmp_path):
    def run(*flags, known_as=(), model=small / "gpt2"):
        source = checkout(tmp_path, *((digest(model), name) for name in known_as))
        return cli("contribute", model, "--checkout", source, "-o", tmp_path / "out", *flags)

    return run


def written_pre(folder, name):
    return Vocab.read(folder / f"out/ggml-vocab-{name}.gguf").get(keys.PRE)


def test_a_new_tokenizer_gets_its_names_its_hash_its_file_and_its_pair(contribute, cli, small, tmp_path):
    done = contribute()
    assert done.code == 0
    assert "INFO pre names that fit: gpt-2, " in done.out
    assert f"INFO hash: {digest(small / 'gpt2')}\n" in done.out
    assert "does not know this hash" in done.out
    assert "WARN no runtime has tried this pair" in done.out
    assert (tmp_path / "out/ggml-vocab-gpt2.gguf.inp").read_bytes() == inp(TEXTS)
    assert cli("golden", tmp_path / "out/ggml-vocab-gpt2.gguf").code == 0


def test_the_last_name_that_the_checkout_has_for_the_hash_is_written_if_it_fits(contribute, tmp_path):
    assert "knows this hash as olmo, which fits" in contribute(known_as=["mpt", "olmo"]).out
    assert written_pre(tmp_path, "olmo") == "olmo"


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("smollm", ", which does not fit: it cuts "),
        ("gemma4", ", which does not fit: it merges characters"),
        ("unheard-of", ". Whether that fits was not checked"),
    ],
)
def test_a_name_that_is_not_shown_to_fit_is_not_written(contribute, tmp_path, name, said):
    assert f"knows this hash as {name}{said}" in contribute(known_as=[name]).out
    assert written_pre(tmp_path, "gpt2") == "gpt-2"


def test_the_pattern_is_given_where_no_name_fits(contribute, tmp_path):
    def edit(tokenizer):
        split = pre_tokenizers.Split(Regex(r"\p{L}{1,2}|\s+"), "isolated")
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(False, use_regex=False)])

    done = contribute("--pre", "mine", model=recipes.byte_level(tmp_path / "new", edit))
    assert "     pattern: \\p{L}{1,2}|\\s+\n     ignore_merges = false\n" in done.out
    assert written_pre(tmp_path, "mine") == "mine"


def test_the_hash_is_that_of_transformers_and_the_other_one_is_told(contribute, tmp_path):
    def edit(tokenizer):
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Digits(True), tokenizer.pre_tokenizer])

    model = recipes.byte_level(tmp_path / "digits", edit, tokenizer_class="GPT2Tokenizer")
    done = contribute(model=model, known_as=["smollm"])
    assert f"INFO hash: {digest(model)}" not in done.out
    assert f"With a version that follows that file, the hash is {digest(model)}" in done.out
    assert written_pre(tmp_path, "smollm") == "smollm"


@pytest.mark.parametrize("family", ["llama", "bert", "t5"])
def test_other_families_need_no_name(contribute, small, family):
    done = contribute("--impl", "builtin", model=small / family)
    assert done.code == 0
    assert "no pre name is needed" in done.out


def test_what_the_runtime_fails_is_set_apart(contribute, tmp_path):
    assert contribute("--impl", "python:faulty:DropsTabs").code == 0
    assert read_golden(tmp_path / "out/ggml-vocab-gpt2.gguf.apart.inp").texts == ["a\tb"]


def test_a_name_cannot_lead_out_of_the_folder(contribute):
    assert "is to be part of a file name" in contribute("--pre", "../a").err


@pytest.mark.parametrize("file", ["conversion/base.py", "convert_hf_to_gguf.py", "convert-hf-to-gguf.py"])
def test_the_converter_is_found_in_each_layout_as_windows_saves_it(tmp_path, file):
    found = read_converter(checkout(tmp_path, file=file, edit=lambda text: "\ufeff" + text.replace("\n", "\r\n")))
    assert found.probe == PROBE
    assert found.names == {"0" * 64: "other"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("get_vocab_base_pre", "other", "is not a checkout of llama.cpp"),
        ("class Text:", "<<<<<<< HEAD", "cannot be read as Python"),
        ("encode(chktxt)", "encode(chktxt, add_special_tokens=False)", "chktok is not"),
        ("sha256", "md5", "chkhsh is not"),
        ("chktxt = ", "chktxt = 2 * ", "not a plain string"),
        ("chkhsh == ", "chkhsh in ", "does not give one name to one hash"),
    ],
)
def test_a_converter_of_another_form_gives_no_hash(tmp_path, old, new, message):
    with pytest.raises(TokparityError, match=message):
        read_converter(checkout(tmp_path, edit=lambda text: text.replace(old, new)))


def test_the_texts_are_those_that_most_pairs_have(tmp_path):
    for name, texts in {"0": [*TEXTS, "more"], "b": TEXTS}.items():
        (checkout(tmp_path) / f"models/ggml-vocab-{name}.gguf.inp").write_bytes(inp(texts))
    assert usual_texts(tmp_path) == TEXTS


def test_convert_mentions_the_other_names_and_writes_the_usual_one(cli, small, tmp_path):
    lines = cli("convert", small / "gpt2", "-o", tmp_path).out.splitlines()
    assert lines[1].endswith("pre = gpt-2")
    assert lines[2].startswith("INFO other pre names that fit: ")
    assert "modern-bert" in lines[2]
