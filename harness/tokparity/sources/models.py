"""Lists of models, as in `vocabs/models.toml`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tokparity.core.errors import TokparityError
from tokparity.core.textfile import read_toml, require_number
from tokparity.sources.address import Address, exists, model_address

_VERSION = 1
_FIELDS = {"name": str, "id": str, "revision": str, "optional": bool, "untested": bool}


@dataclass(frozen=True)
class Model:
    name: str
    """The name in `ggml-vocab-<name>.gguf`."""
    source: str
    """A hub id with any revision, or a path."""
    optional: bool = False
    untested: bool = False


def short_name(source: str) -> str:
    if address := _on_the_hub(source):
        folders = [part for part in address.path.split("/") if part and not part.endswith(".json")]
        name = "-".join([address.repo.rpartition("/")[2], *folders])
    else:
        path = Path(source).absolute()
        name = path.parent.name if path.name == "tokenizer.json" else path.name.removesuffix(".json")
    return re.sub(r"[^\w.-]+", "-", name) or "model"


def _on_the_hub(source: str) -> Address | None:
    with suppress(TokparityError):  # A bad address fails its own run, and no other.
        return None if exists(Path(source)) else model_address(source)
    return None


def _at_revision(source: str, revision: str | None) -> str:
    address = _on_the_hub(source)
    if revision and address and not address.revision and source != address.hub_id:
        return replace(address, revision=revision).uri
    return f"{source}@{revision}" if revision else source


def select_models(names: Sequence[str], models_file: Path | None) -> list[Model]:
    """Return the named models, or with no names every listed model that is not optional."""
    listed = {model.name: model for model in _read_models(models_file)} if models_file else {}
    if not names:
        return [model for model in listed.values() if not model.optional]
    chosen: dict[str, Model] = {}
    for source in dict.fromkeys(names):
        model = listed.get(source) or Model(short_name(source), source)
        name = model.name if model.name not in chosen else f"{model.name}-{len(chosen) + 1}"
        chosen[name] = replace(model, name=name)
    return list(chosen.values())


def _read_models(path: Path) -> list[Model]:
    data = read_toml(path)
    require_number(version := data.get("version", _VERSION), path)
    if version != _VERSION:
        raise TokparityError(f"{path} has version {version!r}, not {_VERSION}. Upgrade tokparity.")
    tables = data.get("model")
    if data.keys() - {"version", "model"} or not isinstance(tables, list) or not tables:
        raise TokparityError(f'{path} must hold nothing but [[model]] tables, each with at least id = "org/name".')
    models = [_model(table, path, number) for number, table in enumerate(tables, 1)]
    names = [model.name for model in models]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise TokparityError(f"{path} has two models named {twice!r}. Give each a name of its own.")
    return models


def _model(table: Any, path: Path, number: int) -> Model:
    where = f"{path}, model {number}"
    if not isinstance(table, dict) or not table.get("id"):
        raise TokparityError(f'{where} has no id. Add id = "org/name".')
    for key, value in table.items():
        if not isinstance(value, _FIELDS.get(key, ())):
            raise TokparityError(
                f"{where}: {key} = {value!r} is not allowed. "
                "A model has the strings name, id and revision, and the booleans optional and untested."
            )
    folder = path.parent / table["id"]
    source = str(folder) if folder.exists() else _at_revision(table["id"], table.get("revision"))
    name = table.get("name", short_name(source))
    if not re.fullmatch(r"[\w.-]+", name):
        raise TokparityError(
            f"{where}: the name {name!r} is to be part of a file name. Use letters, digits, dots and dashes."
        )
    return Model(name, source, table.get("optional", False), table.get("untested", False))
