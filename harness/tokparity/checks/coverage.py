"""What a run has compared, and how far each of its checks came."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum

from tokparity.core.differences import HUGGING_FACE, Impact
from tokparity.core.errors import TokparityError
from tokparity.reference.facts import Usage


class State(Enum):
    """Every check of a run ends in exactly one of these states."""

    DONE = "done"
    IN_PART = "done in part"
    NO_USE = "the model has no use for it"
    NO_INPUT = "the run has no input for it"
    CANNOT_ASK = "this kind of runtime cannot be asked"
    BROKE = "it broke"


@dataclass(frozen=True)
class Covered:
    """How far one check came."""

    state: State
    reason: str | None = None
    """This says why the check, or a part of it, did not run."""
    differences: int = 0
    asked: int = 0
    unlisted: int = 0
    """So many inputs went unasked beyond the limits that docs/runtimes.md lists."""
    own_unasked: int = 0
    """How many of the user's inputs were not compared."""
    stuck: tuple[str, str] | None = None
    """A flag setting that the runtime cannot be given, such as `add_special=True`, and what that left out."""
    is_optional: bool = False
    """This kind of runtime is by default only asked what it can answer."""
    is_by_counts: bool = False
    """Only the number of tokens was compared."""
    names_the_way_out: bool = False
    """The reason says what would make the check run."""

    def as_counts(self) -> "Covered":
        """Return a copy that is marked as having compared only token counts."""
        return replace(self, is_by_counts=True)

    @property
    def ran(self) -> bool:
        return self.state in (State.DONE, State.IN_PART)


@dataclass(frozen=True, kw_only=True)
class Pairing:
    """The model, the file and the runtime of one run. docs/formats.md describes the fields that a report has too."""

    model: str
    impl: str
    suite: str = "quick"
    revision: str | None = None
    stated_model: str | None = None
    """The hub id of the model that the file says it was converted from."""
    reference: str = "auto"
    expected_from: str = HUGGING_FACE
    assumed: bool = False
    gguf: str | None = None
    vocab_hash: str | None = None
    adds_bos: bool | None = None
    extension_keys: Sequence[str] = ()
    command: Sequence[str] = ()
    warnings: Sequence[str] = ()
    file_warnings: Sequence[str] = ()
    folder: str | None = None
    """The file was found in this folder, which the user named."""
    output: str = "fixed.gguf"
    folder_output: str = "fixed"
    """An advised repair of the file, or of its folder, writes to these paths, which are free."""
    is_converted: bool = False
    """The user gave no GGUF, so the file is our own conversion, or for a library there is none."""
    has_baseline: bool = False
    may_be_stale: bool = False
    """The hub did not answer, so `revision` is the commit that was cached."""
    is_fine_tune: bool = False
    """The file ends turns in a way that the named model does not know, which is then probably its base model."""
    is_unnamed: bool = False
    """The model was guessed from the vocabulary or a name, and neither the file nor its card names it."""
    is_guessed: bool = False
    """The file names the model only as its base, so that may be its parent."""
    beside_real: bool = False
    """Another run of the same command tests a real runtime."""
    usage: Usage = Usage()
    ranks: bool = False
    """The model scores pairs, by its own files or by the file's `rerank` template."""
    decodes: bool = True
    """The model's ids are ever turned back into text."""
    lacking_head: Sequence[str] = ()
    """The model has these tensors after its last layer, and the file does not."""


@dataclass(frozen=True)
class Coverage:
    """What was done for one pairing, whatever came of it."""

    pairing: Pairing
    checks: Mapping[str, Covered]
    error: TokparityError | None = None
    """This is what stopped the whole run, if anything did."""
    is_unavailable: bool = False
    """The runtime, or a program that one check needs, is missing or does not start."""
    impl_version: str | None = None
    checked: Mapping[str, int] = field(default_factory=lambda: {"ids": 0, "texts": 0, "bytes": 0})
    """Counts of what was compared, by name, such as "texts" and "bytes"."""
    corpus_hash: str | None = None
    impact: Sequence[Impact] = ()
    """How many inputs and tokens differ, in one row for each group of inputs."""
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()

    @property
    def ran(self) -> list[str]:
        """Return the names of the checks that ran, fully or in part."""
        return [name for name, covered in self.checks.items() if covered.ran]

    def groups(self, of: str, by: str) -> list[Impact]:
        """Return the impact rows of one source (`of`: "corpus" or "sample") and grouping (`by`, as "script")."""
        return [row for row in self.impact if (row.of, row.by) == (of, by)]
