"""What a user waits for: a check in llama.cpp, beside an earlier release in the same run."""

import compileall
import io
import os
import pickle
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path

import tokparity
from copies import copy_of
from measuring import Measured, Row, at_most, check, faster, measure, medians
from support import edited
from tokparity.diagnose.twin.character_sets import CharacterSet
from tokparity.inputs.generators import LONG_RUNS
from tokparity.inputs.material import material_of
from tokparity.reference import Reference
from tokparity.report.results import Finding
from tokparity.run.options import Options
from tokparity.run.plan import plan_shards
from tokparity.runtimes.find_libllama import find_libllama
from tokparity.sources.hub import find_model
from tokparity.tokenizer.builtin import charclass
from tokparity.vocab import Vocab, keys

RELEASE = "e31cdce"
ROOT = Path(__file__).parents[1]
FLOOR = Path(__file__).with_name("floor.py")
TOKENIZERS = {"Qwen3": "qwen3", "Gemma 3": "gemma3", "gpt-oss": "gptoss", "bert-base-cased": None}
"""All but the last are third parties' copies in npm packages, which are for tests and benchmarks only."""
SLOWEST = "gpt-oss"
LEAST_TEXTS = 50_000


def release(scratch: Path) -> dict[str, str]:
    """Unpack the earlier release, and return the variable that makes Python run it."""
    archive = subprocess.run(["git", "archive", RELEASE, "harness"], cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        sys.exit(f"error: this clone lacks the commit {RELEASE}. Run `git fetch --unshallow`.")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(scratch / RELEASE, filter="data")
    for folder in (scratch / RELEASE / "harness", ROOT / "harness"):
        compileall.compile_dir(folder, quiet=1)
    env = {"PYTHONPATH": str(scratch / RELEASE / "harness")}
    where = subprocess.check_output([sys.executable, "-c", "import tokparity; print(tokparity)"], env=os.environ | env)
    assert RELEASE in where.decode()
    return env


def folder_of(name: str) -> Path:
    copy = TOKENIZERS[name]
    return Path(copy_of(copy)) if copy else find_model(f"google-bert/{name}").path


def _upstream_file(copy: str | None) -> Path:
    """The file of llama.cpp's own converter. Not every tokenizer has one."""
    return Path(os.environ["TOKPARITY_TEST_DATA"], "upstream-conversions", f"ggml-vocab-{copy}.gguf")


def _proven(cache: Path) -> list[Finding]:
    (run,) = tokparity.Report.read(cache.with_suffix(".json")).runs
    return list({repr(one.deviation or one.keys): one for one in run.every_finding if one.proven}.values())


def _is_wider(ours: dict | None, theirs: dict | None) -> bool:
    """Tell whether two deviations treat characters alike, and ours holds for all of theirs and more."""
    if not (ours and theirs and "which" in ours and ours | {"which": None} == theirs | {"which": None}):
        return False
    wide, narrow = (CharacterSet(tuple(one["which"])).ranges for one in (ours, theirs))
    return charclass.intersection(wide, narrow) == narrow


def _still_proven(theirs: Path, ours: Path) -> Row:
    was, now = _proven(theirs), _proven(ours)
    forms = [one.deviation or one.keys for one in now]
    changed = [one for one in was if (one.deviation or one.keys) not in forms]
    lost = [one for one in changed if not any(_is_wider(other.deviation, one.deviation) for other in now)]
    for one in lost:
        print(f"  only {RELEASE} proves: {one.cause}", file=sys.stderr)
    told = f"{len(was) - len(lost)} of {len(was)}"
    if wider := len(changed) - len(lost):
        told += f", {wider} of more characters"
    return Row("  its proven causes that are still proven", told, "", "all", not lost)


def _timed(cache: Path, arguments: tuple[object, ...], is_cold: bool, **env: str) -> Measured:
    if is_cold:
        shutil.rmtree(cache, ignore_errors=True)
    return check(cache, *arguments, texts=LEAST_TEXTS, status="fail", memory=is_cold, **env)


def _floor(folder: Path, gguf: Path, build: Path, scratch: Path) -> float:
    """The CPU seconds that the two libraries take to load, encode the suite's texts and decode, over two cores.

    The long runs are left out, since they may crash libllama; so are chats, streams and words that are asked again.
    """
    reference, vocab, options = Reference(find_model(str(folder))), Vocab.read(gguf), Options()
    shards = plan_shards(reference, vocab, material_of(reference, vocab, options.suite), options, ["encode"])
    batches = [(list(one.texts), *flags) for one in shards if one.name != LONG_RUNS for flags in one.options]
    ids = [i for i, piece in enumerate(reference.facts.pieces) if piece is not None]
    (scratch / "work").write_bytes(pickle.dumps((batches, ids)))
    sides = (("hugging_face", folder), ("libllama", gguf, find_libllama(build)))
    return sum(float(measure(FLOOR, scratch / "work", *side, cores=1).said.split()[-1]) for side in sides) / 2


def in_llama_cpp(name: str, build: Path, scratch: Path, old: dict[str, str], rounds: int) -> Iterator[Row]:
    folder, theirs, ours = folder_of(name), scratch / "theirs", scratch / "ours"
    given: tuple[object, ...] = (folder, "--impl", f"llama.cpp:{build}")
    if (gguf := _upstream_file(TOKENIZERS[name])).exists():
        given += ("--gguf", gguf)
    else:
        tokparity.convert_model(folder, gguf := scratch / f"{name}.gguf")

    def one_round(_: int) -> Iterator[float]:
        before, first = _timed(theirs, given, True, **old), _timed(ours, given, True)
        report = ours.with_suffix(".json").read_bytes()
        before_again, again = _timed(theirs, given, False, **old), _timed(ours, given, False)
        if ours.with_suffix(".json").read_bytes() != report:
            sys.exit(f"a cold and a warm cache give other reports for {name}")
        yield from (before.seconds, first.seconds, before_again.seconds, again.seconds)
        yield from (before.megabytes, first.megabytes)

    before, first, before_again, again, memory_before, memory = medians(1 if name == SLOWEST else rounds, one_round)
    yield faster(f"{name}: a first check, beside {RELEASE}'s", first, before, 2)
    yield at_most("  the same, beside the libraries' own cost", first, _floor(folder, gguf, build, scratch))
    yield faster(f"  again, beside {RELEASE}'s repeat", again, before_again, 2)
    yield at_most("  peak memory", memory, memory_before, 1, "MB")
    yield _still_proven(theirs, ours)


def broken_file(build: Path, scratch: Path, old: dict[str, str], rounds: int) -> Iterator[Row]:
    """Llama 3.1 without `pre`."""
    folder, theirs, ours = copy_of("llama3_1"), scratch / "theirs", scratch / "ours"
    broken = edited(_upstream_file("llama3_1"), scratch / "broken.gguf", {keys.PRE: None})
    given = (folder, "--gguf", broken, "--impl", f"llama.cpp:{build}")

    def fixing(**env: str) -> Measured:
        cache, fixed = scratch / "fixing", scratch / "fixed.gguf"
        shutil.rmtree(cache, ignore_errors=True)
        fixed.unlink(missing_ok=True)
        command = ("-m", "tokparity", "fix", broken, "--model", folder, "-o", fixed)
        measured = measure(*command, memory=True, TOKPARITY_CACHE=str(cache), **env)
        if Vocab.read(fixed).get(keys.PRE) != "llama-bpe":
            sys.exit("fix did not write the right pre")
        return measured

    def one_round(_: int) -> Iterator[float]:
        runs = (_timed(theirs, given, True, **old), _timed(ours, given, True), fixing(**old), fixing())
        yield from (one.seconds for one in runs)
        yield from (one.megabytes for one in runs)

    before, first, fix_before, fix, *memory = medians(rounds, one_round)
    yield faster(f"Llama 3.1 without pre: a first check, beside {RELEASE}'s", first, before, 2.5)
    yield at_most("  peak memory", memory[1], memory[0], 1, "MB")
    yield _still_proven(theirs, ours)
    yield faster(f"fix of that file, beside {RELEASE}'s", fix, fix_before, 5)
    yield at_most("  peak memory", memory[3], memory[2], 1, "MB")
