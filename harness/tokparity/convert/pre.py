"""Choose `tokenizer.ggml.pre` for a byte-level BPE by how the tokenizer behaves."""

import itertools
from collections.abc import Iterable
from typing import Any

from tokparity.builtin.pre_names import PRE_NAMES
from tokparity.convert.behaviour import Front, behave_alike, differences, words_of
from tokparity.corpus.edge_cases import EDGE_CASES
from tokparity.notation import show
from tokparity.reference import Facts
from tokparity.reference.merge_order import merge_alone, pair_ranks
from tokparity.vocab import keys
from tokparity.vocab.pieces import from_byte_chars
from tokparity.vocab.steps import BYTES, PREFIX_SPACE, Steps, dump_steps


def pre_keys(facts: Facts, split: Steps, forced: str | None, warnings: list[str]) -> dict[str, Any]:
    prefixed = split[0] == PREFIX_SPACE
    ours, ignore_merges = Front((), split[prefixed:]), bool(facts.model.get("ignore_merges"))
    name = forced or _best_name(facts, ours, ignore_merges)
    values = {keys.PRE: name, keys.ADD_SPACE_PREFIX: prefixed}
    exact = {keys.X_SPLIT: dump_steps(split), keys.X_IGNORE_MERGES: ignore_merges}
    if name not in PRE_NAMES:
        warnings.append(f"{name!r} is no pre name that tokparity knows; only a runtime that has it will load this file")
        return values | exact
    problems = {
        keys.X_SPLIT: _split_problem(ours, name),
        keys.X_IGNORE_MERGES: _merging_problem(facts) if PRE_NAMES[name].ignore_merges != ignore_merges else None,
    }
    lead = (
        f"--pre {name} does not fit this tokenizer"
        if forced
        else f"no pre name fits this tokenizer; the closest is {name!r}"
    )
    warnings += [f"{lead}: {problem}" for problem in problems.values() if problem]
    # A forced name is left to mean what it means, so that a check shows what runtimes will do with it.
    return values if forced else values | {key: exact[key] for key, problem in problems.items() if problem}


def _front(name: str) -> Front:
    return Front((), (*PRE_NAMES[name].split, BYTES))


def _best_name(facts: Facts, ours: Front, ignore_merges: bool) -> str:
    oldest: dict[tuple[Front, bool], str] = {}
    for name, pre in PRE_NAMES.items():
        if pre.byte_level:
            oldest.setdefault((_front(name), pre.ignore_merges), name)
    names = sorted(oldest.values(), key=lambda name: PRE_NAMES[name].ignore_merges != ignore_merges)
    if fitting := next((name for name in names if behave_alike(ours, _front(name))), None):
        return fitting
    pairs = _joined_pairs(facts)

    def distance(name: str) -> tuple[int, int]:
        one, other = words_of(ours), words_of(_front(name))
        differing = [text for text in EDGE_CASES if one(text, True) != other(text, True)]
        return sum(_may_change_ids(one(text, True), other(text, True), pairs) for text in differing), len(differing)

    return min(names, key=distance)


def _joined_pairs(facts: Facts) -> set[str] | None:
    """The neighbours that some merge joins; None under `ignore_merges`, where every cut may matter."""
    return None if facts.model.get("ignore_merges") else {left[-1:] + right[:1] for left, right in facts.merges}


def _may_change_ids(ours: list[str], theirs: list[str], pairs: set[str] | None) -> bool:
    """A cut that no merge would cross changes nothing."""
    text = "".join(ours)
    if pairs is None or text != "".join(theirs):
        return True
    cuts = set(itertools.accumulate(map(len, ours))) ^ set(itertools.accumulate(map(len, theirs)))
    return any(text[at - 1 : at + 1] in pairs for at in cuts)


def _split_problem(ours: Front, name: str) -> str | None:
    text = None if ours == _front(name) else next(differences(ours, _front(name)), None)
    if text is None:
        return None
    given, wanted = (_plain(words_of(front)(text, True)) for front in (_front(name), ours))
    return f"it cuts {show(text)} into {given}, not {wanted}"


def _plain(words: Iterable[str]) -> str:
    return show([from_byte_chars(word).decode(errors="replace") for word in words])


def _merging_problem(facts: Facts) -> str | None:
    """`ignore_merges` matters only if some piece is not what the merges make of its characters."""
    ranks = pair_ranks(facts.merges)
    for token_id, piece in enumerate(facts.pieces):
        if piece and token_id not in facts.added and len(merge_alone(piece, ranks)[0]) > 1:
            text = from_byte_chars(piece).decode(errors="replace")
            return f"it has the wrong ignore_merges, which decides whether {show(text)} is one token"
    return None
