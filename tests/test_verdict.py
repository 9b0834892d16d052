"""Severity, the damage by group, remedies and the verdict."""

import json
import shlex
import unicodedata

import pytest

import recipes
import tokparity
from support import edited, only_run
from tokparity.checks.impact import changed_tokens
from tokparity.core.notation import show_parted
from tokparity.inputs.everyday import everyday_texts, is_language
from tokparity.tokenizer.builtin.properties import scripts_of
from tokparity.vocab import keys

pytestmark = pytest.mark.usefixtures("in_process", "fewest_inputs", "few_chats", "short_search")


@pytest.fixture
def control_characters(fewest_inputs, cut_suite):
    cut_suite(0, {"edge cases": None, "control characters": 40})


def checked(cli, model, tmp_path, *flags):
    done = cli("check", model, "--report", tmp_path / "r.json", *flags)
    run = only_run(tmp_path / "r.json")
    assert done.out.splitlines()[-1] == run["verdict"]
    assert all(finding["advice"] for finding in run["findings"])
    return done, run


def test_the_sample_has_forty_languages_and_text_that_is_not_tidy():
    texts = [(text, labels[0][1]) for text, labels in everyday_texts(())]
    assert len({group for _, group in texts if is_language(group)}) >= 40
    untidy = set(scripts_of([text for text, _ in texts if not unicodedata.is_normalized("NFC", text)]))
    assert untidy >= {"Latin", "Cyrillic", "Greek", "Arabic", "Devanagari", "Bengali"}


def test_a_text_has_the_script_of_most_of_its_letters():
    scripts = {"a1": "Latin", "12 + 3": "Common", "…🙂": "Common", "한국어 TV": "Hangul", "น้ำ!": "Thai"}
    assert scripts_of(list(scripts)) == list(scripts.values())


@pytest.mark.parametrize(
    ("result", "changed"), [([1, 2, 3], 1), ([1, 9, 9, 3, 4], 2), ([1, 2, 3, 4, 5], 1), ([2, 1, 3, 4], 1), ([7] * 9, 4)]
)
def test_changed_tokens_are_those_lost_or_gained(result, changed):
    assert changed_tokens([1, 2, 3, 4], result) == changed


@pytest.mark.parametrize(
    ("impl", "severity", "said"),
    [
        ("Right", None, "In python:faulty:Right, everyday text gets the right ids in all 55 languages tried."),
        ("DropsThai", "high", "In python:faulty:DropsThai, everyday text gets wrong ids in Thai."),
        ("CutsAt1000", "high", "In python:faulty:CutsAt1000, text gets wrong ids in long documents. Everyday prose"),
        ("DropsEUnparsed", "high", "With add_special or parse_special off, ordinary text gets wrong ids."),
        ("AddsASpace", "medium", "A space is put at the start of decoded text."),
        ("CrashesOnNul", "medium", "Some input crashes the runtime."),
        ("DropsBells", "low", "1 rare difference was found."),
    ],
)
@pytest.mark.usefixtures("control_characters")
def test_a_fault_is_weighed_and_the_gate_follows(cli, small, tmp_path, impl, severity, said):
    flags = ("--impl", f"python:faulty:{impl}", "--severity", "medium" if impl == "AddsASpace" else "high")
    done, run = checked(cli, small / "gpt2", tmp_path, *flags)
    assert run["severity"] == severity
    assert run["verdict"].startswith(said)
    assert done.code == int(severity == "high" or impl == "AddsASpace")
    assert len(done.out.encode()) < 8000


@pytest.mark.usefixtures("short_sample")
def test_a_rare_fault_is_high_in_the_users_own_texts_and_is_shown_by_group(cli, small, tmp_path):
    rows = [("a\a", "x"), ("b", "x"), ("я\a", "y"), ("ю", "y"), ("э", "y")]
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"text": text, "set": group}) for text, group in rows))
    flags = ("--impl", "python:faulty:DropsBells", "--severity", "high", "--corpus", tmp_path / "a.jsonl")
    done, run = checked(cli, small / "gpt2", tmp_path, *flags, "--group-by", "set", "--text", "c")
    assert done.code == 1
    assert "2 of your 6 texts (33.3%) get wrong ids" in run["verdict"]
    own = {
        (row["by"], row["group"]): (row["differing"], row["texts"]) for row in run["impact"] if row["of"] == "corpus"
    }
    assert own == {
        ("field", "x"): (1, 2),
        ("field", "y"): (1, 3),
        ("script", "Latin"): (1, 3),
        ("script", "Cyrillic"): (1, 3),
        ("file", "--text"): (0, 1),
        ("file", str(tmp_path / "a.jsonl")): (2, 5),
    }
    assert "your texts, by field" in done.out


def test_unknown_tokens_that_are_gained_are_counted(small):
    (run,) = tokparity.check(small / "bert", impl="python:faulty:EAsSnowman", suite="none", texts=["é é", "a"]).runs
    (row,) = (row for row in run.impact if row.by == "script")
    assert row.texts == 2
    assert row.differing == 1
    assert row.tokens == 7
    assert row.tokens_changed == 2
    assert row.unknown_gained == 2


def test_findings_are_in_order_of_severity_and_the_shortest_texts_are_printed(cli, small, tmp_path, cut_suite):
    cut_suite(0, {"edge cases": None, "control characters": 300})
    _, run = checked(cli, small / "gpt2", tmp_path, "--impl", "python:faulty:MapsBellsAndDropsThai")
    assert [finding["severity"] for finding in run["findings"]] == ["high", "low"]
    lengths = [len(difference["text"]) for difference in run["differences"]]
    assert lengths == sorted(lengths)
    assert lengths[-1] < 20


@pytest.mark.usefixtures("short_sample")
def test_the_verdict_on_a_faulty_file_ends_with_a_command_that_mends_it(cli, small, good, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wrong = edited(good("gpt2"), "my model.gguf", {keys.ADD_BOS: False, keys.SPECIAL_IDS["eos"]: 5})
    _, run = checked(cli, small / "gpt2", tmp_path, "--gguf", wrong)
    assert run["verdict"].startswith("The file is at fault: tokenizer.ggml.eos_token_id is 5 and should be")
    assert cli(*shlex.split(run["verdict"].partition("Repair a copy: tokparity ")[2])).code == 0
    assert "The file is sound." in checked(cli, small / "gpt2", tmp_path, "--gguf", "my-model-fixed.gguf")[1]["verdict"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (
            ("--checks", "metadata"),
            "Everyday text was not tried. No fault was found in the model, in the part that was checked.",
        ),
        (
            ("--suite", "none", "--text", "a"),
            "Your text gets the right ids. Everyday text was not tried.",
        ),
        (("--impl", "python:faulty:EncodesOnly"), "no verdict, because not everything could be checked. Not checked:"),
        (("--impl", "python:faulty:AlwaysParses"), ". Not checked: encode parse_special=False, chat, stop, stream."),
        (("--impl", "python:faulty:Refuses"), "refuses to load the file, so no text was checked."),
    ],
)
@pytest.mark.usefixtures("short_sample")
def test_the_verdict_claims_only_what_ran(cli, small, tmp_path, flags, said):
    assert said in checked(cli, small / "gpt2", tmp_path, *flags)[1]["verdict"]


@pytest.mark.usefixtures("short_sample")
def test_a_file_that_leans_on_extension_keys_is_not_plainly_sound(cli, tmp_path):
    model = recipes.byte_level(tmp_path / "m", lambda t: t.add_tokens([recipes.AddedToken("<x>", lstrip=True)]))
    assert "its conversion needs tokparity's extension keys" in checked(cli, model, tmp_path)[1]["verdict"]


@pytest.mark.usefixtures("short_sample")
def test_a_template_that_differs_is_shown_as_a_diff(cli, small, good, tmp_path):
    wrong = edited(good("gpt2"), tmp_path / "w.gguf", {keys.CHAT_TEMPLATE: recipes.CHAT.replace("content", "role")})
    flags = ("--gguf", wrong, "--checks", "metadata", "--report", tmp_path / "r.md")
    done, run = checked(cli, small / "gpt2", tmp_path, *flags)
    assert run["severity"] == "high"
    assert "     -<|user|>{{ m.content }}\n     +<|user|>{{ m.role }}\n" in done.out
    assert "```diff" in (tmp_path / "r.md").read_text()


def test_long_values_are_shown_where_they_part():
    ids = list(range(1000))
    assert show_parted(ids, [*ids[:500], 7], 300) == (
        "<497 equal>+[497, 498, 499, 500, 501, 502, 503, 504, 505, 506, 507, 508]+<491 more>",
        "<497 equal>+[497, 498, 499, 7]",
    )
    assert show_parted("ab", "ac", 300) == ("'ab'", "'ac'")


@pytest.mark.usefixtures("short_sample")
def test_a_publisher_checks_and_repairs_a_folder(cli, small, good, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "quants/sub").mkdir(parents=True)
    for name, values in {"q4": {keys.ADD_BOS: False}, "sub/q8": {keys.ADD_BOS: False}, "f16": {}}.items():
        edited(good("gpt2"), f"quants/{name}.gguf", values)
    done = cli("check", small / "gpt2", "--gguf", "quants", "--report", "r.md")
    sound, faulty = done.out.splitlines()[-2:]
    assert sound.startswith("quants/f16.gguf: ")
    assert "The file is sound." in sound
    assert faulty.startswith("quants/q4.gguf, quants/sub/q8.gguf: The file is at fault")
    first, card = (tmp_path / "r.md").read_text().split("### For the model card")
    assert first.startswith("## Tokenizer parity\n\n`quants/f16.gguf`: In tokparity's own tokenizer")
    assert all(words in card for words in ("`q4.gguf` and `q8.gguf`", "transformers ", "tokenizers ", "`builtin"))
    assert "tokparity fix" not in card

    (tmp_path / "quants/broken.gguf").write_bytes(b"GGUF")
    fixed = cli(*shlex.split(faulty.partition("Repair a copy: tokparity ")[2]))
    assert fixed.code == 2
    assert fixed.out.count("CHANGED") == 2
    assert fixed.err.count("checking the tokenizer") == 1
    assert "broken.gguf" in fixed.err
    assert "3 of 3 at zero differences" in cli("check", small / "gpt2", "--gguf", "quants-fixed").out
    assert cli("fix", "quants", "--model", small / "gpt2", "-o", "quants").code == 2
