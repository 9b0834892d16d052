"""Hugging Face's own libraries, in releases other than the ones that give the expected answers."""

import re
import shlex
import shutil

import pytest

import recipes
import tokparity
from guides import page
from support import only_run

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="it needs Node.js")
OF_THE_MANUAL = page("docs/libraries.md") + page("docs/ci.md")
OF_LIBRARIES = re.findall(r"(?m)^(?:\$ )?tokparity (.*tokenizer\S*@.*)", OF_THE_MANUAL)
COMMANDS = {line.split()[0]: shlex.split(line) for line in OF_LIBRARIES}
OWN_CODE = """from transformers import PreTrainedTokenizerFast
class Own(PreTrainedTokenizerFast): ...
"""


@needs_node
@pytest.mark.parametrize(
    "less", [["--suite", "none", "--checks", "encode", "--text", "ΟΔΟΣ ΕΙΣ"], pytest.param([], marks=pytest.mark.sweep)]
)
def test_the_final_sigma_of_tokenizers_js_is_proven(cli, tmp_path, less):
    done = cli(*COMMANDS["check"], *less, "--report", tmp_path / "r.json")
    first = only_run(tmp_path / "r.json")["findings"][0]
    assert done.code == 1
    assert (first["blame"], first["proven"]) == ("implementation", True)
    assert "differs on a capital sigma at the end of a word" in done.out
    assert not re.search(r"(?i)\bfile\b|gguf", done.out)


@pytest.mark.usefixtures("few_texts")
def test_tokenizers_1_gives_gpt2_its_ids(cli, model, tmp_path):
    done = cli("check", model("gpt2"), "--impl", "tokenizers@1.0.1", "--report", tmp_path / "r.json")
    run = only_run(tmp_path / "r.json")
    assert done.code == 0
    assert run["impl_version"] == "1.0.1"
    assert [run["checks"][name]["status"] for name in ("ids", "encode", "decode")] == ["pass"] * 3


def blames_in(report):
    """Map each cause to its blame, those that one advisory joins too."""
    (run,) = tokparity.Report.read(report).runs
    return {finding.cause: finding.blame for finding in run.every_finding}


def test_a_library_that_follows_tokenizer_json_is_not_blamed_for_a_cause_that_needs_another(cli, model, tmp_path):
    """flan-t5's own file reads two spaces as one, which shows only because it also keeps white space."""
    texts = [word for text in ("a\n    b", "a  b  ", "a ") for word in ("--text", text)]
    words = ["--impl", "tokenizers@1.0.1", "--suite", "none", "--checks", "encode", "--report", tmp_path / "r.json"]
    cli("check", model("flan-t5-small"), *words, *texts)
    assert list(blames_in(tmp_path / "r.json").values()) == ["reference"] * 2


@needs_node
def test_nor_is_it_where_some_of_those_texts_meet_a_fault_of_its_own(cli, model, tmp_path):
    words = ["--impl", "tokenizers.js@0.2.0", "--suite", "small", "--checks", "encode", "--report", tmp_path / "r.json"]
    cli("check", model("flan-t5-small"), *words)
    blames = blames_in(tmp_path / "r.json")
    assert [blame for cause, blame in blames.items() if "a run of spaces" in cause] == ["reference"]
    assert [blame for cause, blame in blames.items() if "(NFC)" in cause] == ["implementation"]
    assert max(cause.count("is read as") for cause in blames) == 1


@pytest.mark.parametrize("spec", ["tokenizers@1.0.1", pytest.param("tokenizers.js@0.2.0", marks=needs_node)])
def test_a_model_without_the_one_file_that_it_reads_is_not_checked(cli, tmp_path, spec):
    (tmp_path / "vocab.txt").write_text("\n".join(recipes.wordpiece_vocabulary()), "utf-8")
    done = cli("check", tmp_path, "--impl", spec)
    assert done.code == 2
    assert f"{spec} cannot run this model: it reads only a tokenizer.json" in done.err


@pytest.mark.sweep
def test_the_manuals_diff_of_two_releases(cli):
    done = cli(*COMMANDS["diff"])
    assert done.code == 0
    assert "Neither side has a difference." in done.out


@pytest.mark.sweep
def test_the_manuals_bisect_names_its_release(cli):
    done = cli(*COMMANDS["bisect"])
    (release,) = re.findall(r"(?m)^### Regressed between \S+ and (\S+)$", done.out)
    assert f", {release}," in OF_THE_MANUAL


@pytest.mark.sweep
@pytest.mark.parametrize(
    "spec", ["tokenizers@1.0.1", "autotokenizer@4.57.1", pytest.param("tokenizers.js@0.2.0", marks=needs_node)]
)
def test_a_rerankers_pairs_are_right(cli, spec):
    assert cli("check", "cross-encoder/ms-marco-MiniLM-L6-v2", "--impl", spec, "--checks", "pair").code == 0


@pytest.mark.sweep
def test_a_models_own_code_runs_only_when_asked(cli, tmp_path):
    config = {"auto_map": {"AutoTokenizer": [None, "own.Own"]}}
    model, marks = recipes.byte_level(tmp_path / "model", **config), tmp_path / "marks"
    (model / "own.py").write_text(
        f"{OWN_CODE}import transformers\nopen({str(marks)!r}, 'a').write(transformers.__version__)"
    )
    words = ["check", model, "--impl", "autotokenizer@4.57.1", "--checks", "ids"]
    assert cli(*words).code == 0
    assert not marks.exists()
    assert cli(*words, "--trust-remote-code").code == 0
    assert "4.57.1" in marks.read_text()
