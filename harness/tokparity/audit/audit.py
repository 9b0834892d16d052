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
    """An input that is wrong with the file and right with our values for the keys, if one was found."""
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
    """The file's keys beside those of our conversion."""
    rule_hits: Sequence[RuleHit] = ()
    """What the rules find in the GGUF. If the user gave no GGUF, what they find in the model."""
    model_hits: Sequence[RuleHit] = ()
    """What the rules find in the GGUF's source model, where that makes the expected values wrong for a key in which the
    GGUF differs. The GGUF is not to blame for those differences.
    """
    key_faults: Sequence[KeyFault] = ()
    """The groups of keys that differ from the model."""
    metadata: Sequence[Stored] = ()
    """The lines of the `metadata` check."""
    notes: Sequence[str] = ()
    """The messages of rule hits that have no severity, and so are not findings."""
    could_read_text: bool = True
    """This is false if we cannot convert the model, or cannot run the file, so that only a runtime can tell."""


def audit_model(model: LoadedModel, gguf: GgufFile) -> Audit:
    """Audit a model of which the user gave no file. `gguf` is our own conversion."""
    hits = apply_rules(describe_model(model))
    return Audit(
        comparison=Comparison(gguf.vocab, gguf.vocab, allowed=()),
        rule_hits=[one for one in hits if one.hit.severity],
        metadata=list(metadata.differences(model.reference.facts, gguf.vocab)),
        notes=[one.hit.message for one in hits if not one.hit.severity],
    )


def audit_file(model: LoadedModel, file: Description, own_shards: Callable[[], Iterable[Shard]] = tuple) -> Audit:
    """Compare a GGUF's keys with its model, and apply the rules. `own_shards` yields the user's inputs, which are
    searched for witnesses too.
    """
    compared = compare_keys(model, file, own_shards)
    hits = apply_rules(file)
    differing_keys = [
        *(key for fault in compared.key_faults for key in fault.keys),
        *_extension_keys(compared.comparison),
    ]
    hits_in_model = apply_rules(file.model) if file.model and differing_keys else []
    spoiling = [one for one in hits_in_model if one.hit.severity and one.rule.spoils_the_reference]
    return replace(
        compared,
        rule_hits=[one for one in hits if one.hit.severity],
        model_hits=[one for one in spoiling if not set(one.hit.keys).isdisjoint(differing_keys)],
        notes=[one.hit.message for one in hits if not one.hit.severity],
    )


def compare_keys(model: LoadedModel, file: Description, own_shards: Callable[[], Iterable[Shard]] = tuple) -> Audit:
    """Do the part of the audit that needs the model, and apply no rule."""
    reference = model.reference
    vocab = file.vocab
    comparison = Comparison(model.vocab_if_convertible(), vocab, model.allowed_keys(vocab))
    lines = list(metadata.differences(reference.facts, vocab))
    checks = applying(reference, vocab) if comparison.differing or not comparison.good else []
    differences = [*lines, *(one for check in checks for one in check.by_the_keys(reference, vocab))]
    search = WitnessSearch(reference, comparison, own_shards) if comparison.good else None
    faults = [_with_chats(fault, comparison, file) for fault in _key_faults(comparison, differences, search)]
    return Audit(
        comparison=comparison, key_faults=faults, metadata=lines, could_read_text=bool(search and search.can_run)
    )


def _with_chats(fault: KeyFault, comparison: Comparison, file: Description) -> KeyFault:
    """Return the fault with `broken_chat` filled in, if its witness is a conversation."""
    if not (fault.witness and fault.witness.difference.messages):
        return fault
    right = Description(vocab=comparison.mended(fault.keys))
    return replace(fault, broken_chat=how_chats_break(Description(vocab=file.vocab), right))


def _extension_keys(comparison: Comparison) -> list[str]:
    return comparison.ours.extension_keys if comparison.ours else []


def _key_faults(comparison: Comparison, differences: Sequence[Stored], search: WitnessSearch | None) -> list[KeyFault]:
    """Group the differences by fault, and add the keys that differ with a witness though no check compares them."""
    lines: dict[str, list[Stored]] = {}
    for line in differences:
        lines.setdefault(comparison.fault_of(str(line.key).split()[0]), []).append(line)
    differing = comparison.grouped(key for key in comparison.blamable if not key.startswith(keys.EXTENSION))
    faults = []
    for name in dict.fromkeys([*lines, *differing]):
        its_lines = lines.get(name, [])
        named = [key for line in its_lines for key in str(line.key).split()]
        fault_keys = list(dict.fromkeys([name, *named, *differing.get(name, ())]))
        witness = None
        is_refused = False
        try:
            if search and name in differing:
                witness = search.witness(fault_keys, its_lines)
        except RefusedError:
            is_refused = search is not None and search.loads_with(fault_keys)
        could_be_asked = bool(search and (search.can_run or all(map(keys.is_template, fault_keys))))
        if its_lines or witness or is_refused:
            its_lines = its_lines or [_line_of(name, comparison)]
            faults.append(
                KeyFault(fault_keys, its_lines, witness, could_be_asked=could_be_asked, is_refused=is_refused)
            )
    return faults


def _line_of(key: str, comparison: Comparison) -> Stored:
    """Build a `metadata` difference for a key that this check does not itself compare."""
    assert comparison.good is not None
    right, stated = (_brief(vocab.get(key)) for vocab in (comparison.good, comparison.theirs))
    return Stored(Difference(check="metadata", key=key, expected=right, result=stated), key, Origin())


def _brief(value: object) -> object:
    """Return a value for display, with an array replaced by its length."""
    return f"{len(value):,} entries" if isinstance(value, tuple | bytes) else value


def looks_like_a_fine_tune(model: LoadedModel, file: Description) -> bool:
    """Tell whether the file's EOS ends a turn in its own template, and the model has no template and no such stop."""
    facts = model.reference.facts
    eos = file.vocab.special_id("eos")
    if facts.chat_templates or not file.template or eos in facts.stops or eos in facts.named_ids.get("eos", {}):
        return False
    ending = turn_end(file)
    return ending is not None and ending.token_id == eos
