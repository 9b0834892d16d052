"""The shrinker and its passes. Their quality is counted in calls of the predicate."""

import json

import pytest

from tokparity.checks import chat_passes, passes
from tokparity.core.answers import EncodeOptions
from tokparity.core.cases import Case
from tokparity.core.chats import dump
from tokparity.core.shrinker import EXACT_LENGTH, rank, shrink

ON_TEXTS = (passes.cut_ends, passes.delete_stretches, passes.default_flags, passes.plainer_characters)
ON_IDS = (passes.cut_ends, passes.delete_stretches, passes.lower_ids)
PROSE = "The quick brown fox jumps over the lazy dog. "


def shrunk(given, fails, using=ON_TEXTS):
    """The smallest input that fails, and each case that was tried on the way."""
    tried = []
    best = shrink(Case("encode", given), lambda case: tried.append(case) or fails(case.given), using)
    return best.given, tried


@pytest.mark.parametrize(
    ("given", "fails", "smallest", "most_calls"),
    [
        pytest.param(PROSE, lambda text: True, "", 1, id="any text"),
        pytest.param(PROSE + "\t" + PROSE, lambda text: "\t" in text, "\t", 130, id="one character"),
        pytest.param(PROSE * 9999 + "\t" + PROSE * 9999, lambda text: "\t" in text, "\t", 200, id="in a long text"),
        pytest.param(PROSE, lambda text: "q" in text and "z" in text, "qz", 90, id="two that are far apart"),
        pytest.param("Ünïcödé", lambda text: not text.isascii(), "\x80", 135, id="the plainest of a class"),
        pytest.param(PROSE * 100, lambda text: len(text) > 1000, "a" * 1001, 100, id="a length"),
    ],
)
def test_a_text_shrinks_to_the_smallest_in_few_calls(given, fails, smallest, most_calls):
    best, tried = shrunk(given, fails)
    assert best == smallest
    assert len(tried) <= most_calls


def test_ids_shrink_to_the_fewest_and_lowest():
    best, tried = shrunk(tuple(range(500, 0, -1)), lambda ids: len(ids) >= 2 and 77 in ids, ON_IDS)
    assert best == (0, 77)
    assert len(tried) <= 130


def test_no_case_is_tried_twice():
    _, tried = shrunk(PROSE * 3, lambda text: text.count("o") > 3)
    assert len(set(tried)) == len(tried)


def test_an_input_that_alone_fails_is_returned_as_it_is():
    assert shrunk(PROSE, PROSE.__eq__)[0] == PROSE


def test_a_very_long_input_is_shrunk_only_roughly():
    limit = 5 * EXACT_LENGTH
    best, tried = shrunk(PROSE * 20_000, lambda text: len(text) > limit)
    assert limit < len(best) < 1.01 * limit
    assert len(tried) <= 110


def test_the_shrinker_stops_when_its_budget_is_spent():
    def endless(shrinker):
        for point in range(0x100, 0x10000):
            shrinker.consider_input(chr(point))

    assert len(shrunk("ab", lambda text: False, [endless])[1]) <= 6000


def test_only_a_flag_that_the_failure_needs_stays_off():
    start = Case("encode", "a", EncodeOptions(add_special=False, parse_special=False))
    best = shrink(start, lambda case: not case.options.parse_special, ON_TEXTS)
    assert best.options == EncodeOptions(parse_special=False)


def test_shorter_goes_before_plainer_and_plainer_before_the_default_flags():
    bare = EncodeOptions(add_special=False)
    ordered = [Case("encode", "a"), Case("encode", "a", bare), *(Case("encode", text) for text in (*"z0 A!é", "aa"))]
    assert sorted(set(ordered), key=rank) == ordered


def test_a_crash_shrinks_along_round_lengths_and_kills_the_runtime_once():
    best, tried = shrunk("m" * 200_000, lambda text: len(text) > 31_234, [passes.down_the_ladder])
    assert len(best) == 50_000
    assert sum(len(case.given) > 31_234 for case in tried) == 1


def test_a_conversation_loses_whole_rounds_where_the_roles_must_take_turns():
    def fails(turns):
        return "user 3" in turns and all(turn.startswith("user") == (at % 2 == 0) for at, turn in enumerate(turns))

    turns = ("user 1", "model 1", "user 2", "model 2", "user 3")
    assert shrunk(turns, fails, [chat_passes.delete_rounds])[0] == ("user 3",)


def test_a_message_keeps_its_role_and_loses_the_content_and_arguments_that_do_not_matter():
    call = {"function": {"name": "find", "arguments": {"city": "Paris", "days": 3}}}
    message = {"role": "assistant", "content": PROSE, "tool_calls": [call]}
    (best,), tried = shrunk((dump(message),), lambda parts: "days" in parts[0], [chat_passes.smaller_parts])
    smaller_call = {"function": {"name": "find", "arguments": {"days": 3}}}
    assert json.loads(best) == {"role": "assistant", "content": "", "tool_calls": [smaller_call]}
    assert len(tried) <= 5
