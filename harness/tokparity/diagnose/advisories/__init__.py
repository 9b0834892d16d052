"""Advisories: the known bugs of real runtimes, each a TOML file in the folder of its runtime.

An advisory excuses nothing. It gives the search a first hypothesis, which must predict the run's answers like any
other, and it gives a proven cause its name, its link and the build that fixes it.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from tokparity.core.differences import Difference, KnownBug
from tokparity.core.textfile import read_toml
from tokparity.runtimes.spec import is_llama_cpp, kind_of

FOLDER = Path(__file__).parent


@dataclass(frozen=True, kw_only=True)
class Advisory:
    """One known bug. The fields but `name` are the keys of its file."""

    name: str
    """The folder and the stem of its file, such as `llama-cpp/no-nfc`. Users' reports hold it, so it never changes."""
    title: str
    link: str | None = None
    """The upstream issue or pull request."""
    families: Sequence[str]
    """It can touch the tokenizers with these values of `tokenizer.ggml.model`."""
    deviations: Sequence[Mapping[str, Any]]
    """The stored forms in which it shows. A field that depends on the tokenizer is left out."""
    tokens: Collection[str] = ()
    """If it is about tokens with certain spellings, these are all of them."""
    model: str
    """A name in vocabs/models.toml of a tokenizer that shows it."""
    example: Mapping[str, Any]
    """The fields of a difference that shows it with that tokenizer. `repeat` multiplies its text."""
    seen_in: Sequence[str] = ()
    """The builds that have it, the oldest first. `make advisories` writes this and `fixed_in`."""
    fixed_in: str | None = None
    """The first later build that gets the example right."""

    @property
    def runtime(self) -> str:
        return self.name.partition("/")[0]

    @property
    def path(self) -> Path:
        return FOLDER / f"{self.name}.toml"

    @property
    def difference(self) -> Difference:
        """Return the example, with no answers."""
        fields = dict(self.example)
        if "repeat" in fields:
            fields["text"] *= fields.pop("repeat")
        return Difference(**fields)

    def describes(self, deviation: Mapping[str, Any], tokens: Collection[str] = ()) -> bool:
        """Tell whether a deviation, in its stored form, is this bug. `tokens` are those that its cause is about."""
        named = [*tokens, *deviation.get("pieces", ())]
        if "piece" in deviation:
            named.append(deviation["piece"])
        if self.tokens and not all(token in self.tokens for token in named):
            return False
        return any(form.items() <= deviation.items() for form in self.deviations)

    def for_a_report(self) -> KnownBug:
        return KnownBug(name=self.name, title=self.title, fixed_in=self.fixed_in, link=self.link)


@cache
def advisories_in(folder: str) -> tuple[Advisory, ...]:
    """Read the advisories of the runtime with this folder, or with "*" those of every runtime."""
    paths = sorted(FOLDER.glob(f"{folder}/*.toml"))
    return tuple(Advisory(name=f"{path.parent.name}/{path.stem}", **read_toml(path)) for path in paths)


def advisories_for(spec: str, family: str) -> list[Advisory]:
    """List the advisories of the runtime that `--impl` names, whatever its version, for one family of tokenizer."""
    folder = "llama-cpp" if is_llama_cpp(spec) else kind_of(spec).replace(".", "-")
    return [advisory for advisory in advisories_in(folder) if family in advisory.families]
