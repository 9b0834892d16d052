"""Write the catalogue by which `scan` guesses a relative of a file that does not name its model."""

import json
from collections.abc import Iterator
from pathlib import Path

from tokparity.core.atomic import write_text
from tokparity.core.textfile import read_toml
from tokparity.reference import Reference
from tokparity.sources.hub import find_model
from tokparity.sources.models import select_models
from tokparity.sources.nominees import vocabulary_digest
from tokparity.tokenizer.convert import convert

ROOT = Path(__file__).parents[1]
TARGET = ROOT / "harness/tokparity/sources/catalogue.json"


def rows() -> Iterator[dict[str, object]]:
    for model in select_models([], ROOT / "vocabs/models.toml"):
        files = find_model(model.source)
        vocab = convert(Reference(files)).vocab
        yield {"id": files.repo, "tokens": len(vocab.tokens), "digest": vocabulary_digest(vocab)}
    for pre, (repo, size) in read_toml(ROOT / "vocabs/catalogue.toml").items():
        yield {"id": repo, "tokens": size, "pre": pre}


if __name__ == "__main__":
    write_text(TARGET, "[\n" + ",\n".join(map(json.dumps, rows())) + "\n]\n")
