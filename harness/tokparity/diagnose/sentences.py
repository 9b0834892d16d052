"""A cause in words. Where no deviation was proven, they claim only what was seen.

A twin is the built-in tokenizer with some deviations (small edits), and the `sound` twin has none. `theirs` is the
user's file, and `ours` (or `good`) is our conversion of its model.
"""

import itertools
from collections.abc import Sequence
from typing import Any

from tokparity.checks.registry import ASKING
from tokparity.core.answers import is_failure, portable
from tokparity.core.cases import Case
from tokparity.core.differences import Difference
from tokparity.core.notation import counted, read_as, show, show_parted
from tokparity.diagnose.everyday_words import everyday_word
from tokparity.diagnose.key_twins import KeyTwins
from tokparity.diagnose.signature import Signature
from tokparity.diagnose.twin import Deviation, Twin, Twins
from tokparity.diagnose.twin.kinds.characters import Characters
from tokparity.diagnose.unsteady import Unsteady
from tokparity.tokenizer.builtin import charclass
from tokparity.tokenizer.builtin.unicode_forms import compose
from tokparity.vocab import Vocab, keys
from tokparity.vocab.data import FAMILIES, OTHER_FAMILIES, type_name

_MAX_VALUE_LENGTH = 80
_MAX_ILLUSTRATED_LENGTH = 16
_MAX_LISTED = 3


def _brief(value: Any) -> str:
    """Format a value for a sentence, truncated if long. None is "absent"."""
    shown = "absent" if value is None else show(value)
    return shown if len(shown) <= _MAX_VALUE_LENGTH else shown[: _MAX_VALUE_LENGTH - 3] + "..."


def _input(case: Case) -> str:
    """Format a case's input, with the flags that are off."""
    line = ASKING[case.operation].line(case, None)
    return _brief(line.given) + "".join(f" with {flag} off" for flag in line.flags_off)


def of_deviation(
    deviation: Deviation, example: Difference, twins: Twins, found: Sequence[Deviation] = ()
) -> tuple[str, str]:
    """Return a sentence on what a deviation does, and a second that shows it on an everyday word, or "".

    Only a short non-ASCII example gets the second. Its word is one that the others in `found` do not change further.
    """
    does = deviation.sentence_beside(twins.sound) if isinstance(deviation, Characters) else deviation.sentence()
    text = example.text or ""
    having = twins.twin([deviation])
    if not 0 < len(text) <= _MAX_ILLUSTRATED_LENGTH:
        return does, ""
    is_obscure = not text.isascii() and "encode" in deviation.operations
    if is_obscure and (word := everyday_word(having, twins.sound, twins.twin((*found, deviation)))):
        return does, _on_a_word(word, having, twins.sound)
    if (read := having.normalize(text)) != twins.sound.normalize(text):
        plain = read.strip() if text == text.strip() else read
        is_the_result = plain != text and twins.sound.gives(Case("encode", plain, example.options), example.result)
        if is_the_result and not does.endswith(shown := read_as(text, plain)):
            return f"{does}: {shown}", ""
    return does, ""


def _spelled(word: str) -> str:
    """Show a word, and spell out its first accent that is stored apart and could pass for part of its letter."""
    apart = (pair for pair in itertools.pairwise(word) if charclass.category(pair[1]) == "Mn")
    letter, accent = next((pair for pair in apart if len(compose("".join(pair))) == 1), ("", ""))
    return show(word) + (f" (with {letter} + U+{ord(accent):04X})" if accent else "")


def _on_a_word(word: str, having: Twin, sound: Twin) -> str:
    """Say how the twin `having` a deviation treats a word, compared with the `sound` twin, which has none."""
    read, right = (twin.normalize(word).strip() for twin in (having, sound))
    if compose(read) == compose(right):
        return f"That changes the ids of the word {_spelled(word)}"
    if read == word:
        return f"So the word {_spelled(word)} does not become {show(compose(right))}"
    instead = "" if compose(right) == word else f", and not into {show(compose(right))}"
    return f"That turns the word {_spelled(word)} into {show(read)}{instead}"


def of_unsteady(unsteady: Unsteady) -> str:
    """Say that the runtime's answers do not repeat, and after which inputs if that is known."""
    given, alone = _input(unsteady.seen.case), _brief(portable(unsteady.alone))
    if not unsteady.after:
        return f"the runtime's answers do not repeat: {given} got this one in the run, and {alone} when asked alone"
    before = ", then ".join(map(_input, unsteady.after[:_MAX_LISTED]))
    if len(unsteady.after) > _MAX_LISTED:
        before += f" and {counted(len(unsteady.after) - _MAX_LISTED, 'more input')}"
    return f"the runtime's answers depend on earlier inputs: {given} gets this one after {before}, and {alone} alone"


def of_refusal(signature: Signature, reads_model: bool) -> str:
    """Say that the runtime does not load the file, or the model if it `reads_model`, and why if that is known."""
    if reads_model:
        return "the library does not load the model"
    if not (family := dict(signature.features).get("family")):
        return "the implementation refuses the file"
    known = "it is too old" if family in (*FAMILIES, *OTHER_FAMILIES) else "nor does llama.cpp v0.9.0"
    return f"the implementation does not know the family {show(family)}; {known}"


def of_crash(signature: Signature, example: Difference) -> str:
    """Say on what input, and in which operation, the runtime crashes or hangs."""
    does = f"it {'hangs' if example.check == 'timeout' else 'crashes'} when it {ASKING[signature.operation].words.does}"
    if signature.varies:
        return f"{does} a batch of inputs, though on none of them alone"
    # The signature of a long text holds "long CLASS" in place of the text.
    if example.text not in (None, signature.input) and (classes := signature.input.split()[1:]):
        return f"{does} a long text that is mostly of the class {classes[0]!r}"
    return f"{does} this input"


def of_unexplained(signature: Signature, example: Difference, searched: bool) -> tuple[str, str]:
    """Say what was seen, and in a second sentence why it has no cause."""
    words = ASKING[signature.check].words
    inputs = words.inputs  # Such as "texts".
    if view := signature.view:
        return f"Hugging Face's views disagree on some {inputs}, and the runtime answers as the view `{view}` does", ""
    seen = "get an error" if signature.error else words.differ
    if is_failure(example.expected):
        seen = "get ids, though the model's template rejects them"
    if signature.long:
        inputs = f"long {inputs}"
        seen = f"{seen}; the shortest found has {len(example.given or ''):,} {words.items}"
    why = "No small change to the tokenizer predicts those answers"
    return f"not explained: some {inputs} {seen}", why if searched else "tokparity cannot model this tokenizer"


def of_placed(place: str, reason: str, unplaced: str, signature: Signature) -> tuple[str, str]:
    """Say where an example goes wrong, and why that is believed. Where a view agrees, `unplaced` says so first."""
    if signature.view:
        return unplaced, f"In the example, {place} (placed, not proven)"
    return place, f"This is placed, not proven: {reason}"


def of_file(guilty: Sequence[str], example: Difference, key_twins: KeyTwins) -> str:
    """Say what is wrong with the file's keys `guilty`, in the most specific words that apply."""
    theirs, ours = key_twins.theirs, key_twins.good
    if key_twins.another_model:
        return f"the file has another model's tokenizer: {key_twins.another_model}"
    if ours and keys.TOKENS in guilty and (lost := ours.tokens[len(theirs.tokens) :]):
        some = ", ".join(map(show, lost[:_MAX_LISTED])) + (" and more" if len(lost) > _MAX_LISTED else "")
        return f"the file lacks {counted(len(lost), 'token')} that the model has: {some}"
    lists = (keys.TOKENS, keys.MERGES, keys.CHARSMAP)
    if example.key and example.token_id is None and len(guilty) == 1 and example.key not in lists:
        if str(example.key).startswith(keys.CHAT_TEMPLATE) and example.result and example.expected:
            return f"{example.key} is not the model's"
        if keys.is_template(str(example.key)) and example.expected:
            return f"the file lacks {example.key}, so a runtime cannot render a conversation as the model does"
        return f"{example.key} is {_brief(example.result)} and should be {_brief(example.expected)}"
    return "; ".join(wrong_key(key, theirs, ours) for key in guilty)


def with_our(key: str, ours: Vocab) -> str:
    """Return a phrase for a file that has our value of a key, such as "with KEY = 1" or "without KEY"."""
    value = ours.get(key)
    if value is None:
        return f"without {key}"
    return f"with our {key}" if isinstance(value, tuple | bytes) else f"with {key} = {_brief(value)}"


def wrong_key(key: str, theirs: Vocab, ours: Vocab | None, repaired: bool = False) -> str:
    """Say what a key's value is and should be, or what it was and is after a repair."""
    stated, right = theirs.get(key), (ours or theirs).get(key)
    shape = "{} was {} and is now {}" if repaired else "{} is {} and should be {}"
    if stated == right:
        return f"{key} does not match the tokenizer"
    if isinstance(stated, str) and isinstance(right, str):
        return shape.format(key, *show_parted(stated, right, _MAX_VALUE_LENGTH))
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
    """Return a phrase for the length of a list, such as "3 entries". An empty or absent one has "no entries"."""
    return counted(len(items), "entry", "entries") if items else "no entries"
