"""A step of the normalizer, the split or the decoder is dropped, added or set otherwise."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tokparity.diagnose.twin import Clue, Design, Deviation
from tokparity.diagnose.twin.step_names import ALL, CHANGES, describe_step
from tokparity.vocab.steps import BERT_SPLIT, BYTES, EACH_DIGIT, PREFIX_SPACE, Step

_ALIKE = (
    ("nfc", "nfkc", "nfd", "nfkd"),
    ("lowercase", "lowercase_by_word", "casefold"),
    ("bert_accents", "composed_accents", "strip_marks", "nfd"),
    ("prepend", "prepend_first", "prepend_unless_spaced", "prepend_first_unless_spaced", "prepend_unless_blank"),
)
_SCHEMES = ("always", "first", "never")
_BEHAVIORS = ("isolated", "removed", "merged_with_previous", "merged_with_next", "contiguous")
_NORMALIZING: tuple[Step, ...] = (
    *((name,) for name in ("lowercase", "nfc", "nfkc", "nfd", "nfkd", "bert_accents", "first_of_nfd", "strip_marks")),
    *((name,) for name in ("lowercase_by_word", "casefold", "bert_clean", "bert_chinese", "nmt")),
    *(("strip", left, right) for left, right in ((True, True), (True, False), (False, True))),
    *(("replace", old, new) for old, new in ((" +", " "), (r"\s+", " "), (r"\r\n", "\n"), (r"\r\n?", "\n"))),
    *(("replace", old, "") for old in (r"\A +| +\z", r"\A +", r" +\z", r"\A\x{feff}", r"\n\z")),
    *((name, " ") for name in _ALIKE[-1]),
)
_SPLITTING = (EACH_DIGIT, PREFIX_SPACE, ("metaspace", " ", "first", False), *BERT_SPLIT)


@dataclass(frozen=True)
class StepChange(Deviation):
    kind = "step"

    stage: str
    """The stage is `normalizer`, `split`, `decoder`, or `before` for the text before added tokens are looked for."""
    old: Step = ()
    new: Step = ()
    """`old` is empty if a step is added, and `new` if one is dropped."""
    last: bool = False
    """Whether an added step goes after the others."""

    def edit(self, design: Design) -> Design:
        steps = list(getattr(design, self.stage))
        if self.old in steps:
            at = steps.index(self.old)
            steps[at : at + 1] = [self.new] if self.new else []
        elif not self.old and self.new not in steps:
            end = steps.index(BYTES) if BYTES in steps else len(steps)
            steps.insert(end if self.last else 0, self.new)
        return replace(design, **{self.stage: tuple(steps)})  # type: ignore[arg-type]

    def sentence(self) -> str:
        if (self.old, self.new) in CHANGES:
            return CHANGES[self.old, self.new]
        old, new = (describe_step(self.stage, step) if step else "" for step in (self.old, self.new))
        if not self.new:
            return f"the runtime does not {old}, though the model's tokenizer does"
        verb, _, rest = new.partition(" ")
        does = f"the runtime {'applies' if verb == 'apply' else verb + 's'} {rest}"
        if self.old:
            return f"{does}, where the model's tokenizer would {old}"
        when = "before it looks for added tokens, " if self.stage == "before" else ""
        return f"{when}{does}, and the model's tokenizer does not"

    @property
    def operations(self) -> tuple[str, ...]:
        return ("decode",) if self.stage == "decoder" else ("encode",)


def _other_settings(step: Step) -> Iterator[Step]:
    """Yield steps that do the same job as this one in another way."""
    for family in _ALIKE:
        if step[0] in family:
            yield from ((name, *step[1:]) for name in family)
    if step[0] == "bert_accents":
        yield ("nfkd_accents",)
    if step[0] == "charsmap":
        yield from (("charsmap_longest",), ("nfkc",))
    if step[0] == "metaspace" and len(step) == 4:
        yield from ((*step[:2], scheme, cut) for cut in (step[3], not step[3]) for scheme in _SCHEMES)
    if step[0] == "split":
        yield from ((*step[:2], behavior, step[3]) for behavior in _BEHAVIORS)
    if step[:2] == ("strip", " "):
        yield ("strip", " ", ALL, step[3])
    for at, value in enumerate(step):
        if isinstance(value, bool) and step[0] != "split":
            yield (*step[:at], not value, *step[at + 1 :])


def suggest(clue: Clue) -> Iterator[StepChange]:
    for stage in ("decoder",) if clue.case.operation == "decode" else ("normalizer", "split"):
        for step in filter(BYTES.__ne__, getattr(clue.design, stage)):
            others = (other for other in _other_settings(step) if other != step)
            yield from (StepChange(stage, step, other) for other in ((), *others))
    if clue.case.operation == "encode":
        yield from (StepChange("normalizer", new=step, last=last) for last in (False, True) for step in _NORMALIZING)
        yield from (StepChange("split", new=step, last=last) for last in (False, True) for step in _SPLITTING)
        yield from (StepChange("before", new=step) for step in _NORMALIZING)
