"""Restate a conversion of the `llama` family as a BPE that lists its merges, to compare it with a file of that form."""

from typing import NamedTuple

from tokparity.reference import Facts
from tokparity.reference.merge_order import merge_alone
from tokparity.tokenizer.builtin.pre_names import LINES
from tokparity.tokenizer.builtin.stages import stages_of
from tokparity.tokenizer.convert.front import Front, behave_alike
from tokparity.vocab import TokenType, Vocab, keys
from tokparity.vocab.data import OUTSIDE_MODEL
from tokparity.vocab.steps import dump_steps


class Form(NamedTuple):
    """These are a file's values for `model` and `pre`."""

    family: str
    pre: str | None


def restated(ours: Vocab, facts: Facts, form: Form) -> Vocab:
    """Give the same tokenizer in that form, or as it is where only `llama` has standard keys for its words."""
    if ours.family != "llama":
        return ours
    vocab = ours.with_values(
        {
            keys.MODEL: form.family,
            keys.PRE: form.pre,
            keys.MERGES: facts.listed_merges,
            # Nothing reads these, and llama.cpp's converter gives every token of Gemma 4 this one.
            keys.SCORES: [OUTSIDE_MODEL] * len(ours.tokens) if form.family == "gemma4" else None,
            keys.ADD_SPACE_PREFIX: False,
            keys.PREPEND_SCHEME: "first" if ours.get(keys.PREPEND_SCHEME) == "first" else None,
            **dict.fromkeys((*keys.WITH_PATTERNS, keys.X_MERGES, keys.X_UNKNOWN)),
        }
    )
    right, given = stages_of(ours), stages_of(vocab)
    uncut = tuple(step for step in given.split if step != LINES)
    fits = behave_alike(Front(right.normalizer, right.split), Front(given.normalizer, uncut))
    if not fits and {keys.X_NORMALIZER, keys.X_SPLIT}.isdisjoint(ours.fields):
        return ours
    # The cut around line feeds shows only where a merge would cross it, or whole words are looked up.
    crosses = any(left.endswith("\n") != after.startswith("\n") for left, after in facts.merges)
    ranks, runs = facts.merge_ranks, (piece for piece in ours.tokens if not piece.strip("\n"))
    unreachable = any(len(merge_alone(run, ranks)[0]) > 1 for run in runs)
    is_spelled = right.unknown == given.unknown or ours.types.count(TokenType.BYTE) == 256
    return vocab.with_values(
        {
            keys.X_NORMALIZER: None if fits or right.normalizer == given.normalizer else dump_steps(right.normalizer),
            keys.X_SPLIT: None if fits and not (crosses or right.ignore_merges) else dump_steps(right.split),
            keys.X_DECODER: None if right.decoder == given.decoder else dump_steps(right.decoder),
            keys.X_IGNORE_MERGES: right.ignore_merges if right.ignore_merges or unreachable else None,
            keys.X_UNKNOWN: None if is_spelled else right.unknown,
        }
    )
