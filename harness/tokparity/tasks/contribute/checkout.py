"""What a checkout of llama.cpp knows of tokenizers. Its code is parsed, and never run."""

import ast
import hashlib
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tokparity.core.answers import Ids
from tokparity.core.errors import TokparityError
from tokparity.core.textfile import read_text, require_unicode
from tokparity.tasks.golden import read_texts

_PLACES = ("conversion/*.py", "convert[-_]hf[-_]to[-_]gguf.py")
_FUNCTION, _PROBE, _HASH, _NAME = "get_vocab_base_pre", "chktxt", "chkhsh", "res"
_RECIPE = {"chktok": "tokenizer.encode(chktxt)", _HASH: "sha256(str(chktok).encode()).hexdigest()"}
"""`hash_of` is right only while the converter computes its variables so."""


class Converter(NamedTuple):
    path: Path
    probe: str
    names: dict[str, str]
    """This holds the `pre` name that the converter writes for each hash."""


def hash_of(ids: Ids) -> str:
    return hashlib.sha256(str(list(ids)).encode()).hexdigest()


def read_converter(checkout: Path) -> Converter:
    for path in (path for place in _PLACES for path in sorted(checkout.glob(place))):
        for function in _functions(path):
            values = _assigned(function.body)
            if _PROBE in values:  # A model's own class may override the function, without a probe.
                return Converter(path, _probe(values, path), _names(function, path))
    raise TokparityError(
        f"{checkout} is not a checkout of llama.cpp: neither conversion/ nor convert_hf_to_gguf.py has {_FUNCTION} "
        "with its probe text. Pass the top folder of llama.cpp's source."
    )


def usual_texts(checkout: Path) -> list[str]:
    """Give the texts that most of the checkout's golden pairs have. A few pairs add some for their own model."""
    counts = Counter(tuple(read_texts(path)) for path in sorted(checkout.glob("models/ggml-vocab-*.gguf.inp")))
    if not counts:
        raise TokparityError(
            f"{checkout / 'models'} has no ggml-vocab-*.gguf.inp to take the texts from. Pass one with --texts."
        )
    return list(max(counts, key=counts.__getitem__))


def _functions(path: Path) -> Iterator[ast.FunctionDef]:
    source = read_text(path)
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = ast.walk(ast.parse(source if _PROBE in source else ""))
    except (SyntaxError, ValueError, RecursionError) as error:
        raise TokparityError(
            f"{path} cannot be read as Python: {error}. Finish any merge in it, or use a newer Python."
        ) from error
    return (node for node in nodes if isinstance(node, ast.FunctionDef) and node.name == _FUNCTION)


def _assigned(body: list[ast.stmt]) -> dict[str, ast.expr]:
    assignments = (one for one in body if isinstance(one, ast.Assign))
    return {ast.unparse(target): one.value for one in assignments for target in one.targets}


def _text(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _probe(values: dict[str, ast.expr], path: Path) -> str:
    for variable, recipe in _RECIPE.items():
        if variable not in values or ast.unparse(values[variable]) != recipe:
            raise _unknown(path, f"{variable} is not {recipe}")
    if not (probe := _text(values[_PROBE])):
        raise _unknown(path, f"{_PROBE} is not a plain string")
    return require_unicode(probe, f"{_PROBE} in {path}")


def _names(function: ast.FunctionDef, path: Path) -> dict[str, str]:
    """Read the hashes. One may be listed twice, and then the later `if` overwrites what the earlier one chose."""
    names: dict[str, str] = {}
    for statement in function.body:
        chain: dict[str, str] = {}
        for branch in (node for node in ast.walk(statement) if isinstance(node, ast.If)):
            if _HASH not in ast.unparse(branch.test):
                continue
            name = _text(_assigned(branch.body).get(_NAME))
            match branch.test:
                case ast.Compare(ast.Name(), [ast.Eq()], [ast.Constant(str(digest))]) if name:
                    chain.setdefault(digest, name)
                case _:
                    raise _unknown(path, f"line {branch.lineno} does not give one name to one hash")
        names |= chain
    if not names:
        raise _unknown(path, "it lists no hash")
    return names


def _unknown(path: Path, what: str) -> TokparityError:
    return TokparityError(
        f"{path} has a form of {_FUNCTION} that tokparity does not know: {what}. "
        "Undo any edit of it, or upgrade tokparity."
    )
