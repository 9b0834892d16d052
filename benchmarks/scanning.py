"""A scan of many large files, beside checking each of their tokenizers once."""

from collections.abc import Iterator
from pathlib import Path

import tokparity
from measuring import Row, at_most, measure
from tokparity.sources.hub import find_model
from tokparity.sources.models import select_models
from tokparity.vocab import Vocab
from tokparity.vocab.fields import Field, Kind
from tokparity.vocab.header import read_header
from tokparity.vocab.stand_in import write_stand_in
from tokparity.vocab.write import pack_field, pack_start

ROOT = Path(__file__).parents[1]
MODELS = ("gpt2", "smollm2", "roberta-base", "whisper-tiny", "t5", "xlm-roberta-base", "bert-base-uncased")
MODELS += ("bert-base-cased", "bert-base-multilingual-cased", "all-mpnet-base-v2")
QUANTISATIONS = ("Q4_K_M", "Q6_K", "Q8_0")
BYTES = 5 * 10**9


def _write_sparse(vocab: Vocab, repo: str, path: Path) -> None:
    """Write a whole model that names its source, and that has holes up to its size."""
    with path.open("wb") as file:
        write_stand_in(vocab, None, file)
    header, data = read_header(path), path.read_bytes()
    source = pack_field("general.source.huggingface.repository", Field(Kind.STRING, repo))
    start = pack_start(3, header.tensor_count, len(header.fields) + 1)
    with path.open("wb") as file:
        file.write(start + source + data[len(start) : header.end + 4096])
        file.truncate(BYTES)


def many_files(scratch: Path) -> Iterator[Row]:
    folder, checking = scratch / "models", 0.0
    folder.mkdir()
    for model in select_models(MODELS, ROOT / "vocabs/models.toml"):
        repo = find_model(model.source).repo
        tokparity.convert_model(repo, scratch / "vocab.gguf")
        for quantisation in QUANTISATIONS:
            _write_sparse(
                Vocab.read(scratch / "vocab.gguf").standard(),
                repo,
                path := folder / f"{model.name}-{quantisation}.gguf",
            )
        given = (repo, "--gguf", path, "--suite", "small", "--impl", "builtin:standard")
        checking += measure("-m", "tokparity", "check", *given, TOKPARITY_CACHE=str(scratch / "checks")).seconds
    scan = ("-m", "tokparity", "scan", folder, "--report", scratch / "scan.json")
    first, second = (
        measure(*scan, memory=is_first, TOKPARITY_CACHE=str(scratch / "scans")) for is_first in (True, False)
    )
    files = tokparity.Report.read(scratch / "scan.json").files
    assert [file.status for file in files] == ["sound"] * len(MODELS) * len(QUANTISATIONS), first.said
    yield at_most(
        f"a scan of {len(files)} files of 5 GB, beside {len(MODELS)} small checks", first.seconds, checking, 1.5
    )
    yield at_most("  its memory, beside 2 GB", first.megabytes, 2000, 1, "MB")
    yield at_most("  a second scan, beside the first", second.seconds, first.seconds, 0.1)
