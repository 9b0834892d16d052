import json

import pytest
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers
from tokenizers import pre_tokenizers as pre

import cases
import recipes
import tokparity
from support import ROOT
from tokparity.core.added_texts import added_token_texts
from tokparity.core.edge_cases import EDGE_CASES
from tokparity.tokenizer.builtin.pre_names import PRE_NAMES
from tokparity.vocab import TokenType, Vocab, keys

pytestmark = pytest.mark.usefixtures("in_process")

LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
BYTES = pre.ByteLevel(add_prefix_space=False, use_regex=False)


def setting(**parts):
    def edit(tokenizer):
        for name, value in parts.items():
            setattr(tokenizer if hasattr(tokenizer, name) else tokenizer.model, name, value)

    return edit


def split_by(*patterns, **more):
    return setting(pre_tokenizer=pre.Sequence([*(pre.Split(Regex(p), "isolated") for p in patterns), BYTES]), **more)


def adding(*tokens):
    return lambda tokenizer: tokenizer.add_tokens(list(tokens))


def converted(folder, **options):
    warnings = tokparity.convert_model(folder, folder / "out.gguf", **options)
    return Vocab.read(folder / "out.gguf"), warnings


def assert_parity(folder):
    texts = [*EDGE_CASES, *recipes.LINES, *added_token_texts(["<x>", "Héllo", "<s>", "</s>", "<think>"], thorough=True)]
    (run,) = tokparity.check(folder, suite="none", texts=texts).runs
    assert run.error is None
    assert run.differences == []
    assert run.status == "pass"


@pytest.mark.parametrize("family", recipes.FAMILIES)
def test_the_family_comes_from_the_content_and_the_bytes_repeat(small, good, tmp_path, family):
    tokparity.convert_model(small / family, tmp_path / "again.gguf")
    assert (tmp_path / "again.gguf").read_bytes() == good(family).read_bytes()
    assert Vocab.read(good(family)).family == family
    assert Vocab.read(good(family)).extension_keys == []


def test_bert_gets_cls_and_sep_and_no_invented_bos(good):
    stated = {
        key.removeprefix("tokenizer.ggml."): field.value for key, field in Vocab.read(good("bert")).fields.items()
    }
    assert stated["token_type_count"] == 2
    assert stated["cls_token_id"] == 101
    assert stated["seperator_token_id"] == 102
    assert not {"scores", "bos_token_id", "eos_token_id"} & stated.keys()


def test_a_cls_other_than_101_is_also_the_bos(tmp_path):
    vocab, _ = converted(recipes.wordpiece(tmp_path, lambda t: recipes.around(t, ["[MASK]"], ["[SEP]"])))
    assert vocab.get(keys.SPECIAL_IDS["bos"]) == vocab.get(keys.SPECIAL_IDS["cls"]) == 103


@pytest.mark.parametrize(
    ("extra", "last"), [(2, ("[PAD705]", TokenType.UNUSED)), (-5, ("<think>", TokenType.USER_DEFINED))]
)
def test_it_pads_up_to_the_configs_size_and_never_cuts(tmp_path, extra, last):
    (recipes.byte_level(tmp_path) / "config.json").write_text(json.dumps({"vocab_size": 704 + extra}))
    vocab, _ = converted(tmp_path)
    assert (vocab.tokens[-1], vocab.types[-1]) == last
    assert vocab.tokens[700:703] == ("<|start|>", "<|end|>", "<|user|>")


@pytest.mark.parametrize(
    ("edit", "name"),
    [
        (None, "gpt-2"),
        (split_by(r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s+(?!\S)|\s"), "gpt-2"),
        (split_by(LLAMA3, ignore_merges=True), "llama-bpe"),
        (split_by(LLAMA3), "dbrx"),
        (split_by(LLAMA3.replace("{1,3}", "")), "qwen2"),
        (split_by(*(step[1] for step in PRE_NAMES["deepseek-v3"].split)), "deepseek-v3"),
        (split_by(PRE_NAMES["llama4"].split[0][1]), "gpt-4o"),
        (setting(pre_tokenizer=pre.Sequence([pre.Digits(True), pre.ByteLevel(False)])), "smollm"),
        (split_by(PRE_NAMES["llama4"].split[0][1], ignore_merges=True), "gpt-4o"),
    ],
)
def test_pre_is_the_usual_name_that_behaves_alike(tmp_path, edit, name):
    vocab, warnings = converted(recipes.byte_level(tmp_path, edit))
    assert vocab.get(keys.PRE) == name
    assert vocab.extension_keys == []
    assert warnings == []


@pytest.mark.parametrize("pattern", [LLAMA3.replace("{1,3}", "{1,2}"), LLAMA3.replace("|'d)", "|'d|'zq)")])
def test_a_split_without_a_name_gets_the_closest_a_warning_and_an_extension(tmp_path, pattern):
    vocab, warnings = converted(recipes.byte_level(tmp_path, split_by(pattern)))
    assert vocab.get(keys.PRE) in ("dbrx", "qwen2")
    assert vocab.extension_keys == [keys.X_SPLIT]
    assert warnings[0].startswith("no pre name fits this tokenizer")
    assert " it cuts " in warnings[0]
    assert_parity(tmp_path)


def test_a_forced_pre_is_written_and_a_misfit_is_said(small, tmp_path):
    warnings = tokparity.convert_model(small / "gpt2", tmp_path / "f", pre="qwen2")
    assert Vocab.read(tmp_path / "f").get(keys.PRE) == "qwen2"
    assert warnings[0].startswith("--pre qwen2 does not fit this tokenizer: it cuts")
    tokparity.convert_model(small / "gpt2", tmp_path / "f", pre="novel")
    assert (
        tokparity.check(small / "gpt2", gguf=tmp_path / "f", impl="builtin", suite="none", texts=["a 12"]).exit_code
        == 0
    )


def without_first_merge(tokenizer):
    state = json.loads(tokenizer.to_str())
    state["model"]["merges"] = [pair for pair in state["model"]["merges"] if "".join(pair) != "▁the"]
    tokenizer.model = Tokenizer.from_str(json.dumps(state)).model


def with_finer_scores(tokenizer):
    pieces = json.loads(tokenizer.to_str())["model"]["vocab"]
    tokenizer.model = models.Unigram([(piece, score * (1 + 1e-9)) for piece, score in pieces], 2, False)


CHAIN = normalizers.Sequence(
    [normalizers.NFKD(), normalizers.StripAccents(), normalizers.Lowercase(), normalizers.Strip()]
)
FALCON = pre.Sequence([pre.Punctuation("contiguous"), pre.ByteLevel(False), pre.Digits(False)])


@pytest.mark.parametrize(
    ("family", "edit", "extensions"),
    [
        ("gpt2", setting(normalizer=normalizers.NFC()), []),
        ("gpt2", setting(pre_tokenizer=pre.ByteLevel(add_prefix_space=True)), []),
        ("gpt2", setting(normalizer=CHAIN), [keys.X_NORMALIZER]),
        ("gpt2", setting(pre_tokenizer=FALCON), [keys.X_SPLIT]),
        ("gpt2", setting(decoder=None), [keys.X_DECODER]),
        ("gpt2", adding(AddedToken("<x>", lstrip=True, rstrip=True, normalized=False)), [keys.X_LSTRIP, keys.X_RSTRIP]),
        ("gpt2", adding(AddedToken("Héllo", single_word=True, normalized=False)), [keys.X_SINGLE_WORD]),
        ("gpt2", adding(AddedToken("b<thi", normalized=True)), [keys.X_NORMALIZED]),
        ("gpt2", lambda t: recipes.around(t, ["<|start|>", "<|user|>"]), [keys.X_TEMPLATE]),
        ("llama", setting(normalizer=None, pre_tokenizer=pre.Metaspace(prepend_scheme="first", split=False)), []),
        ("llama", setting(normalizer=None, pre_tokenizer=pre.Metaspace(split=True)), [keys.X_SPLIT]),
        ("llama", setting(byte_fallback=False, fuse_unk=False), [keys.X_UNKNOWN, keys.X_DECODER]),
        ("llama", adding(AddedToken("<x>", normalized=True)), [keys.X_NORMALIZED]),
        ("llama", without_first_merge, [keys.X_MERGES]),
        ("bert", setting(normalizer=normalizers.BertNormalizer(lowercase=False)), []),
        ("bert", setting(normalizer=normalizers.BertNormalizer(strip_accents=False)), []),
        ("bert", setting(decoder=decoders.WordPiece(cleanup=False)), []),
        ("bert", setting(max_input_chars_per_word=5), [keys.X_WORD_LIMIT]),
        ("bert", setting(pre_tokenizer=pre.Whitespace()), [keys.X_SPLIT]),
        ("bert", adding("Héllo"), [keys.X_NORMALIZED]),
        ("t5", setting(pre_tokenizer=pre.Metaspace()), []),
        pytest.param("t5", setting(normalizer=normalizers.NFKC()), [keys.X_NORMALIZER], marks=pytest.mark.sweep),
        ("t5", lambda t: t.add_special_tokens(["<x>"]), []),
        ("t5", with_finer_scores, [keys.X_SCORES]),
    ],
)
def test_other_components_convert_exactly_with_extension_keys_only_where_needed(tmp_path, family, edit, extensions):
    vocab, _ = converted(recipes.FAMILIES[family](tmp_path, edit))
    assert set(vocab.extension_keys) - {keys.X_NORMALIZED_FORMS} == set(extensions)
    assert_parity(tmp_path)


@pytest.mark.parametrize(
    ("family", "edit", "component"),
    [
        ("bert", setting(model=models.WordLevel({"[UNK]": 0, "a": 1}, "[UNK]")), "WordLevel"),
        ("bert", setting(pre_tokenizer=pre.UnicodeScripts()), "UnicodeScripts"),
        ("bert", setting(decoder=decoders.CTC()), "CTC"),
        ("bert", setting(continuing_subword_prefix="@@"), "'@@'"),
        ("bert", adding(AddedToken("ing", normalized=False)), "stored as 'ing'"),
        ("gpt2", setting(end_of_word_suffix="</w>"), "end_of_word_suffix"),
        ("gpt2", setting(dropout=0.1), "dropout"),
        ("gpt2", split_by(r"(a)\1"), "escape \\1"),
    ],
)
def test_what_cannot_be_expressed_is_refused_by_name(cli, tmp_path, family, edit, component):
    done = cli("convert", recipes.FAMILIES[family](tmp_path, edit), "-o", tmp_path / "out.gguf")
    assert done.code == 2
    assert component in done.err
    assert not (tmp_path / "out.gguf").exists()


def test_named_chat_templates_each_get_a_key(tmp_path):
    templates = [{"name": "default", "template": "A"}, {"name": "tool_use", "template": "B"}]
    vocab, _ = converted(recipes.byte_level(tmp_path, chat_template=templates))
    assert [vocab.get(f"tokenizer.chat_template{end}") for end in ("", ".tool_use", "s")] == ["A", "B", ("tool_use",)]


def write_bare(kind, folder, small):
    if kind == "tokenizer.json":
        (folder / kind).write_bytes((small / "llama" / kind).read_bytes())
    elif kind == "vocab.json":
        Tokenizer.from_file(str(small / "gpt2/tokenizer.json")).model.save(str(folder))
    elif kind == "vocab.txt":
        (folder / kind).write_text("\n".join(recipes.wordpiece_vocabulary()) + "\n")
    else:
        (folder / kind).write_bytes(
            recipes.unigram_model() if kind == "spiece.model" else recipes.sentencepiece_bpe_model()
        )


@pytest.mark.parametrize(
    ("kind", "family"),
    {
        "tokenizer.json": "llama",
        "vocab.json": "gpt2",
        "vocab.txt": "bert",
        "tokenizer.model": "llama",
        "spiece.model": "t5",
    }.items(),
)
def test_a_folder_with_only_tokenizer_files_will_do(small, tmp_path, kind, family):
    write_bare(kind, tmp_path, small)
    assert converted(tmp_path)[0].family == family
    assert_parity(tmp_path)


def test_the_manual_lists_every_pre_name_and_extension_key():
    manual = "".join((ROOT / "docs" / page).read_text("utf-8") for page in ("converting.md", "formats.md"))
    names = [*PRE_NAMES, *(key.removeprefix(keys.EXTENSION) for key in keys.TYPES if key.startswith(keys.EXTENSION))]
    assert [name for name in names if f"`{name}`" not in manual] == []


@pytest.mark.parametrize(
    ("case", "text", "ids"),
    [(cases.control_token_as_a_word, "[SEP]", [2, 3, 3]), (cases.metaspace_first_after_strip, " a", [2])],
)
def test_rare_pipelines_convert(tmp_path, case, text, ids):
    model, gguf = case(tmp_path)
    assert tokparity.load_tokenizer(gguf).encode(text, parse_special=False) == ids
    assert_parity(model)


def test_ignore_merges_finds_a_control_token_that_the_model_has_as_a_word(tmp_path):
    model, gguf = cases.with_file(tmp_path, cases.bytes_and(["END"], ignore_merges=True), {})
    assert tokparity.load_tokenizer(gguf).encode("END", parse_special=False) == [0]
    assert_parity(model)


def test_generation_still_stops_at_eos_where_another_token_is_appended(tmp_path):
    cases.appended_token_is_not_eos(tmp_path)
    vocab = Vocab.read(tmp_path / "ours.gguf")
    assert [vocab.get(key) for key in (keys.SPECIAL_IDS["eos"], keys.OTHER_STOPS[0])] == [0, 1]


@pytest.mark.parametrize(("merge", "name"), [(("Ġ", "Ġ"), "qwen2"), (("s", "a"), "ufakzeka")])
def test_an_older_name_is_taken_only_if_this_vocabulary_cannot_tell_it_from_the_exact_one(tmp_path, merge, name):
    cases.with_file(tmp_path, cases.bytes_and(["<end>"], [merge, ("1", "2"), ("a", "B"), (".", "a")], "ufakzeka"), {})
    assert Vocab.read(tmp_path / "ours.gguf").get(keys.PRE) == name


def test_a_wordpiece_decoder_on_another_model_does_not_ask_for_clean_spaces(tmp_path):
    tokenizer = Tokenizer(models.Unigram([("<unk>", 0.0), ("a", -1.0), (" ", -1.0), (".", -1.0)], 0))
    tokenizer.decoder = decoders.WordPiece(cleanup=True)
    tokenizer.add_special_tokens(["<unk>"])
    model, gguf = cases.with_file(tmp_path, tokenizer, {}, unk_token="<unk>")
    assert tokparity.check(model, gguf=gguf, impl="builtin", suite="none", texts="a .").exit_code == 0
