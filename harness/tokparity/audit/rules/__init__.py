"""The rules. Each finds a fault with no runtime and no second tokenizer, and is one file here with a `RULE`."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tokparity.audit.description import Description


@dataclass(frozen=True)
class Hit:
    """One fault or note that a rule found in a GGUF or a model."""

    message: str
    """This says what is wrong, as in "its chat template cannot be read". It is shown by `scan`, and names no key."""
    values: object = ()
    """A baseline knows the fault by the `ascii` of these, so that it excuses no other fault of the same rule."""
    keys: Sequence[str] = ()
    """If the comparison with the model finds one of these keys wrong too, the two are one finding."""
    severity: str | None = "high"
    """None makes it a note and no finding, for an oddity that sound models have too."""
    repair: Mapping[str, Any] = field(default_factory=dict)
    """`fix` may write these values, with no model."""
    assumption: str = ""
    """What that repair takes for granted."""
    shows_in: Sequence[str] = ()
    """A runtime's wrong answers in these checks belong to this fault, if the repair makes them right."""


@dataclass(frozen=True)
class Rule:
    """A test of a GGUF or a model by itself. `find` yields a `Hit` for each fault or note."""

    name: str
    """The name is stable: users' reports and baselines hold it."""
    summary: str
    explanation: str
    remedy: str
    """What to do about a GGUF, where `fix` cannot repair it."""
    find: Callable[[Description], Iterable[Hit]]
    model_remedy: str = ""
    """What to do about a model's folder, if that is something else."""
    spoils_the_reference: bool = False
    """A model with this fault gives wrong expected values, so a file that differs in the hit's keys is not at fault."""
    blames_the_model: bool = False
    """The rule finds no difference itself. It says that a difference in its keys is the model's fault."""


class RuleHit(NamedTuple):
    """A hit with the rule that found it. `blame` is "file" or "model"."""

    rule: Rule
    hit: Hit
    blame: str
    is_inherited: bool = False
    """The file's model has the same fault."""


def all_rules() -> dict[str, Rule]:
    """Import every module of this package, and return their rules by name."""
    modules = (importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__))
    return {module.RULE.name: module.RULE for module in modules}


def apply_rules(described: Description) -> list[RuleHit]:
    """Apply every rule to a file or a model. The findings come first, and then the notes."""
    found = []
    for rule in all_rules().values():
        for hit in rule.find(described):
            blame = "model" if rule.blames_the_model or described.file is None else "file"
            of_the_model = rule.find(described.model) if described.model and hit.severity else ()
            is_inherited = any(other.severity and other.keys == hit.keys for other in of_the_model)
            found.append(RuleHit(rule, hit, blame, is_inherited))
    return sorted(found, key=lambda one: one.hit.severity is None)
