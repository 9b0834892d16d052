"""What differences are counted under, and how a cause is known again in a later run."""

import dataclasses
import hashlib
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from tokparity.core.answers import Failure
from tokparity.core.cases import Answer, Case, contains
from tokparity.core.differences import Difference
from tokparity.diagnose.twin import Deviation
from tokparity.vocab import Vocab

LONG = 200
"""An input that cannot be shrunk below this length is taken to fail for its size."""
SETUP = "setup"
"""This feature names the part of a server's setup that a cause lies in."""
_COUNT = "count"
"""This feature marks a cause that was found by comparing a server's token counts."""
WAY = "way"
"""This feature names a fault that a check recognizes by itself, and that predicts the exact answer."""
MAX_PINS = 2000
"""A cause keeps at most this many pins, which are digests of an input and its answer."""
_NOT_STORED = ("features", "new", "suspect")


class Suspect(NamedTuple):
    """The stage in which an unexplained answer seems to go wrong, and the kind of place in its text."""

    stage: str
    change: str = ""
    """Whether a boundary between words is lost or added."""
    classes: tuple[str, ...] = ()
    """The classes of the characters at that boundary, or the class of the first one that is changed."""


@dataclass(frozen=True, kw_only=True)
class Signature:
    """The identity of a cause, the same on any seed, corpus and path. Users' files hold the fields that are set."""

    blame: str = ""
    check: str = ""
    deviation: str = ""
    """The proven deviation is kept as JSON."""
    key: str = ""
    """The keys at fault are kept with spaces between them."""
    digest: str = ""
    """A hash of the wrong values, so that accepting them excuses no others."""
    view: str = ""
    """Another view of the model that gives the runtime's answers."""
    operation: str = ""
    signal: str = ""
    input: str = ""
    """For a crash, the shrunk input or a description of it. `operation` and `signal` are for crashes too."""
    varies: bool = False
    """The answers do not repeat."""
    unexplained: bool = False
    """No deviation predicts the answers."""
    long: bool = False
    """The unexplained inputs cannot be shrunk below `LONG`."""
    error: bool = False
    """The unexplained answers are errors."""
    unclassified: bool = False
    """The differences were only counted, with no search for a cause."""
    features: tuple[tuple[str, Any], ...] = ()
    """These are a check's own words for a cause, or those of the first release."""
    rule: str = ""
    """The rule that found the fault, if one did."""
    new: bool = False
    """The differences are not those that were accepted under the same signature. Only a run knows it."""
    suspect: Suspect | None = None
    """A run counts unexplained differences apart by this. It is not stored, so a baseline holds however they part."""

    @classmethod
    def of(cls, plain: Mapping[str, Any]) -> "Signature":
        """Build a signature from its stored form. Unknown names and empty values become `features`."""
        named = {name: value for name, value in plain.items() if name in _STORED and value}
        return cls(**named, features=tuple(sorted(item for item in plain.items() if item[0] not in named)))

    def to_plain(self) -> dict[str, Any]:
        """Return the stored form: the fields that are set, and the features, in one dict."""
        return {name: getattr(self, name) for name in _STORED if getattr(self, name)} | dict(self.features)

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(self.key.split())

    @property
    def has_its_own_stage(self) -> bool:
        """Tell whether the cause was found by comparing Ollama's prompts or a server's token counts, and not ids.

        Its example then cannot be replayed like the others.
        """
        return not {SETUP, _COUNT}.isdisjoint(dict(self.features))

    @property
    def is_exact(self) -> bool:
        """Tell whether a deviation or a digest fixes every answer, so that no second fault can hide under it."""
        return bool(self.deviation or self.digest)

    def identity(self, exactly: bool = True) -> str:
        """Return a string that identifies the cause across runs. Unless `exactly`, it omits the digest of values."""
        if self.deviation:
            return self.deviation
        # The blame is no part of a fault that keys or a rule name, so it may change its name.
        named = self
        if self.keys:
            named = Signature(key=self.keys[0])
        elif self.rule:
            named = Signature(rule=self.rule)
        return json.dumps(replace(named, digest=self.digest if exactly else "").to_plain(), sort_keys=True)


_STORED = [item.name for item in dataclasses.fields(Signature) if item.name not in _NOT_STORED]

Tag = Deviation | Signature
"""A difference is counted under each deviation that predicts it, or else under what was observed of it."""


def observed(tag: Tag) -> Signature:
    """Return the tag if it is a signature, or an empty signature for a deviation, so that fields can be read."""
    return tag if isinstance(tag, Signature) else Signature()


def digest_of(names: Iterable[str], *vocabs: Vocab | None) -> str:
    """Digest the values of some keys, so that knowing one wrong value excuses no other."""
    stated = [Vocab({key: vocab.fields[key] for key in names if key in vocab.fields}) for vocab in vocabs if vocab]
    return "".join(vocab.hash[:12] for vocab in stated)


def pin(case: Case, answer: Answer) -> str:
    """Digest an input and its answer, as `input:answer`. The wording of an error is no part of it.

    The input's digest covers its text or ids, and all its flags.
    """

    def digest(value: object, size: int) -> str:
        return hashlib.blake2b(ascii(value).encode(), digest_size=size).hexdigest()

    return f"{digest((case.given, *case.options), 6)}:{digest(answer.kind if type(answer) is Failure else answer, 4)}"


def by_input(pins: Iterable[str]) -> dict[str, str]:
    """Split `input:answer` pins into a map from the input's digest to the answer's."""
    return {given: answer for given, _, answer in (one.partition(":") for one in pins)}


def shows(given: Any, core: Any) -> bool:
    """Tell whether an input contains the shrunk failing input `core`, or is as long as it if `core` is `LONG`."""
    return len(given) >= len(core) if len(core) >= LONG else contains(given, core)


class Pins(NamedTuple):
    """The accepted answers of a cause that is not explained, by their inputs, and its shrunk examples.

    `answers` maps an input's digest to its answer's, and `cores` are the shrunk inputs.
    """

    answers: Mapping[str, str]
    cores: Sequence[Any]

    def cover(self, case: Case, answer: Answer, only_exactly: bool) -> bool:
        """Tell whether the baseline accepts this answer. A pinned input must have its pinned answer.

        Any other input is accepted if it shows one of `cores`, unless `only_exactly`.
        """
        given, _, answered = pin(case, answer).partition(":")
        if given in self.answers:
            return self.answers[given] == answered
        return not only_exactly and any(shows(case.given, core) for core in self.cores)


@dataclass(frozen=True)
class Prior:
    """What a baseline hands to the diagnosis as things to try."""

    examples: Sequence[Difference] = ()
    """These are replayed, whatever the suite holds."""
    deviations: Mapping[Deviation, Difference] = field(default_factory=dict)
    """These are tried first, with their examples, so that a cause keeps its name."""
    pins: Mapping[Signature, Pins] = field(default_factory=dict)
    identities: Collection[str] = ()
    """No repair is tried and no bug report prepared for these causes, which the user has seen."""
