"""Libraries, which read a model's own files and are given no GGUF."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from tokenizers import AddedToken, Tokenizer, models, pre_tokenizers

import recipes
from support import ROOT, only_run
from tokparity.audit.loaded_model import LoadedModel
from tokparity.core.errors import TokparityError, UnavailableError, UnreachableError
from tokparity.runtimes.installs import pypi
from tokparity.runtimes.installs.folder import Found
from tokparity.runtimes.libraries import packages
from tokparity.tasks.bisect import Releases

pytestmark = pytest.mark.usefixtures("faulty", "quickly")
PAGE = (ROOT / "docs/libraries.md").read_text("utf-8")
ADAPTER = re.search(r"(?s)```python\n(.*?)```", PAGE)[1]
OF_A_FILE = re.compile(r"(?i).*(?:\bfiles?\b|gguf|ggml|\[format\]).*")
RECORDING = """import sys
open(sys.argv[1], "w").write(input())
print('{"protocol": 1, "error": "seen"}')"""


def port(name):
    return f"library:python:ports:{name}"


@pytest.fixture
def checked(cli, tmp_path):
    """Checks a port, holds that nothing that people read speaks of a file, and gives the exit code and the run."""

    def check(model, name, *more):
        reports = [tmp_path / f"report.{suffix}" for suffix in ("json", "md", "html", "xml")]
        done = cli("check", model, "--impl", port(name), *(f"--report={path}" for path in reports), *more)
        for text in (done.out, done.err, *(path.read_text("utf-8") for path in reports[1:])):
            assert OF_A_FILE.findall(text.replace(str(model), "MODEL")) == []
        return done.code, only_run(reports[0])

    return check


def word_level(folder):
    words = dict.fromkeys(["[UNK]", *" ".join(recipes.LINES).split()])
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return recipes.save(folder, tokenizer)


@pytest.mark.parametrize("family", ["gpt2", "llama", "bert"])
def test_a_right_library_passes_and_nothing_is_converted(checked, small, monkeypatch, family):
    monkeypatch.setattr(LoadedModel, "conversion", lambda _: pytest.fail("it was converted"))
    code, run = checked(small / family, "Right")
    assert code == 0
    assert run["gguf"] is None
    assert [run["checks"][name]["status"] for name in ("ids", "encode", "decode")] == ["pass"] * 3
    assert run["checks"]["metadata"]["status"] == "not run"


def test_a_cause_is_proven_and_told_to_its_maintainer(checked, small):
    code, run = checked(small / "gpt2", "Lowercases", "--suite", "none", "--text", "The Book", "--checks", "encode")
    assert code == 1
    assert (run["findings"][0]["blame"], run["findings"][0]["proven"]) == ("implementation", True)
    assert "lowercase" in run["verdict"]


def test_what_no_key_could_say_is_the_librarys_fault(checked, tmp_path):
    mask = AddedToken("<mask>", lstrip=True, special=True)
    model = recipes.byte_level(tmp_path / "model", lambda tokenizer: tokenizer.add_special_tokens([mask]))
    _, run = checked(model, "SwallowsNoSpace", "--text", "a <mask>")
    assert [(one["blame"], one["deviation"]["kind"]) for one in run["findings"]] == [("implementation", "added tokens")]


@pytest.mark.parametrize("name", ["SplitsDigits", "MisspellsPieces", "CrashesOnTabs", "refuses"])
def test_any_other_fault_is_the_librarys(checked, small, name):
    code, run = checked(small / "gpt2", name, "--suite", "none", "--text", "a\t12 12")
    assert code == 1
    assert {one["blame"] for one in run["findings"]} == {"implementation"}


def test_an_error_on_no_ids_hides_no_other_cause(checked, small):
    _, run = checked(small / "gpt2", "RejectsNoIdsAndCleans", "--text", "a . b", "--checks", "decode")
    assert [one["deviation"]["added"] for one in run["findings"] if one["proven"]] == [[" ."]]
    assert [one["ids"] for one in run["findings"] if not one["proven"]] == [[]]


@pytest.mark.parametrize(("name", "blames"), [("Right", []), ("Lowercases", ["implementation"])])
def test_a_model_that_cannot_be_converted_is_checked(cli, checked, tmp_path, name, blames):
    model = word_level(tmp_path / "model")
    assert "cannot convert" in cli("check", model).err
    code, run = checked(model, name, "--text", recipes.LINES[0])
    assert code == len(blames)
    assert [one["blame"] for one in run["findings"]] == blames


def test_a_lone_tokenizer_file_comes_in_a_folder(checked, small, tmp_path):
    lone = tmp_path / "mine.json"
    lone.write_bytes((small / "gpt2/tokenizer.json").read_bytes())
    assert checked(lone, "Right")[0] == 0


def test_a_check_that_was_named_and_cannot_run_is_no_pass(checked, small):
    code, run = checked(small / "gpt2", "Right", "--checks", "metadata,encode")
    assert code == 2
    assert "the metadata check did not run" in run["error"]


def test_a_library_and_a_runtime_share_a_command(cli, small, tmp_path):
    done = cli("check", small / "gpt2", "--impl", port("Right"), "--impl", "builtin", "--report", tmp_path / "r.json")
    assert done.code == 0
    assert [run["gguf"] is None for run in json.loads((tmp_path / "r.json").read_text())["runs"]] == [True, False]


@pytest.mark.parametrize(
    ("form", "flags", "fields"),
    [("command", [], ["gguf", "model"]), ("library", ["--trust-remote-code"], ["model", "trust_remote_code"])],
)
def test_what_a_load_holds(cli, small, tmp_path, form, flags, fields):
    command = shlex.join([sys.executable, "-c", RECORDING, str(tmp_path / "load")])
    cli("check", small / "gpt2", "--impl", f"{form}:{command}", *flags)
    load = json.loads((tmp_path / "load").read_text())
    assert list(load) == ["protocol", "op", *fields]
    assert load["model"] == str(small / "gpt2")


@pytest.mark.parametrize(
    ("name", "version"), [("TakesBoth", "tokenizer.json tokenizer_config.json"), ("CallsItsFileModel", "mine")]
)
def test_a_factory_gets_the_folder_only_if_it_asks(cli, small, tmp_path, name, version):
    cli("check", small / "gpt2", "--impl", f"python:ports:{name}", "--suite", "none", "--report", tmp_path / "r.json")
    assert only_run(tmp_path / "r.json")["impl_version"] == version


@pytest.mark.parametrize(
    "command",
    ["check MODEL --gguf GGUF", "tokenize GGUF a", "scan GGUF", "fix GGUF --model MODEL -o OUT --key add_bos_token"],
)
def test_a_library_is_never_given_a_gguf(cli, small, good, tmp_path, command):
    named = {"MODEL": small / "gpt2", "GGUF": good("gpt2"), "OUT": tmp_path / "out.gguf"}
    done = cli(*(named.get(word, word) for word in command.split()), "--impl", port("Right"))
    assert done.code == 2
    assert "cannot be given" in done.err


def test_the_manuals_adapter_and_commands(cli, small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("adapter.py").write_text(ADAPTER)
    commands = re.findall(r"(?m)^(?:\$ )?tokparity (.*adapter.py.*)", PAGE)
    assert [command.split()[0] for command in commands] == ["check", "explain"]
    commands += ["accept port.json --known known.toml", f"{commands[0]} --known known.toml"]
    for command in commands:
        command = command.replace("openai-community/gpt2", str(small / "gpt2")).replace("python3", sys.executable)
        done = cli(*shlex.split(command))
        assert done.code == 0, done.out + done.err
        assert OF_A_FILE.findall(done.out) == []
    assert only_run("port.json")["impl_version"] == "mine 1.0"


@pytest.fixture
def releases(monkeypatch, tmp_path):
    """Stands in for PyPI, with releases of tokenizers that lowercase from 0.10, and of which 0.3 has no wheel."""

    def install(runtime, package, version, say, **_):
        if version == "0.3":
            raise UnavailableError("no wheel")
        folder = tmp_path / version
        folder.mkdir(exist_ok=True)
        spoiled = "text.lower()" if version in ("0.10", "0.11.1") else "text"
        source = f"""import sys
del sys.path[0], sys.modules["tokenizers"]
import tokenizers
tokenizers.__version__, encode = {version!r}, tokenizers.Tokenizer.encode_batch
tokenizers.Tokenizer.encode_batch = lambda self, texts, **flags: encode(self, [{spoiled} for text in texts], **flags)"""
        (folder / "tokenizers.py").write_text(source)
        return Found(str(folder))

    monkeypatch.setattr(pypi, "versions", lambda _: ["0.11.1", "0.11.0rc1", "0.10", "0.9", "0.3", "0.2", "0.1"])
    monkeypatch.setattr(pypi, "install", install)


@pytest.mark.usefixtures("releases")
def test_a_bisect_names_the_release(cli, small):
    ends = ["--old", "tokenizers@0.1", "--new", "tokenizers@latest"]
    done = cli("bisect", small / "gpt2", *ends, "--suite", "none", "--text", "A", "--checks", "encode")
    assert "### Regressed between 0.9 and 0.10" in done.out
    assert "skipping tokenizers 0.3: no wheel" in done.err
    assert OF_A_FILE.findall(done.out + done.err) == []


@pytest.mark.usefixtures("releases")
def test_an_end_may_be_the_start_of_a_version():
    assert Releases("tokenizers@0.9", "tokenizers@0.11").steps == ["0.9", "0.10", "0.11.1"]


@pytest.mark.usefixtures("releases")
@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("tokenizers@0.1", "autotokenizer@5", "not two releases of one library"),
        ("tokenizers@0.1", "0.9", "not two releases of one library"),
        ("tokenizers@0.1", "tokenizers@7", "has no release 7"),
        ("tokenizers@0.1", "tokenizers@next", "is none of"),
        ("tokenizers@0.10", "tokenizers@0.9", "is not older"),
    ],
)
def test_ends_that_cannot_be_walked(old, new, told):
    with pytest.raises(TokparityError, match=told):
        Releases(old, new)


def test_a_bisect_over_the_commits_of_a_port(cli, small, tmp_path):
    git = ["git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    for subject, text in (("first", "text"), ("second", "text.lower()"), ("third", "text.lower() ")):
        (tmp_path / "adapter.py").write_text(ADAPTER.replace("encode(text,", f"encode({text},"))
        for command in (["add", "."], ["commit", "-qm", subject, "--no-gpg-sign"]):
            subprocess.run([*git, *command], check=True)
    words = ["--repo", tmp_path, "--old", "HEAD~2", "--new", "HEAD", "--impl", f"library:{sys.executable} adapter.py"]
    done = cli("bisect", small / "gpt2", *words, "--suite", "none", "--text", "A", "--checks", "encode")
    assert re.search(r"First new: .* second\)", done.out), done.err


def test_a_failure_of_the_network_is_not_taken_for_a_release_without_a_wheel(monkeypatch):
    said = "WARNING: Retrying (Retry(total=0)) after connection broken\nERROR: No matching distribution found"
    monkeypatch.setattr(subprocess, "run", lambda words, **_: subprocess.CompletedProcess(words, 1, "", said))
    with pytest.raises(UnreachableError):
        packages.releases("tokenizers")


def test_without_node_the_run_says_so(cli, small, monkeypatch):
    monkeypatch.setenv("PATH", "")
    done = cli("check", small / "gpt2", "--impl", "tokenizers.js@0.2.0")
    assert done.code == 2
    assert "Install Node.js" in done.err
