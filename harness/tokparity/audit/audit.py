"""Audit a file against its model: apply the rules, compare the keys, and look for a witness of each that differs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from tokparity.audit import metadata
from tokparity.audit.comparison import Comparison
from tokparity.audit.describe_model import describe_model
from tokparity.audit.description import Description
from tokparity.audit.loaded_model import LoadedModel
from tokparity.audit.rules import RuleHit, apply_rules
from tokparity.audit.turns import how_chats_break, turn_end
from tokparity.audit.witness import Witness, WitnessSearch
from tokparity.checks.registry import applying
from tokparity.checks.visit import Stored
from tokparity.core.cases import Origin, Shard
from tokparity.core.differences import Difference
from tokparity.core.errors import RefusedError
from tokparity.sources.ggufs import GgufFile
from tokparity.vocab import keys


@dataclass(frozen=True)
class KeyFault:
    """Keys of the file that are wrong together. The first names the fault."""

    keys: Sequence[str]
    lines: Sequence[Stored]
    """The differences that the keys show with no runtime. There is at least one."""
    witness: Witness | None
    could_be_asked: bool = True
    """This is false if the built-in tokenizer cannot run the file, so that no witness could be looked for."""
    is_refused: bool = False
    """The built-in tokenizer refuses the file, and loads it with our values for the keys."""
    broken_chat: str | None = None
    """How an everyday chat is broken, beyond its wording, if it is."""


@dataclass(frozen=True, kw_only=True)
class Audit:
    """All that is wrong with a file, or with a model, whichever runtime is given it."""

    comparison: Comparison
    rule_hits: Sequence[RuleHit] = ()
    """The faults that rules find in the file, or with no file in the model."""
    model_hits: Sequence[RuleHit] = ()
    """The faults of the file's model that spoil the expected values, in keys in which the file differs."""
    key_faults: Sequence[KeyFault] = ()
    metadata: Sequence[Stored] = ()
    """The lines of the `metadata` check."""
    notes: Sequence[str] = ()
    could_read_text: bool = True
    """This is false if we cannot convert the model, or cannot run the file, so that only a runtime can tell."""


def audit_model(model: LoadedModel, gguf: GgufFile) -> Audit:
    """Audit a model of which the user gave no file. `gguf` is our own conversion."""
    hits = apply_rules(describe_model(model))
    return Audit(
        comparison=Comparison(gguf.vocab, gguf.vocab, ()),
        rule_hits=[one for one in hits if one.hit.severity],
        metadata=list(metadata.differences(model.reference.facts, gguf.vocab)),
        notes=[one.hit.message for one in hits if not one.hit.severity],
    )


def audit_file(model: LoadedModel, file: Description, own_shards: Callable[[], Iterable[Shard]] = tuple) -> Audit:
    """Audit a described file. `own_shards` yields the user's inputs, on which a fault weighs the most."""
    compared = compare_keys(model, file, own_shards)
    hits = apply_rules(file)
    explains = [*(key for fault in compared.key_faults for key in fault.keys), *_extension_keys(compared.comparison)]
    of_the_model = apply_rules(file.model) if file.model and explains else []
    spoiling = [one for one in of_the_model if one.hit.severity and one.rule.spoils_the_reference]
    return replace(
        compared,
        rule_hits=[one for one in hits if one.hit.severity],
        model_hits=[one for one in spoiling if not set(one.hit.keys).isdisjoint(explains)],
        notes=[one.hit.message for one in hits if not one.hit.severity],
    )


def compare_keys(model: LoadedModel, file: Description, own_shards: Callable[[], Iterable[Shard]] = tuple) -> Audit:
    """Do the part of the audit that needs the model, and apply no rule."""
    reference, vocab = model.reference, file.vocab
    comparison = Comparison(model.vocab_if_convertible(), vocab, model.allowed_keys(vocab))
    lines = list(metadata.differences(reference.facts, vocab))
    checks = applying(reference, vocab) if comparison.differing or not comparison.good else []
    shown = [*lines, *(one for check in checks for one in check.by_the_keys(reference, vocab))]
    search = WitnessSearch(reference, comparison, own_shards) if comparison.good else None
    faults = [_with_chats(fault, comparison, file) for fault in _key_faults(comparison, shown, search)]
    return Audit(
        comparison=comparison, key_faults=faults, metadata=lines, could_read_text=bool(search and search.can_run)
    )


def _with_chats(fault: KeyFault, comparison: Comparison, file: Description) -> KeyFault:
    if not (fault.witness and fault.witness.difference.messages):
        return fault
    right = Description(vocab=comparison.mended(fault.keys))
    return replace(fault, broken_chat=how_chats_break(Description(vocab=file.vocab), right))


def _extension_keys(comparison: Comparison) -> list[str]:
    return comparison.ours.extension_keys if comparison.ours else []


def _key_faults(comparison: Comparison, shown: Sequence[Stored], search: WitnessSearch | None) -> list[KeyFault]:
    """Group the differences by fault, and add the keys that differ with a witness though no check compares them."""
    lines: dict[str, list[Stored]] = {}
    for line in shown:
        lines.setdefault(comparison.fault_of(str(line.key).split()[0]), []).append(line)
    differing = comparison.grouped(key for key in comparison.blamable if not key.startswith(keys.EXTENSION))
    faults = []
    for name in dict.fromkeys([*lines, *differing]):
        its_lines = lines.get(name, [])
        named = [key for line in its_lines for key in str(line.key).split()]
        guilty = list(dict.fromkeys([name, *named, *differing.get(name, ())]))
        witness, is_refused = None, False
        try:
            if search and name in differing:
                witness = search.witness(guilty, its_lines)
        except RefusedError:
            is_refused = search is not None and search.loads_with(guilty)
        could_be_asked = bool(search and (search.can_run or all(map(keys.is_template, guilty))))
        if its_lines or witness or is_refused:
            its_lines = its_lines or [_line_of(name, comparison)]
            faults.append(KeyFault(guilty, its_lines, witness, could_be_asked, is_refused))
    return faults


def _line_of(key: str, comparison: Comparison) -> Stored:
    """Write a key that the `metadata` check does not compare as that check would."""
    assert comparison.good is not None
    right, stated = (_brief(vocab.get(key)) for vocab in (comparison.good, comparison.theirs))
    return Stored(Difference(check="metadata", key=key, expected=right, result=stated), key, Origin())


def _brief(value: object) -> object:
    return f"{len(value):,} entries" if isinstance(value, tuple | bytes) else value


def looks_like_a_fine_tune(model: LoadedModel, file: Description) -> bool:
    """Tell whether the file's EOS ends a turn in its own template, and the model has no template and no such stop."""
    facts, eos = model.reference.facts, file.vocab.special_id("eos")
    if facts.chat_templates or not file.template or eos in facts.stops or eos in facts.named_ids.get("eos", {}):
        return False
    ending = turn_end(file)
    return ending is not None and ending.token_id == eos
