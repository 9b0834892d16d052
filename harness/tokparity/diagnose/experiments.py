"""The experiments that gather evidence for a blame without asking the runtime."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from tokparity.checks.registry import ASKING, Mark, case_of, is_right, judge
from tokparity.core.answers import Failure, unportable
from tokparity.core.cases import Answer, Case, Seen
from tokparity.core.differences import HUGGING_FACE, Difference
from tokparity.core.errors import TokparityError, UnsupportedError
from tokparity.diagnose.blame import Evidence, Gives
from tokparity.diagnose.suspects import Suspects
from tokparity.diagnose.twin import Twin
from tokparity.reference import Reference


def views_agreeing(reference: Reference, seen: Sequence[Seen]) -> dict[str, dict[int, bool]]:
    """Tell for each other view, and each place on which it has a say, whether it gives the answer that was seen."""
    found = {}
    for view in reference.other_views() if seen else ():
        places = [
            at
            for at, (case, answer) in enumerate(seen)
            if type(answer) is not Failure and ASKING[case.operation].believes(view, reference.facts, case)
        ]
        try:
            marks = judge(view, [seen[at].case for at in places], [seen[at].answer for at in places])
        except UnsupportedError:
            continue
        found[view.name] = {at: mark is Mark.RIGHT for at, mark in zip(places, marks, strict=True)}
    return found


def in_our_tokenizer(suspects: Suspects, case: Case, expected: Answer, answer: Answer) -> Evidence:
    """Gather the evidence that needs neither the runtime nor another view."""

    def gives(twin: Twin | None) -> Gives:
        if twin is None:
            return Gives.NOTHING
        if suspects.is_right(twin, case, expected):
            return Gives.RIGHT
        return Gives.SAME if twin.gives(case, answer) else Gives.OTHER

    on_file, twins = gives(suspects.on_file), suspects.twins
    if on_file is Gives.RIGHT or twins is None:
        return Evidence(on_file)
    on_ours = gives(twins.twin(suspects.ignored))
    return Evidence(
        on_file,
        on_ours,
        curing_keys=tuple(
            k for fault in suspects.wrong_keys if suspects.spoils(fault, case, expected) for k in fault.keys
        ),
        extensions_cure=on_ours is not Gives.RIGHT and gives(twins.sound) is Gives.RIGHT,
    )


def fewest_keys(among: Sequence[str], cure: Callable[[Sequence[str]], bool]) -> tuple[str, ...]:
    """Find keys that cure, of which none can be spared. Give none if all together do not cure."""
    if not among or not cure(among):
        return ()
    needed = list(among)
    for key in among:
        fewer = [other for other in needed if other != key]
        if fewer and cure(fewer):
            needed = fewer
    return tuple(needed)


def plain_view_of(reference: Reference, example: Difference) -> str | None:
    """Name the library that gives the expected value with no correction of ours, so that anyone can repeat it."""
    case = case_of(example)
    if case is None or example.expected is None or reference.facts.expected_from != HUGGING_FACE:
        return None
    present = ("transformers", *(view.name for view in (reference, *reference.other_views())))
    for name in ("transformers", "tokenizers"):
        with suppress(TokparityError):
            if name in present and is_right(reference.under(name), case, unportable(example.expected)):
                return name
    return None
