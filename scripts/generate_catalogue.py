"""Write the catalogue of known vocabularies: their names, digests and splits, and no token."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

from fixtures.llama_source import llama_cpp_source

from tokparity.audit.known import settings_digest
from tokparity.core.atomic import write_text
from tokparity.core.textfile import read_toml
from tokparity.reference import Reference
from tokparity.sources.catalogue import KnownVocabulary, core_digest, digest, merges_digest
from tokparity.sources.hub import ModelFiles, find_model
from tokparity.sources.models import select_models
from tokparity.tokenizer.convert import convert
from tokparity.vocab import Vocab, keys
from tokparity.vocab.pieces import ordinary_tokens

ROOT = Path(__file__).parents[1]
TARGET = ROOT / "harness/tokparity/sources/catalogue.json"


def row_of(name: str, ids: Sequence[str], vocab: Vocab) -> KnownVocabulary:
    # A split that only an extension key can express has no right name.
    has_a_named_split = vocab.family == "gpt2" and keys.X_SPLIT not in vocab.fields
    return KnownVocabulary(
        name=name,
        ids=list(ids),
        size=len(vocab.tokens),
        splits=[vocab.get(keys.PRE)] if has_a_named_split else [],
        core=core_digest(vocab),
        tokens=digest(ordinary_tokens(vocab)),
        merges=merges_digest(vocab),
        settings=settings_digest(vocab),
    )


def of_mistral_common(file: str) -> Vocab:
    with tempfile.TemporaryDirectory() as folder:
        name = "tekken.json" if file.endswith(".json") else "tokenizer.model"
        shutil.copyfile(str(resources.files("mistral_common").joinpath("data", file)), Path(folder, name))
        return convert(Reference(ModelFiles(file, Path(folder)))).vocab


def rows_of(name: str, entry: dict[str, Any]) -> Iterator[KnownVocabulary]:
    for test_name in entry.get("llama_cpp", ()):
        yield row_of(name, entry["ids"], Vocab.read(llama_cpp_source() / f"models/ggml-vocab-{test_name}.gguf"))
    for file in entry.get("mistral", ()):
        yield row_of(name, entry["ids"], of_mistral_common(file))
    if "pre" in entry:
        yield KnownVocabulary(name, entry["ids"], entry["size"], [entry["pre"]])


def rows() -> Iterator[KnownVocabulary]:
    for model in select_models([], ROOT / "vocabs/models.toml"):
        files = find_model(model.source)
        repo = str(files.repo)
        yield row_of(repo.partition("/")[2], [repo], convert(Reference(files)).vocab)
    for name, entry in read_toml(ROOT / "vocabs/catalogue.toml").items():
        yield from rows_of(name, entry)


if __name__ == "__main__":
    lines = dict.fromkeys(json.dumps(row._asdict()) for row in rows())
    write_text(TARGET, "[\n" + ",\n".join(lines) + "\n]\n")
