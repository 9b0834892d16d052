"""What to do about a fault of the file. `fix` is advised only where it was tried, and cures the fault."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from tokparity.audit import metadata
from tokparity.audit.loaded_model import LoadedModel
from tokparity.checks.metadata import Metadata
from tokparity.checks.readers import STANDARD, Runtimes
from tokparity.checks.registry import applying, ask, case_of, check_of, given_shards, is_right
from tokparity.core.aside import Aside
from tokparity.core.cases import Shard, is_unasked
from tokparity.core.differences import Difference
from tokparity.decide.remedies import CONVERT_AGAIN
from tokparity.diagnose.cause import FileFault
from tokparity.inputs.generators import Material, suite_sources
from tokparity.inputs.shards import text_shards
from tokparity.reference import Facts
from tokparity.reference.load import settings
from tokparity.repair.planner import Planner, Repair
from tokparity.repair.trial import Trial
from tokparity.runtimes.spec import is_real, is_slow, takes_files
from tokparity.sources.ggufs import GgufFile
from tokparity.tokenizer.builtin.pre_names import TOO_NEW
from tokparity.vocab import Vocab, keys
from tokparity.vocab.graft import why_another_model

_TRIED_SOURCES = ("edge cases", "added tokens", "chat templates", "derived texts", "random code points")
_SAVED_ANEW = (
    "This tokenizer was saved by transformers 5, which writes the split that it uses itself, even where the base "
    "model had another. A model trained through it saw that split; if yours was not, check against the base model."
)
_NAMES_LISTED = 8
_GOES_WITH = (keys.SPECIAL_IDS["eos"], keys.ADD_EOS)


def advised(
    faults: Sequence[FileFault],
    loaded: LoadedModel,
    gguf: GgufFile,
    runtimes: Runtimes,
    material: Material,
    progress: Callable[[str, float], None],
) -> list[FileFault]:
    """Try one repair of all the faults, and give each with the flags that cure it, or with why none do."""
    theirs, ours, spec = gguf.vocab, loaded.vocab_if_convertible(), runtimes.spec
    why = None
    if gguf.faults:
        why = "Download it again: it is not whole, and cannot be repaired."
    elif ours is None or gguf.misfit:
        why = CONVERT_AGAIN
    elif why_another_model(ours, theirs):
        why = "It seems to be the file of another model. Name the one that it was converted from."
    elif any(fault.needs_its_model for fault in faults):
        why = "For a repair, name the model that it was converted from."
    if why:
        return [_saying(fault, why) for fault in faults]

    @cache
    def shards() -> list[Shard]:
        tried = list(given_shards(effect for fault in faults for effect in fault.effects))
        sources = suite_sources("small" if is_slow(spec) else "quick", 0, material)
        tried += text_shards([source for source in sources if source.name in _TRIED_SOURCES], material.added)
        for check in (check for check in applying(loaded.reference, theirs) if check.takes_records):
            tried += check.shards(loaded.reference, "quick", 0)
        return tried

    named = [key for fault in faults for key in fault.keys]
    equal_names = Aside(loaded.names.equal) if keys.PRE in named and loaded.names else None
    chosen = [key for key in named if keys.is_publishers_choice(key)]
    if keys.ADD_EOS in named and theirs.special_id("eos") != loaded.conversion().vocab.special_id("eos"):
        chosen += [keys.SPECIAL_IDS["eos"]] if loaded.reference.facts.suffix and theirs.family != "bert" else []
    specs = [STANDARD, spec] if is_real(spec) and takes_files(spec) else [STANDARD]
    trial = Trial(loaded.reference, theirs, runtimes, specs, shards, progress)
    repair = Planner(loaded, theirs, trial, chosen).plan(named)

    def tried(fault: FileFault) -> FileFault:
        if not is_cured(fault, loaded, theirs, repair, runtimes):
            reasons = [f"{key} cannot be repaired: {repair.left[key]}." for key in fault.keys if key in repair.left]
            told = " ".join(reasons) or f"No change of keys was shown to repair that. {CONVERT_AGAIN}"
            return replace(_saying(fault, told), repair_harms=not repair.harmful.isdisjoint(fault.keys))
        # `fix` runs the suite, and so would never meet what only the user's own texts show.
        unseen = fault.keys if fault.reach.count() == fault.reach.in_corpus else ()
        needed = [key for key in chosen if key in fault.keys or (key, fault.difference.key) == _GOES_WITH]
        flags = [word for key in dict.fromkeys([*needed, *unseen]) for word in ("--key", key)]
        names = _on_the_name(loaded, repair, equal_names.value if equal_names else []) if keys.PRE in fault.keys else ""
        return replace(_saying(fault, names), repair=flags + (["--impl", spec] if trial.real_runtime else []))

    return list(map(tried, faults))


def _saying(fault: FileFault, advice: str) -> FileFault:
    return replace(fault, advice=f"{fault.advice} {advice}".strip())


def is_cured(fault: FileFault, loaded: LoadedModel, theirs: Vocab, repair: Repair, runtimes: Runtimes) -> bool:
    """Tell whether the repair was seen to end the fault's example. One that no reader could be asked was not."""
    example, vocab = fault.difference, repair.vocab
    if all(theirs.get(key) == vocab.get(key) for key in fault.keys):
        return False
    if (case := case_of(example)) is None and not example.is_refusal:
        return not _persists(example, loaded.reference.facts, vocab)
    if not repair.left.keys().isdisjoint(fault.keys):
        return False
    if case is None:
        return runtimes.other(None, vocab) is not None
    for reader in (runtimes.our_reader, lambda its: runtimes.other(None, its)):
        if (before := reader(theirs)) and (after := reader(vocab)) and not is_unasked(now := ask(after, [case])[0]):
            # An input may have a second cause, so it is enough that its answer is right or another.
            return [now] != ask(before, [case]) or is_right(loaded.reference, case, now)
    return False


def _persists(example: Difference, facts: Facts, vocab: Vocab) -> bool:
    """Tell whether repaired keys still have a difference that needs no runtime."""
    if example.check != Metadata.name:
        return check_of(example).persists(example, facts, vocab)
    left = (stored.difference for stored in metadata.differences(facts, vocab))
    return any((one.key, one.token_id) == (example.key, example.token_id) for one in left)


def _on_the_name(loaded: LoadedModel, repair: Repair, equal_names: Sequence[str]) -> str:
    name, ours = repair.vocab.get(keys.PRE), loaded.conversion().vocab.get(keys.PRE)
    said = [] if name == ours else [f"The repair writes {name!r}, because {ours!r} fails its trial."]
    if others := [other for other in equal_names if other not in (name, *TOO_NEW)]:
        more = f" and {len(others) - _NAMES_LISTED} more" if len(others) > _NAMES_LISTED else ""
        said.append(f"These names give the same ids as {name!r}: {', '.join(others[:_NAMES_LISTED])}{more}.")
    if settings(loaded.reference.files, "tokenizer_config.json").get("backend"):
        said.append(_SAVED_ANEW)
    return " ".join(said)
