"""A scan of a typical machine beside the last release's, and a scan of many large files."""

import os
from collections.abc import Iterator
from pathlib import Path

import hubs
import machine
import tokparity
import waiting
from measuring import Measured, Row, at_most, faster, measure, medians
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


def typical_machine(scratch: Path, rounds: int) -> Iterator[Row]:
    """Both releases start with empty caches, and fetch the models from a mock of the hub in this process."""
    folders, home, old = machine.models(), scratch / "home", waiting.release(scratch)
    machine.fill_lm_studio(home, os.environ["TOKPARITY_TEST_DATA"])

    def scan(cache: str, memory: bool = False, **env: str) -> Measured:
        places = {"HOME": home, "HF_HOME": scratch / cache / "hf", "TOKPARITY_CACHE": scratch / cache}
        env |= {name: str(path) for name, path in places.items()} | {"HF_ENDPOINT": hub.url}
        measured = measure("-m", "tokparity", "scan", "--report", scratch / "scan.json", memory=memory, **env)
        statuses = [file.status for file in tokparity.Report.read(scratch / "scan.json").files]
        assert statuses.count("sound") >= (3 if "PYTHONPATH" in env else 8), measured.said
        return measured

    def one_round(number: int) -> Iterator[float]:
        yield scan(f"old{number}", **old).seconds
        yield scan(f"new{number}").seconds
        yield scan(f"new{number}").seconds

    with hubs.repository() as hub:
        machine.publish(hub, folders)
        before, first, second = medians(rounds, one_round)
        megabytes = scan("watched", memory=True).megabytes
    yield faster(f"a first scan of a typical machine, beside {waiting.RELEASE}'s", first, before, 5)
    yield at_most("  its memory, beside 2 GB", megabytes, 2000, 1, "MB")
    yield at_most(f"  a second scan, beside {waiting.RELEASE}'s first", second, before, 0.1)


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
    yield faster("  a second scan, beside the first", second.seconds, first.seconds)
