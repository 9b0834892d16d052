"""`decide`, on plain values: severity, the table of coverage, excuses and the exit code."""

import copy
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from causes import DONE, EVERYDAY, LINES, OWN, RARE, cause, covering, decided, entry_for, refused
from tokparity.audit.witness import Witness
from tokparity.checks.coverage import Covered, State
from tokparity.checks.registry import CHECKS
from tokparity.core.cases import Origin
from tokparity.core.differences import BLAMES, SEVERITIES
from tokparity.core.errors import TokparityError
from tokparity.decide.baseline import Baseline, Owner, baseline_for
from tokparity.decide.decide import decide
from tokparity.decide.exit import exit_code
from tokparity.decide.outcome import Policy
from tokparity.diagnose.cause import Diagnosis


@pytest.mark.parametrize(
    ("one", "severity"),
    [
        (cause("encode", EVERYDAY), "high"),
        (cause("encode", OWN), "high"),
        (cause("chat", EVERYDAY), "high"),
        (cause("stop", Origin(required=True)), "high"),
        (cause("load"), "high"),
        (replace(cause("metadata", blame="file"), audited=Witness(LINES["chat"], EVERYDAY)), "high"),
        (cause("metadata", blame="file"), "medium"),
        (cause("decode", EVERYDAY), "medium"),
        (cause("stream", OWN), "medium"),
        (cause("stop"), "medium"),
        (cause("crash"), "medium"),
        (cause("encode", varies=True), "medium"),
        (cause("encode"), "low"),
        (cause("chat"), "low"),
        (cause("decode"), "low"),
    ],
)
def test_severity(one, severity):
    assert decided(one).judged[0].severity == severity


@pytest.mark.parametrize(("chat", "severity"), [(DONE, "medium"), (Covered(State.CANNOT_ASK, "no"), "high")])
def test_a_fault_that_neither_reader_could_weigh_is_high(chat, severity):
    fault = replace(cause("metadata", blame="file"), is_weighed=False)
    assert decided(fault, coverage=covering(chat=chat)).judged[0].severity == severity


def in_part(**counts):
    return Covered(State.IN_PART, "some went unasked", **counts)


@pytest.mark.parametrize(
    ("check", "covered", "status", "if_named", "is_told"),
    [
        ("chat", DONE, "pass", "pass", False),
        ("chat", Covered(State.NO_USE, "why"), "pass", "error", False),
        ("chat", Covered(State.NO_INPUT, "why"), "pass", "error", True),
        ("encode", Covered(State.NO_INPUT, "why"), "error", "error", True),
        ("stop", Covered(State.CANNOT_ASK, "why"), "pass", "error", True),
        ("decode", Covered(State.CANNOT_ASK, "why"), "error", "error", True),
        ("chat", Covered(State.CANNOT_ASK, "why", own_unasked=1), "error", "error", True),
        ("encode", in_part(asked=1), "pass", "pass", True),
        ("encode", in_part(asked=90, unlisted=10), "pass", "pass", True),
        ("encode", in_part(asked=89, unlisted=11), "error", "error", True),
        ("encode", in_part(asked=1000, own_unasked=1), "error", "error", True),
        ("chat", Covered(State.BROKE, "why"), "error", "error", True),
    ],
)
def test_the_table_of_coverage(check, covered, status, if_named, is_told):
    outcome = decided(coverage=covering(**{check: covered}))
    assert outcome.status == status
    assert (check in outcome.state.lower().partition("not checked: ")[2]) == is_told
    assert outcome.state.startswith("There is no verdict") == (status == "error")
    assert decided(coverage=covering(**{check: covered}), checks_named=True).status == if_named


def test_a_check_that_the_baseline_ran_and_the_runtime_cannot_be_asked_is_warned_of():
    coverage = covering(chat=Covered(State.CANNOT_ASK, "no server"))
    assert decided(coverage=coverage).warnings == []
    assert decided(coverage=coverage, accepted_checks=CHECKS).warnings == [
        "the known differences were accepted with chat, which llama.cpp@9222 cannot be asked"
    ]


def test_a_refusal_fails_and_excusing_it_passes_nothing():
    refusal, coverage = cause("load"), refused(covering())
    assert decided(refusal, coverage=coverage).status == "fail"
    assert decided(refusal, coverage=coverage, fail_on=["file"]).status == "error"
    assert decided(refusal, coverage=coverage, entries=[entry_for(refusal)]).status == "error"


def test_what_was_found_before_an_error_is_kept_and_nothing_is_called_fixed():
    stopped = replace(covering(), error=TokparityError("it went away"))
    outcome = decided(cause("metadata", blame="file"), coverage=stopped, entries=[entry_for(cause())])
    assert outcome.error == "it went away"
    assert [one.cause.blame for one in outcome.judged] == ["file"]
    assert outcome.fixed == []


def test_an_unknown_blame_fails_under_any_gate_of_blames():
    assert decided(cause(blame="unknown"), fail_on=["file"]).status == "fail"
    assert decided(cause(blame="format"), fail_on=["file"]).status == "pass"


def test_an_entry_excuses_its_own_cause_and_fails_once_that_has_ended():
    known = [entry_for(cause())]
    assert decided(cause(), entries=known).status == "pass"
    assert decided(cause(), cause("decode"), entries=known).status == "fail"
    assert decided(entries=known).status == "fail"
    assert decided(entries=known, fixed_fails=False).status == "pass"


def test_a_known_crash_excuses_no_far_shorter_one():
    shorter = cause("crash", line=replace(LINES["crash"], text="m" * 99))
    assert not decided(shorter, entries=[entry_for(cause("crash"))]).judged[0].known


@pytest.mark.parametrize("revision", [1, 2, 3])
@pytest.mark.parametrize("one", [cause("encode"), cause("stop"), cause("chat", OWN), cause("file", blame="file")])
def test_a_baseline_of_any_age_excuses_only_what_it_lists(one, revision):
    listed = cause("decode")
    assert decided(listed, entries=[entry_for(listed)], revision=revision).status == "pass"
    assert decided(listed, one, entries=[entry_for(listed)], revision=revision).status == "fail"


@pytest.mark.parametrize(
    ("statuses", "code", "under_git_bisect"),
    [(["pass"], 0, 0), (["pass", "fail"], 1, 1), (["fail", "error"], 2, 128), ([], 2, 128), (["skipped"], 2, 128)],
)
def test_the_exit_code(statuses, code, under_git_bisect):
    assert exit_code(statuses) == code
    assert exit_code(statuses, git_bisect=True) == under_git_bisect


def test_git_bisect_skips_a_runtime_that_is_unavailable():
    assert exit_code(["error"], git_bisect=True, is_unavailable=True) == 125


CAUSES = st.lists(
    st.builds(cause, st.sampled_from(list(LINES)), st.sampled_from([RARE, EVERYDAY, OWN]), st.sampled_from(BLAMES)),
    max_size=3,
    unique_by=lambda one: one.signature,
)
COUNT = st.integers(0, 2)
COVERED = st.builds(
    Covered, st.sampled_from(State), st.just("why"), asked=st.just(9), unlisted=COUNT, own_unasked=COUNT
)
COVERAGE = st.dictionaries(st.sampled_from(CHECKS), COVERED, max_size=2).map(lambda states: covering(**states))
POLICY = st.builds(Policy, st.sets(st.sampled_from(BLAMES)), st.sampled_from(SEVERITIES), st.booleans(), st.booleans())


@settings(max_examples=300)
@given(COVERAGE, CAUSES, POLICY, st.data())
def test_exit_0_means_that_nothing_broke_and_that_every_cause_may_pass(coverage, causes, policy, data):
    accepted = [one for one in causes if data.draw(st.booleans())]
    inputs = (coverage, Diagnosis(causes), Baseline([entry_for(one) for one in accepted]), policy)
    before = copy.deepcopy(inputs)
    outcome = decide(*inputs)
    assert inputs == before
    assert sorted(repr(one.cause) for one in outcome.judged) == sorted(map(repr, causes))
    if exit_code([outcome.status]) == 0:
        assert all(one.state is not State.BROKE and not one.own_unasked for one in coverage.checks.values())
        for one in (one for one in outcome.judged if one.cause not in accepted):
            is_lighter = SEVERITIES.index(one.severity) > SEVERITIES.index(policy.severity)
            assert is_lighter or one.cause.blame not in (*policy.fail_on, "unknown")


RECORD = st.builds(Baseline, CAUSES.map(lambda causes: list(map(entry_for, causes))), st.integers(1, 3))


def records_of(model):
    names = (
        st.sampled_from(["llama.cpp@9222", "llama.cpp@1", "builtin"]),
        st.sampled_from("ab"),
        st.sampled_from("xy"),
    )
    return st.dictionaries(st.builds(Owner, st.just(model), *names), RECORD, max_size=2)


@given(records_of("m"), records_of("another"), CAUSES)
def test_nothing_in_another_models_record_changes_a_run(own, others, causes):
    def outcome(known):
        baseline = baseline_for(known, Owner("m", "llama.cpp@9222", "a", "x"))
        return decide(covering(), Diagnosis(causes), baseline, Policy())

    assert outcome(own | others) == outcome(own)
