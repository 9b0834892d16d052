"""SEP has two keys: llama.cpp reads its own spelling, and other runtimes the specification's."""

import pytest

import recipes
import tokparity
from support import edited, reference
from tokparity.audit import metadata
from tokparity.vocab import Vocab, keys
from tokparity.vocab.fields import Field, Kind
from tokparity.vocab.header import read_header
from tokparity.vocab.write import write_copy

pytestmark = pytest.mark.usefixtures("quickly")

LLAMA, SPECIFIED = keys.SPECIAL_IDS["sep"], keys.SPECIFIED_SEP
QUICKLY = ("--suite", "none", "--text", "a b", "--checks", "metadata,encode")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A BERT whose SEP is 103, where llama.cpp's default is 102."""
    folder = tmp_path_factory.mktemp("separator") / "model"
    recipes.wordpiece(
        folder, lambda t: recipes.around(t, ["[CLS]"], ["[MASK]"]), sep_token="[MASK]", mask_token="[SEP]"
    )
    tokparity.convert_model(folder, folder.with_suffix(".gguf"))
    return folder


def stating(model, llama, specified):
    return edited(model.with_suffix(".gguf"), model.with_name("edited.gguf"), {LLAMA: llama, SPECIFIED: specified})


def test_the_specifications_spelling_alone_is_read_with_a_warning_about_llama_cpp(cli, model):
    done = cli("check", model, "--gguf", stating(model, None, 103), *QUICKLY)
    assert done.code == 0
    assert "so it ends every text with 102 in place of 103" in done.out


def test_no_warning_where_llama_cpp_gets_it_right_anyway(model, small, good, tmp_path):
    usual = edited(good("bert"), tmp_path / "m.gguf", {LLAMA: None, SPECIFIED: 102})
    for folder, file in ((small / "bert", usual), (model, stating(model, 103, 103))):
        facts, vocab = reference(folder).facts, Vocab.read(file)
        assert [*metadata.differences(facts, vocab), *metadata.warnings(facts, vocab)] == []


@pytest.mark.parametrize(
    ("llama", "specified", "wrong"),
    [(103, 100, [SPECIFIED]), (100, 103, [LLAMA]), (103, 10**6, [SPECIFIED]), (None, 100, [LLAMA, SPECIFIED])],
)
def test_each_key_answers_for_its_own_value(model, llama, specified, wrong):
    faults = metadata.differences(reference(model).facts, Vocab.read(stating(model, llama, specified)))
    assert [fault.key for fault in faults] == wrong


def test_the_wrong_ids_that_follow_are_the_files_fault(cli, model):
    done = cli("check", model, "--gguf", stating(model, None, 100), *QUICKLY)
    assert "result=[101, 146, 147, 100]" in done.out
    assert "[file]" in done.out
    assert "[unknown]" not in done.out


def test_a_repair_leaves_both_right(cli, model, tmp_path):
    assert cli("fix", stating(model, None, 100), "--model", model, "-o", tmp_path / "f").code == 0
    assert [Vocab.read(tmp_path / "f").get(key) for key in (LLAMA, SPECIFIED)] == [103, 103]


def test_a_value_that_is_no_id_does_not_stop_a_file_that_llama_cpp_loads(cli, model, tmp_path):
    fields = read_header(model.with_suffix(".gguf")).fields | {SPECIFIED: Field(Kind.STRING, "[SEP]")}
    write_copy(tmp_path / "m.gguf", fields)
    assert cli("check", model, "--gguf", tmp_path / "m.gguf", *QUICKLY).code == 0
