"""What to do about a fault of the file. `fix` is advised only where it was tried, and cures the finding."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from tokparity.checks.chat import Chats
from tokparity.checks.ids import piece_differences
from tokparity.checks.metadata import Metadata
from tokparity.checks.readers import STANDARD, Runtimes
from tokparity.checks.registry import ask, case_of, given_shards, judge
from tokparity.core.cases import Shard
from tokparity.diagnose.subject import Subject
from tokparity.inputs.generators import Material, Source, suite_sources
from tokparity.reference.load import settings
from tokparity.repair.planner import Planner, Repair
from tokparity.repair.trial import Trial
from tokparity.report.commands import CONVERT_AGAIN
from tokparity.report.results import Finding
from tokparity.run.options import Observer
from tokparity.run.plan import text_shards
from tokparity.runtimes.spec import is_real, is_slow, takes_files
from tokparity.sources.ggufs import GgufFile
from tokparity.tokenizer.builtin.pre_names import TOO_NEW
from tokparity.tokenizer.builtin.stops import stops_of
from tokparity.vocab import keys
from tokparity.vocab.graft import why_another_model

_TRIED_SOURCES = ("edge cases", "added tokens", "chat templates", "derived texts", "random code points")
_SAVED_ANEW = (
    "This tokenizer was saved by transformers 5, which writes the split that it uses itself, even where the base "
    "model had another. A model trained through it saw that split; if yours was not, check against the base model."
)
_NAMES_LISTED = 8
_GOES_WITH = (keys.SPECIAL_IDS["eos"], keys.ADD_EOS)


def trial_specs(spec: str | None) -> list[str]:
    return [STANDARD, spec] if spec and is_real(spec) and takes_files(spec) else [STANDARD]


def advised(
    findings: Sequence[Finding],
    subject: Subject,
    gguf: GgufFile,
    runtimes: Runtimes,
    material: Callable[[], Material],
    observer: Observer,
) -> list[Finding]:
    """With `advice` and `repair` on the new faults of the file."""
    faults = [finding for finding in findings if finding.blame == "file" and not finding.known]
    told = iter(_advice(faults, subject, gguf, runtimes, material(), observer) if faults else ())

    def with_advice(finding: Finding, advice: str, repair: list[str] | None) -> Finding:
        return replace(finding, advice=f"{finding.advice} {advice}".strip(), repair=repair)

    return [with_advice(finding, *next(told)) if finding in faults else finding for finding in findings]


def _advice(
    faults: Sequence[Finding],
    subject: Subject,
    gguf: GgufFile,
    runtimes: Runtimes,
    material: Material,
    observer: Observer,
) -> Iterator[tuple[str, list[str] | None]]:
    theirs, ours = gguf.vocab, subject.vocab_if_convertible()
    why = "Download it again: it is cut off, and cannot be repaired." if gguf.cut_off else None
    if ours is None:
        why = CONVERT_AGAIN
    elif why_another_model(ours, theirs):
        why = "It seems to be the file of another model. Name the one that it was converted from."
    if why:
        yield from ((why, None) for _ in faults)
        return

    def shards() -> Iterator[Shard]:
        yield from given_shards(effect for fault in faults for effect in fault.effects)
        suite = "small" if is_slow(runtimes.spec) else "quick"
        sources: list[Source] = [s for s in suite_sources(suite, 0, material) if s.name in _TRIED_SOURCES]
        yield from text_shards(sources, material.added)
        if not Chats().why_inapplicable(subject.reference):
            yield from Chats().shards(subject.reference, "quick", 0)

    specs, named = trial_specs(runtimes.spec), [key for fault in faults for key in fault.keys]
    chosen = [key for key in named if keys.is_publishers_choice(key)]
    if keys.ADD_EOS in named and theirs.special_id("eos") != subject.conversion().vocab.special_id("eos"):
        chosen += [keys.SPECIAL_IDS["eos"]] if subject.reference.facts.suffix and theirs.family != "bert" else []
    trial = Trial(subject.reference, theirs, runtimes, specs, shards, observer.progress)
    repair = Planner(subject, theirs, trial, chosen, in_a_runtime=len(specs) > 1).plan(named)
    for fault in faults:
        if _is_cured(fault, subject, gguf, repair, runtimes):
            # `fix` runs the suite, and so would never meet what only the user's own texts show.
            unseen = fault.keys if fault.count == fault.corpus_extent else []
            needed = [key for key in chosen if key in fault.keys or (key, fault.key) == _GOES_WITH]
            words = [word for key in dict.fromkeys(needed + unseen) for word in ("--key", key)]
            names = _on_the_name(subject, repair) if keys.PRE in fault.keys else ""
            yield names, words + (["--impl", runtimes.spec] if len(specs) > 1 else [])
        else:
            reasons = [f"{key} cannot be repaired: {repair.left[key]}." for key in fault.keys if key in repair.left]
            yield " ".join(reasons) or f"No change of keys repairs that. {CONVERT_AGAIN}", None


def _is_cured(fault: Finding, subject: Subject, gguf: GgufFile, repair: Repair, runtimes: Runtimes) -> bool:
    facts, vocab = subject.reference.facts, repair.vocab
    if all(gguf.vocab.get(key) == vocab.get(key) for key in fault.keys):
        return False
    if fault.check == "metadata":
        left = [stored.difference for stored in Metadata().in_the_file(facts, vocab)]
        return not any((d.key, d.token_id) == (fault.key, fault.token_id) for d in left)
    if fault.check == "stop":
        return bool((fault.token_id in stops_of(vocab)) == fault.expected)
    if fault.check == "piece":
        return not any(piece_differences(facts, vocab, [fault.token_id or 0]))
    if not repair.left.keys().isdisjoint(fault.keys):
        return False
    # An input may have a second cause, so it is enough that its answer is right or another.
    case, spec = case_of(fault), "builtin" if gguf.vocab.extension_keys else STANDARD
    before, after = (runtimes.other(spec, its) if case else None for its in (gguf.vocab, vocab))
    if case is None or before is None or after is None:
        return True
    now = ask(after, [case])
    return now != ask(before, [case]) or judge(subject.reference, [case], now) == [None]


def _on_the_name(subject: Subject, repair: Repair) -> str:
    name, ours = repair.vocab.get(keys.PRE), subject.conversion().vocab.get(keys.PRE)
    said = [] if name == ours else [f"The repair writes {name!r}, because {ours!r} fails its trial."]
    said.append(_equal_names(subject, repair))
    if settings(subject.reference.files, "tokenizer_config.json").get("backend"):
        said.append(_SAVED_ANEW)
    return " ".join(filter(None, said))


def _equal_names(subject: Subject, repair: Repair) -> str:
    name = repair.vocab.get(keys.PRE)
    others = [other for other in (subject.names.equal() if subject.names else []) if other not in (name, *TOO_NEW)]
    more = f" and {len(others) - _NAMES_LISTED} more" if len(others) > _NAMES_LISTED else ""
    return f"These names give the same ids as {name!r}: {', '.join(others[:_NAMES_LISTED])}{more}." if others else ""
