"""Turn a chain of steps into the functions that they name."""

from collections.abc import Callable, Mapping
from typing import TypeVar, get_type_hints

from tokparity.core.errors import RefusedError, UnsupportedError
from tokparity.vocab.steps import Steps

Built = TypeVar("Built")


def build(steps: Steps, makers: Mapping[str, Callable[..., Built]], stage: str) -> list[Built]:
    """Call each step's maker, once the arguments, which may come from a file, fit the maker's annotations."""
    built = []
    for name, *arguments in steps:
        if not isinstance(name, str) or name not in makers:
            raise UnsupportedError(f"the {stage} step {name!r} is not known to this version of tokparity")
        wanted = [kind for parameter, kind in get_type_hints(makers[name]).items() if parameter != "return"]
        if list(map(type, arguments)) != wanted:
            raise RefusedError(f"the {stage} step {name!r} has the wrong arguments: {arguments!r:.200}")
        built.append(makers[name](*arguments))
    return built
