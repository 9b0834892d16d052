import json
import shutil

import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import recipes
import tokparity
from support import ROOT, edited, only_run
from tokparity import TokparityError
from tokparity.core.edge_cases import EDGE_CASES
from tokparity.runtimes.find_libllama import find_libllama
from tokparity.runtimes.libllama import vocab_only_offset
from tokparity.vocab import keys
from tokparity.vocab.pieces import BYTE_CHARS


@pytest.fixture
def check(cli, small, bytes_model, monkeypatch, tmp_path):
    monkeypatch.chdir(ROOT / "tests")

    def run(impl, *texts, more=(), suite="none"):
        impl = impl if ":" in impl or impl.islower() else f"python:faulty:{impl}"
        given = [f"--text={text}" for text in texts]
        model = bytes_model if impl.startswith("python:adapters:") else small / "gpt2"
        return cli("check", model, "--impl", impl, "--suite", suite, "--report", tmp_path / "r.json", *given, *more)

    return run


def bytes_tokenizer():
    tokenizer = Tokenizer(models.BPE({char: byte for byte, char in enumerate(BYTE_CHARS)}, []))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(False), decoders.ByteLevel()
    return tokenizer


@pytest.fixture(scope="module")
def bytes_model(tmp_path_factory):
    return recipes.save(tmp_path_factory.mktemp("bytes"), bytes_tokenizer())


def test_a_python_object_is_checked_and_says_what_was_read_from_the_file(check, tmp_path):
    done = check("Chatters", "a b")
    assert done.code == 0
    assert only_run(tmp_path / "r.json")["impl_version"] == "1.2.3"
    assert "has no call for stored pieces" in done.out
    assert "No real runtime" not in done.out


def test_a_green_builtin_says_that_no_real_runtime_ran(check):
    assert "--impl llama.cpp@latest" in check("builtin", "a").out.splitlines()[-1]


def test_a_crash_is_a_finding_shrunk_along_the_ladder_and_the_run_goes_on(check, tmp_path):
    done = check("python:adapters:CrashesOnLong", "a", "m" * 77_777, "b")
    run = only_run(tmp_path / "r.json")
    assert done.code == 1
    assert done.errors == ["ERROR  crash text='m'*77777 signal=SIGSEGV"]
    assert [(f["text"], f["blame"]) for f in run["findings"]] == [("m" * 50_000, "implementation")]
    assert run["checked"]["texts"] == 3
    assert run["checks"]["decode"]["status"] == "pass"


@pytest.mark.sweep
def test_a_runtime_that_crashes_on_many_inputs_still_ends(check, tmp_path):
    done = check("CrashesOnNul", suite="quick", more=("--checks", "encode"))
    (finding,) = only_run(tmp_path / "r.json")["findings"]
    assert done.code == 1
    assert finding["text"] == "\0"
    assert finding["count"] > 20


@pytest.mark.parametrize(
    "fault", ["python:adapters:CrashesInBatches", pytest.param("HangsInBatches", marks=pytest.mark.sweep)]
)
def test_a_death_that_no_single_input_repeats_is_no_pass(check, fault):
    done = check(fault, "a", "b", "c", more=("--timeout", 6, "--fail-on", "file", "--checks", "encode"))
    assert done.code == 1
    assert "none of which repeats it alone" in done.out


@pytest.mark.usefixtures("few_texts")
def test_a_runtime_with_a_stuck_flag_still_gets_every_text(check, tmp_path):
    done = check("NeverAddsSpecial", "é", "<|end|>", more=("--checks", "encode"))
    assert [line.partition(" expected")[0] for line in done.errors] == ["ERROR  encode text='é' add_special=False"]
    assert only_run(tmp_path / "r.json")["checks"]["encode add_special=True"]["status"] == "not run"


def test_a_runtime_gets_the_users_environment(check, monkeypatch):
    monkeypatch.delenv("TOKENIZERS_PARALLELISM", raising=False)
    assert (
        "TOKENIZERS_PARALLELISM=unset"
        in check("command:echo TOKENIZERS_PARALLELISM=${TOKENIZERS_PARALLELISM-unset}").err
    )


def test_a_hang_is_a_finding(check):
    done = check("python:adapters:Hangs", "a", "~", more=("--timeout", 0.4, "--checks", "encode"))
    assert done.code == 1
    assert done.errors == ["ERROR  timeout text='~' message='no answer within 0.4 s'"]


def test_runaway_memory_is_a_finding(check):
    done = check("python:adapters:Hoards", "~", more=("--max-memory", 60, "--checks", "encode"))
    assert done.code == 1
    assert done.errors == ["ERROR  crash text='~' signal=SIGKILL"]
    assert "over 60 MB" in done.out


@pytest.mark.usefixtures("few_texts")
def test_one_input_fails_alone(check):
    (line,) = check("Raises", "a", "\t", "b", more=("--checks", "encode")).errors
    assert line.endswith("result=Error('ValueError: no tabs')")


def test_a_refused_file_is_a_finding(check, tmp_path):
    done = check("Refuses", "a")
    assert done.code == 1
    assert done.errors == ["ERROR  load message='ValueError: not today'"]
    assert only_run(tmp_path / "r.json")["checks"]["encode"]["status"] == "not run"
    assert check("Refuses", "a", more=("--fail-on", "file")).code == 2


def test_a_check_that_cannot_be_answered_is_not_run_and_exits_2(check, tmp_path):
    done = check("EncodesOnly", "a")
    assert done.code == 2
    assert "--checks metadata,encode leaves it out" in done.err
    assert only_run(tmp_path / "r.json")["checks"]["decode"]["status"] == "not run"
    assert check("EncodesOnly", "a", more=("--checks", "metadata,encode")).code == 0


def test_a_check_without_input_exits_2(check):
    done = check("builtin")
    assert done.code == 2
    assert "--checks metadata,ids leaves it out" in done.err


def test_a_runtime_is_checked_on_a_file_that_we_cannot_convert(cli, good, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT / "tests")
    recipes.byte_level(tmp_path, lambda tokenizer: setattr(tokenizer.model, "end_of_word_suffix", "</w>"))
    done = cli(
        "check", tmp_path, "--gguf", good("gpt2"), "--impl", "python:faulty:Right", "--suite", "none", "--text", "a"
    )
    assert done.code == 1
    assert "[unknown]" in done.out


def test_an_unknown_pre_cannot_be_checked_by_builtin(cli, small, good, tmp_path):
    done = cli("check", small / "gpt2", "--gguf", edited(good("gpt2"), tmp_path / "f", {keys.PRE: "novel"}))
    assert done.code == 2
    assert "'novel'" in done.err


@pytest.mark.parametrize(
    ("impl", "message", "bisect_code"),
    [
        ("command:exit 3", "ended without answering (exit code 3)", 125),
        ("command:no-such-program", "not found", 125),
        ("python:nowhere:Thing", "cannot import nowhere:Thing", 125),
        ("llama.cpp:nowhere", "does not exist", 125),
        ("llama.cpp:faulty.py", "cannot load", 125),
        ("command:echo hello; cat", "breaks the protocol", 128),
        (
            """command:read a; echo '{"protocol":1,"answers":["encode","decode"]}'; read a; echo '{"results":[]}'""",
            "0 results for",
            128,
        ),
        ("python:faulty:GivesFloats", "an id is a float", 128),
        ("llama.cpp@soon", "is none of", 128),
    ],
)
def test_a_missing_or_broken_runtime_exits_2(check, impl, message, bisect_code):
    done = check(impl, "a")
    assert done.code == 2, done.err
    assert message in done.err, done.err
    assert check(impl, "a", more=["--git-bisect"]).code == bisect_code


@pytest.mark.skipif(not shutil.which("node"), reason="the example adapter needs Node.js")
def test_the_example_adapter(cli, bytes_model, tmp_path):
    tokenizer, command = bytes_tokenizer(), ("--impl", f"command:node {ROOT / 'examples/adapter.js'}")
    texts = [*EDGE_CASES, "a\u2028b", "longer than a pipe é" * 4000]
    assert tokparity.check(bytes_model, impl=command[1], suite="none", texts=texts).exit_code == 0
    tokenizer.add_tokens(["<x>"])
    assert cli(
        "check", recipes.save(tmp_path / "b", tokenizer), *command, "--suite", "none", "--checks", "ids"
    ).errors == ["ERROR  detokenize=True id=256 expected='<x>' result=Error('no such token')"]


@pytest.mark.parametrize("name", ["libllama.so", "build/bin/libllama.so.0", "lib/libllama.dylib", "Release/llama.dll"])
def test_libllama_is_found_in_any_layout(tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    for file in (tmp_path / name, (tmp_path / name).with_name("libllama-common.so")):
        file.touch()
    assert find_libllama(tmp_path) == tmp_path / name


def test_an_installed_llama_cpp_python_is_found(tmp_path, monkeypatch):
    (tmp_path / "llama_cpp/lib").mkdir(parents=True)
    for name in ("__init__.py", "lib/libllama.so"):
        (tmp_path / "llama_cpp" / name).touch()
    monkeypatch.syspath_prepend(tmp_path)
    assert find_libllama(None) == tmp_path / "llama_cpp/lib/libllama.so"


def test_an_unknown_layout_of_the_parameters_is_refused_not_guessed():
    assert vocab_only_offset(bytes(16) + b"\xff" * 16 + bytes(32) + b"\0\1\0" + bytes(500)) == 64
    with pytest.raises(TokparityError, match="unknown way"):
        vocab_only_offset(b"\7" * 512)


@pytest.mark.usefixtures("few_texts")
@pytest.mark.sweep
def test_the_report_is_the_same_for_any_number_of_jobs(check, tmp_path):
    reports = []
    for jobs in (1, 3):
        check("DropsTabsAndZ", suite="quick", more=("-j", jobs))
        reports.append(json.loads((tmp_path / "r.json").read_text()))
    assert reports[0] == reports[1]
    assert reports[0]["runs"][0]["checks"]["encode"]["differences"] > 100


def test_the_last_line_says_what_was_not_checked(check):
    done = check("AlwaysParses", "a")
    assert "Not checked in python:faulty:AlwaysParses: encode parse_special=False, chat, stop, stream." in done.out
    assert done.code == 0
    assert done.out.endswith(". Not checked: encode parse_special=False, chat, stop, stream.\n")


def test_explain_shows_no_answer_that_the_runtime_never_gave(cli, small, monkeypatch):
    monkeypatch.chdir(ROOT / "tests")
    done = cli("explain", small / "gpt2", "<|end|>", "--no-parse-special", "--impl", "python:faulty:AlwaysParses")
    assert done.code == 2
    assert done.out == ""
    assert "cannot encode with parse_special=False" in done.err


@pytest.mark.sweep
def test_the_users_texts_run_under_every_flag_setting(check, tmp_path):
    assert [line.split(" expected")[0] for line in check("DropsTabsWhenBare", "\t").errors] == [
        "ERROR  encode text='\\t' add_special=False",
        "ERROR  encode text='\\t' add_special=False parse_special=False",
    ]
    (tmp_path / "c.txt").write_text("".join(f"{n}\tb\n" for n in range(9000)))
    counts = []
    for seed in (1, 1, 2):
        done = check("DropsTabsWhenBare", more=("--corpus", tmp_path / "c.txt", "--seed", seed, "--checks", "encode"))
        counts.append((done.code, only_run(tmp_path / "r.json")["checks"]["encode"]["differences"], done.errors))
    assert counts[0] == counts[1] != counts[2]
    assert counts[0][:2] == (1, 460)
