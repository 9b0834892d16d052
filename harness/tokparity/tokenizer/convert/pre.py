"""The keys of a byte-level BPE's split: `tokenizer.ggml.pre`, and extension keys where no name fits."""

from typing import Any

from tokparity.core.notation import show
from tokparity.reference import Facts
from tokparity.tokenizer.builtin.pre_names import PRE_NAMES, PROVEN_BUILD, TOO_NEW
from tokparity.tokenizer.convert.equal_names import Names, front_of
from tokparity.tokenizer.convert.front import differences, words_of
from tokparity.vocab import keys
from tokparity.vocab.pieces import from_byte_chars
from tokparity.vocab.steps import Steps, dump_steps


def pre_keys(facts: Facts, split: Steps, forced: str | None, warnings: list[str]) -> dict[str, Any]:
    names = Names(facts)
    name = forced or names.right or names.closest()
    values = {keys.PRE: name, keys.ADD_SPACE_PREFIX: names.prefixed}
    exact = {keys.X_SPLIT: dump_steps(split), keys.X_IGNORE_MERGES: names.ignore_merges}
    if name not in PRE_NAMES:
        warnings.append(f"{name!r} is no pre name that tokparity knows; only a runtime that has it will load this file")
        return values | exact
    if name in TOO_NEW:
        why = "" if forced else ", and no name that it knows fits this tokenizer"
        warnings.append(f"llama.cpp {PROVEN_BUILD} refuses a file with pre = {name}{why}. Use a newer build")
    if not forced and name == names.right:
        return values
    problems = {keys.X_SPLIT: _split_problem(names, name), keys.X_IGNORE_MERGES: _merging_problem(names, name)}
    lead = f"--pre {name} does not fit this tokenizer"
    if not forced:
        lead = f"no pre name fits this tokenizer; the closest is {name!r}"
    warnings += [f"{lead}: {problem}" for problem in problems.values() if problem]
    # A forced name is left to mean what it means, so that a check shows what runtimes will do with it.
    return values if forced else values | {key: exact[key] for key, problem in problems.items() if problem}


def misfits(names: Names, name: str) -> list[str]:
    """Say how a name in our table departs from the tokenizer."""
    if not PRE_NAMES[name].byte_level:
        return ["it merges characters, and this tokenizer merges bytes"]
    return list(filter(None, (_split_problem(names, name), _merging_problem(names, name))))


def _split_problem(names: Names, name: str) -> str | None:
    text = None if names.ours == front_of(name) else next(differences(names.ours, front_of(name)), None)
    if text is None:
        return None
    cut = (words_of(front)(text, True) for front in (front_of(name), names.ours))
    given, wanted = (show([from_byte_chars(word).decode(errors="replace") for word in words]) for words in cut)
    return f"it cuts {show(text)} into {given}, not {wanted}"


def _merging_problem(names: Names, name: str) -> str | None:
    if names.merges_alike(name):
        return None
    text = from_byte_chars(names.unreachable or "").decode(errors="replace")
    return f"it has the wrong ignore_merges, which decides whether {show(text)} is one token"
