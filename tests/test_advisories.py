"""Advisories name a proven cause and are its first hypothesis. They excuse and assume nothing."""

import json
import runpy

import pytest

import tokparity
from support import ROOT
from tokparity.diagnose import advisories, search
from tokparity.diagnose.advisories.hypotheses import probes
from tokparity.diagnose.advisories.naming import _upgrade
from tokparity.diagnose.twin.kinds import KINDS
from tokparity.sources.models import select_models

DROPS_TABS = '{ kind = "characters", action = "mapped", how = "nothing", which = ["only=0009"] }'
DROPS_Z = DROPS_TABS.replace("0009", "007A")


@pytest.fixture
def advise(tmp_path, monkeypatch, in_process):
    """Writes an advisory for the runtimes of `python:`, whose version is 1.2.3."""
    monkeypatch.chdir(ROOT / "tests")
    monkeypatch.setattr(advisories, "FOLDER", tmp_path)
    advisories.advisories_in.cache_clear()

    def write(name, *deviations, text="a\tb", families=("gpt2",), more=""):
        (tmp_path / "python").mkdir(exist_ok=True)
        (tmp_path / "python" / f"{name}.toml").write_text(
            f'title = "A title"\nlink = "https://example.org/1"\nfamilies = {json.dumps(families)}\nmodel = "gpt2"\n'
            f'deviations = [{", ".join(deviations)}]\nexample = {{ check = "encode", text = {json.dumps(text)} }}\n'
            f'seen_in = ["1.0.0"]\n{more}'
        )

    yield write
    advisories.advisories_in.cache_clear()


def checked(small, fault, *texts):
    return tokparity.check(small / "gpt2", impl=f"python:faulty:{fault}", suite="none", checks="encode", texts=texts)


def test_a_known_bug_is_proven_without_a_search_and_still_fails(small, advise, monkeypatch):
    advise("tabs", DROPS_TABS, more='fixed_in = "2.0.0"')
    monkeypatch.setattr(search, "best_candidate", lambda *_: pytest.fail("the advisory explains every answer"))
    report = checked(small, "DropsTabs", "one\ttwo", "three")
    (finding,) = report.runs[0].findings
    assert finding.proven
    assert finding.advisory.name == "python/tabs"
    assert finding.advisory.link == "https://example.org/1"
    assert finding.advice.startswith("Fixed in 2.0.0: upgrade.")
    assert report.exit_code == 1


def test_an_advisory_is_stored_in_the_report(small, advise):
    advise("tabs", DROPS_TABS, more='fixed_in = "2.0.0"')
    report = checked(small, "DropsTabs", "one\ttwo")
    stored = json.loads(report.to_json())
    assert stored["runs"][0]["findings"][0]["advisory"]["fixed_in"] == "2.0.0"
    assert tokparity.Report.from_data(stored) == report


def test_a_runtime_without_the_bug_is_not_given_it(small, advise):
    advise("tabs", DROPS_TABS)
    assert checked(small, "Right", "one\ttwo").runs[0].findings == []
    (finding,) = checked(small, "TabsAsSpaces", "one\ttwo").runs[0].findings
    assert finding.proven
    assert finding.advisory is None


def test_a_bug_that_the_run_did_not_meet_is_no_finding(small, advise):
    advise("tabs", DROPS_TABS)
    (finding,) = checked(small, "DropsTabsAndZ", "lazy").runs[0].findings
    assert finding.text == "z"
    assert finding.advisory is None


def test_a_second_bug_does_not_hide_under_a_known_one(small, advise):
    advise("tabs", DROPS_TABS)
    found = checked(small, "DropsTabsAndZ", "one\ttwo", "la\tzy").runs[0].findings
    assert {one.text: one.advisory and one.advisory.name for one in found} == {"\t": "python/tabs", "z": None}


def test_an_advisory_that_says_too_much_is_dropped(small, advise):
    advise("controls", DROPS_TABS.replace("only=0009", "category=Cc"))
    (finding,) = checked(small, "DropsTabs", "one\ttwo", "one\ntwo").runs[0].findings
    assert finding.deviation["which"] == ["only=0009"]
    assert finding.advisory is None


def test_an_advisory_for_another_family_is_not_named(small, advise):
    advise("tabs", DROPS_TABS, families=["bert"])
    assert checked(small, "DropsTabs", "one\ttwo").runs[0].findings[0].advisory is None


def test_the_causes_of_one_advisory_are_one_finding(small, advise):
    advise("both", DROPS_TABS, DROPS_Z)
    (finding,) = checked(small, "DropsTabsAndZ", "one\ttwo", "lazy").runs[0].findings
    assert {finding.text, finding.includes[0].text} == {"\t", "z"}


def test_an_advisorys_tokens_are_also_tried_unparsed_where_an_added_one_shows_it():
    (advisory,) = (one for one in advisories.advisories_in("llama-cpp") if one.name.endswith("/special-by-spelling"))
    assert {case.options.parse_special for case in probes(advisory) if case.given == "</s>"} == {True, False}


def test_an_advisory_about_some_tokens_does_not_cover_others():
    (advisory,) = (one for one in advisories.advisories_in("llama-cpp") if one.name.endswith("/special-by-spelling"))
    assert advisory.describes({"kind": "stop", "stops": "wrongly"}, {"</s>"})
    assert not advisory.describes({"kind": "stop", "stops": "wrongly"}, {"</s>", "the"})
    assert not advisory.describes({"kind": "retyped", "way": "special", "pieces": ["</s>", "<think>"]})


@pytest.mark.parametrize(
    ("version", "advice"),
    [
        ("5649", "Fixed in v0.9.0: upgrade."),
        ("9222", "Fixed in v0.9.0: upgrade."),
        ("3.20.0 (llama.cpp v0.8.1)", "Fixed in v0.9.0: upgrade."),
        ("b10400", "Fixed in v0.9.0: upgrade, if your build is older."),
        ("sha256:0123456789ab", "Fixed in v0.9.0: upgrade, if your build is older."),
        ("3.22.3 (llama.cpp v0.9.0)", "This was right in v0.9.0, so it has come back: please report that."),
    ],
)
def test_an_upgrade_is_promised_only_to_a_build_that_is_older(version, advice):
    (advisory,) = (one for one in advisories.advisories_in("llama-cpp") if one.name.endswith("/marks-are-not-letters"))
    assert _upgrade(advisory, version) == advice


@pytest.mark.parametrize("advisory", advisories.advisories_in("*"), ids=lambda advisory: advisory.name)
def test_each_file_is_whole(advisory):
    kinds = {kind.deviation.kind for kind in KINDS} | {"stop", "pair", "length"}
    assert all(form.get("kind") in kinds or form["check"] == "crash" for form in advisory.deviations)
    assert advisory.seen_in, "run `make advisories`"
    assert select_models([advisory.model], ROOT / "vocabs/models.toml")[0].source != advisory.model


def test_rules_lists_and_explains_advisories(cli):
    assert "llama-cpp/no-nfc" in cli("rules").out
    assert "Fixed in v0.9.0." in " ".join(cli("rules", "llama-cpp/marks-are-not-letters").out.split())


def test_the_page_is_current():
    page = runpy.run_path(ROOT / "scripts/generate_advisories_page.py")["page"]()
    assert (ROOT / "docs/advisories.md").read_text("utf-8") == page, "run `make tables`"
