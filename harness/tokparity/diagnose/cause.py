"""The types of cause, and the diagnosis that holds those of one run.

A cause's `reach` holds its differences in rows, keyed by check and by origin (where the inputs came from). `required`
inputs are tokens that prompts or generation need, and `weighed` ones are those, everyday inputs and the user's. A
witness is an input that is wrong with the file, and right with our value for a key.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tokparity.audit.rules import RuleHit
from tokparity.audit.witness import Witness
from tokparity.checks.registry import AT_RUNTIME, check_named, check_of, found_by
from tokparity.core.cases import Case
from tokparity.core.differences import Difference, Effect, KnownBug, Remedy
from tokparity.core.errors import TokparityError
from tokparity.diagnose.signature import Signature, Tag
from tokparity.diagnose.stages import TEMPLATE
from tokparity.diagnose.tally import Reach
from tokparity.vocab import Vocab


class Example(NamedTuple):
    """The smallest difference of a cause, with what a report needs to draw it without the tokenizer."""

    difference: Difference
    pieces: Mapping[str, str] = {}
    """The token of each id in the difference, by the id as a string."""
    prompts: Sequence[str] = ()
    """For a chat, the expected prompt and the runtime's, as text."""
    expected_by: str | None = None
    """This library gives the expected value with no correction of ours, so that anyone can repeat it."""
    everyday: Difference | None = None
    """The same fault on a word that people write. It is only shown, and no baseline stores it."""
    token_texts: Mapping[str, str] = {}
    """The text that each id of both differences stands for, by the id as a string."""


@dataclass(frozen=True, kw_only=True)
class Cause:
    """Why some differences came about, whose fault that is, and how far it reaches."""

    signature: Signature
    sentence: str
    illustration: str = ""
    """A second sentence, which shows the cause on an everyday word or says which step goes wrong."""
    example: Example
    reach: Reach
    """The counts and samples of the differences that it accounts for."""
    advice: str = ""
    workaround: Sequence[str] = ()
    """The file is not at fault, but with our values for these keys the runtime gets the example right."""
    remedies: Sequence[Remedy] | None = None
    """These were tried on the cause's inputs, and the best comes first. This is None if none was looked for."""
    part_of: Signature | None = None
    """It has the same root as the cause of this signature, and is reported under that one."""
    origin: RuleHit | None = None
    """A rule that names this fault, or that finds its origin in the model."""
    advisory: KnownBug | None = None
    """The known bug of the runtime that this cause is."""
    upgrade: str = ""
    """A sentence on the build that fixes that bug, if one does."""
    stage: str | None = None
    """The stage of the tokenizer that goes wrong, if one is known. An unexplained cause is only placed in it."""
    whole: Reach | None = None
    """All differences with this signature, if they were parted by stage. A baseline accepts them together."""

    @property
    def pins(self) -> list[str]:
        """List the digests of its inputs and answers. The parts of a whole keep no more than the whole would."""
        kept = set((self.whole or self.reach).pins)
        return [pin for pin in self.reach.pins if pin in kept]

    @property
    def blame(self) -> str:
        return self.signature.blame

    @property
    def difference(self) -> Difference:
        return self.example.difference

    @property
    def is_high(self) -> bool:
        """Tell whether it keeps the model from loading, or changes what the model does with an everyday input."""
        is_required = self.difference.is_refusal or any(key.origin.required for key in self.reach.rows)
        return is_required or any(check_named(name).is_high for name in self.reach.weighed_in)


@dataclass(frozen=True, kw_only=True)
class Deviates(Cause):
    """A deviation predicts the runtime's answers."""

    deviation: dict[str, Any] | None
    """This is its stored form, or None where it is the file's own value of a key."""
    overreaches: bool = False
    """It comes from a baseline, and calls some answers wrong that are right now."""


@dataclass(frozen=True, kw_only=True)
class RuleFault(Cause):
    """A fault that a rule found in the file or in the model, and that no comparison of keys shows."""

    origin: RuleHit
    repair: Sequence[str] | None = None
    """With these flags and no model, `fix` cures it, as was tried."""

    @property
    def is_high(self) -> bool:
        return self.origin.hit.severity == "high"


@dataclass(frozen=True, kw_only=True)
class FileFault(Cause):
    """Some keys of the file differ from the model's together, and that is the file's fault or the model's."""

    keys: Sequence[str] = ()
    """The keys at fault. The first names the fault, and the others are wrong with it."""
    effects: Sequence[Effect] = ()
    """For each kind of difference that the keys cause, the smallest one and a count."""
    audited: Witness | None = None
    """The audit's witness: an input that the built-in tokenizer gets wrong for these keys, found with no runtime."""
    is_weighed: bool = True
    """This is false if the built-in tokenizer could not be asked for such a witness."""
    is_ignored: bool = False
    """The runtime under test gives the witness the same answer with our values for the keys."""
    needs_its_model: bool = False
    """The model that the file was checked against may not be its own, so no repair can be taken from it."""
    repair: Sequence[str] | None = None
    """These flags make `fix` cure it, as was tried."""
    repair_harms: bool = False
    """The repair was rejected because our value for one of the keys proved harmful."""

    @property
    def is_high(self) -> bool:
        """Tell whether everyday use is broken. Text that is not in NFC counts only if it is the user's."""
        by_a_rule = self.origin and self.origin.hit.severity == "high" and self.blame == "file"
        if by_a_rule or self.difference.is_refusal or (self.audited and self.audited.is_everyday):
            return True
        for key, row in self.reach.rows.items():
            inputs = row.weighed if check_named(key.check).is_high else ()
            if key.origin.required or any(Witness(one, key.origin).is_everyday for one in inputs):
                return True
        return False

    @property
    def witness(self) -> Difference | None:
        """Return the difference that best shows the fault on a real input, or None if only stored values differ.

        That is an effect seen in the runtime, from a high-severity check if possible. The audit's witness is used
        if there is no such effect, or if it is an everyday input and the run itself found nothing of high severity.
        """
        in_runtime = [one for one in self.effects if one.is_refusal or found_by(one) in AT_RUNTIME]
        if not in_runtime:
            return self.audited.difference if self.audited else None
        # `Cause.is_high` looks only at the run's differences, while `self.is_high` counts the audit's witness too.
        if self.audited and self.audited.is_everyday and not super().is_high:
            return self.audited.difference
        return min(in_runtime, key=lambda one: not check_of(one).is_high).as_difference()


@dataclass(frozen=True, kw_only=True)
class SetupFault(Cause):
    """Ollama writes other prompts than the model's template gives, or lacks a stop word."""

    is_repairable: bool = False
    """`fix --modelfile` cures it, as was tried."""
    stage: str | None = TEMPLATE
    stop_words: Sequence[str] = ()
    """The Modelfile lacks these."""
    misses_a_needed_stop: bool = False

    @property
    def is_high(self) -> bool:
        return self.misses_a_needed_stop or super().is_high


@dataclass(frozen=True, kw_only=True)
class Refusal(Cause):
    """The runtime will not load the file, and no key was shown to be the reason."""


@dataclass(frozen=True, kw_only=True)
class Crash(Cause):
    """Some inputs crash or hang the runtime."""


@dataclass(frozen=True, kw_only=True)
class Varies(Cause):
    """The runtime's answers do not repeat."""

    is_traced: bool
    """Earlier inputs were found that bring the wrong answer every time."""


@dataclass(frozen=True, kw_only=True)
class Unexplained(Cause):
    """No deviation predicts these answers, or none was looked for."""

    cores: Sequence[Any] = ()
    """These are the shortest inputs that were found to show it."""


class Shown(NamedTuple):
    """A difference with the tags that it is counted under."""

    difference: Difference
    tags: frozenset[Tag]


@dataclass(frozen=True)
class Diagnosis:
    """The causes of one run, and the results of replaying the baseline's examples."""

    causes: Sequence[Cause] = ()
    replays: Mapping[Case, Shown | None] = field(default_factory=dict)
    """This holds each example of the baseline that could be asked, with None if it is right now."""
    digests: Mapping[Signature, str] = field(default_factory=dict)
    """For each tag of differences in keys or pieces, this holds a digest of all of them."""
    vocab: Vocab | None = None
    """The keys of the file under test."""
    undetermined: Sequence[str] = ()
    """The file differs in these keys from a model that was only guessed, so either value may be right."""
    chats_had_their_own_stage: bool = False
    """Chats were checked by comparing Ollama's prompts or a server's token counts, and not ids."""
    notes: Sequence[str] = ()
    error: TokparityError | None = None
    """What stopped the search, after which the differences were only counted."""
