"""A cause in words. Where no deviation was proven, they claim only what was seen."""

from collections.abc import Mapping, Sequence
from typing import Any

from tokparity.checks.registry import ASKING
from tokparity.core.answers import is_failure, portable
from tokparity.core.cases import Case
from tokparity.core.differences import Difference
from tokparity.core.notation import counted, show, show_parted
from tokparity.diagnose.suspects import Suspects
from tokparity.diagnose.twin import Deviation, Twins
from tokparity.diagnose.unsteady import Unsteady
from tokparity.reference import Facts
from tokparity.report.results import Effect, Finding
from tokparity.vocab import Vocab, keys
from tokparity.vocab.data import type_name

_BRIEF = 80
_GLOSSED = 16
_LISTED = 3


def _brief(value: Any) -> str:
    shown = "absent" if value is None else show(value)
    return shown if len(shown) <= _BRIEF else shown[: _BRIEF - 3] + "..."


def _input(case: Case) -> str:
    line = ASKING[case.operation].line(case, None)
    return _brief(line.given) + "".join(f" with {flag} off" for flag in line.flags_off)


def of_stops(way: str, example: Finding | Effect, facts: Facts) -> str:
    token = f"{show(example.token)} (id {example.token_id})"
    more = f", and the same holds for {counted(example.count - 1, 'more token')}" if example.count > 1 else ""
    if way == "never":
        return f"generation does not stop at {token}, which {facts.stops[example.token_id or 0]}{more}"
    if way == "wrongly":
        return f"generation stops at {token}, which is ordinary text to the model{more}"
    return f"the runtime fails when it is asked whether {token} ends generation{more}"


def of_deviation(deviation: Deviation, example: Difference, twins: Twins) -> str:
    """With the text that the example is taken for, if that text gets the runtime's ids."""
    text = example.text or ""
    if 0 < len(text) <= _GLOSSED and (read := twins.twin([deviation]).normalize(text)) != twins.sound.normalize(text):
        plain = read.strip() if text == text.strip() else read
        if plain != text and twins.sound.gives(Case("encode", plain, example.options), example.result):
            return f"{deviation.sentence()}: {show(text)} is read as {show(plain)}"
    return deviation.sentence()


def of_unsteady(unsteady: Unsteady) -> str:
    given, alone = _input(unsteady.seen.case), _brief(portable(unsteady.alone))
    if not unsteady.after:
        return f"the runtime's answers do not repeat: {given} got this one in the run, and {alone} when asked alone"
    before = ", then ".join(map(_input, unsteady.after[:_LISTED]))
    if len(unsteady.after) > _LISTED:
        before += f" and {counted(len(unsteady.after) - _LISTED, 'more input')}"
    return f"the runtime's answers depend on earlier inputs: {given} gets this one after {before}, and {alone} alone"


def of_observation(features: Mapping[str, Any], example: Difference, searched: bool) -> str:
    check = features["check"]
    if features.get("unclassified"):
        return "these differences were counted, and their cause was not looked for"
    if check == "load":
        return "the implementation refuses the file"
    if "token" in features:
        return f"the runtime does not give a {features['token']} token's piece as the file stores it"
    if check in ("crash", "timeout"):
        does = (
            f"{'it hangs' if check == 'timeout' else 'it crashes'} when it {ASKING[features['operation']].words.does}"
        )
        if features.get("varies"):
            return f"{does} a batch of inputs, though on none of them alone"
        kind = features.get("input", "").split()[1:] if features.get("input", example.text) != example.text else []
        long_text = kind and example.text is not None
        return f"{does} {f'a long text that is mostly of the class {kind[0]!r}' if long_text else 'this input'}"
    inputs, items, seen, _ = ASKING[check].words
    seen = "get an error" if features.get("error") else seen
    if is_failure(example.expected):
        seen = "get ids, though the model's template rejects them"
    if view := features.get("view"):
        return f"Hugging Face's views disagree on some {inputs}, and the runtime answers as the view `{view}` does"
    if features.get("long"):
        inputs, seen = (
            f"long {inputs}",
            f"{seen}; the shortest found has {len(example.given or ''):,} {items}",
        )
    why = (
        "No small change to the tokenizer predicts those answers"
        if searched
        else "tokparity cannot model this tokenizer"
    )
    return f"not explained: some {inputs} {seen}. {why}"


def of_file(guilty: Sequence[str], example: Difference, suspects: Suspects) -> str:
    theirs, ours = suspects.theirs, suspects.good
    if suspects.another_model:
        return f"the file has another model's tokenizer: {suspects.another_model}"
    if ours and keys.TOKENS in guilty and (lost := ours.tokens[len(theirs.tokens) :]):
        some = ", ".join(map(show, lost[:_LISTED])) + (" and more" if len(lost) > _LISTED else "")
        return f"the file lacks {counted(len(lost), 'token')} that the model has: {some}"
    lists = (keys.TOKENS, keys.MERGES, keys.CHARSMAP)
    if example.check == "metadata" and example.token_id is None and len(guilty) == 1 and example.key not in lists:
        if str(example.key).startswith(keys.CHAT_TEMPLATE) and example.result and example.expected:
            return f"{example.key} is not the model's"
        if keys.is_template(str(example.key)) and example.expected:
            return f"the file lacks {example.key}, so a runtime cannot render a conversation as the model does"
        return f"{example.key} is {_brief(example.result)} and should be {_brief(example.expected)}"
    return "; ".join(wrong_key(key, theirs, ours) for key in guilty)


def with_our(key: str, ours: Vocab) -> str:
    value = ours.get(key)
    if value is None:
        return f"without {key}"
    return f"with our {key}" if isinstance(value, tuple | bytes) else f"with {key} = {_brief(value)}"


def wrong_key(key: str, theirs: Vocab, ours: Vocab | None, repaired: bool = False) -> str:
    """A key's wrong and right values."""
    stated, right = theirs.get(key), (ours or theirs).get(key)
    shape = "{} was {} and is now {}" if repaired else "{} is {} and should be {}"
    if stated == right:
        return f"{key} does not match the tokenizer"
    if isinstance(stated, str) and isinstance(right, str):
        return shape.format(key, *show_parted(stated, right, _BRIEF))
    if not isinstance(stated, tuple | bytes) and not isinstance(right, tuple | bytes):
        return shape.format(key, _brief(stated), _brief(right))
    if stated is None or right is None or len(stated) != len(right):
        return shape.format(key, f"a list of {_length(stated)}", f"one of {_length(right)}")
    wrong = [index for index, (one, other) in enumerate(zip(stated, right, strict=True)) if one != other]
    values = [
        type_name(side[wrong[0]]) if key == keys.TOKEN_TYPE else _brief(side[wrong[0]]) for side in (stated, right)
    ]
    more = f", with {len(wrong) - 1:,} more like it" if len(wrong) > 1 else ""
    return shape.format(f"{key}[{wrong[0]}]", *values) + more


def _length(items: Sequence[Any] | None) -> str:
    return counted(len(items), "entry", "entries") if items else "no entries"
