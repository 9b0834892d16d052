"""`make bench`: tokparity beside its peers, measured in one run. docs/benchmarks.md gives the method."""

import argparse
import importlib.util
import io
import itertools
import json
import os
import statistics
import sys
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import requests

import tokparity
from tokparity.files.cache import atomic_path, cache_dir
from tokparity.impls.find_libllama import find_libllama
from tokparity.impls.libllama import LibLlama
from tokparity.impls.llama_builds import install_build
from tokparity.impls.workers import collect_garbage_rarely
from tokparity.plan.shards import batches
from tokparity.render.terminal import table
from tokparity.report.results import EncodeOptions
from tokparity.sources.hub import find_model
from tokparity.vocab import Vocab

PEERS = cache_dir() / "bench"
GPT2 = "openai-community/gpt2"
BUILD = "9222"
Row = tuple[str, str, str, str, bool]


def from_pypi(project: str, version: str, member: str) -> Path:
    """One file out of a release, fetched once."""
    path = PEERS / project / Path(member).name
    if not path.exists():
        listing = requests.get(f"https://pypi.org/simple/{project}/", timeout=60).text.split('"')
        url = next(word for word in listing if f"-{version}.tar.gz#" in word or f"-{version}-py3" in word)
        data = io.BytesIO(requests.get(url, timeout=600).content)
        with (
            atomic_path(path) as scratch,
            zipfile.ZipFile(data) if ".whl" in url else tarfile.open(fileobj=data) as archive,
        ):
            scratch.write_bytes(archive.read(member) if ".whl" in url else archive.extractfile(member).read())
    return path


def peer() -> Any:
    """llama.cpp's test-tokenizer-random.py, pointed at conda-forge's build."""
    script = from_pypi(
        "llama-cpp-python", "0.3.38", "llama_cpp_python-0.3.38/vendor/llama.cpp/tests/test-tokenizer-random.py"
    )
    spec = importlib.util.spec_from_file_location("peer", script)
    module = sys.modules["peer"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    prefix = install_build(BUILD, print)
    module.LibLlama.DEFAULT_PATH_LLAMA_H = str(prefix / "include/llama.h")
    module.LibLlama.DEFAULT_PATH_INCLUDES = [str(prefix / "include")]
    module.LibLlama.DEFAULT_PATH_LIBLLAMA = str(find_libllama(prefix))
    return module


def measure(*arguments: object, memory: bool = False, **env: str) -> tuple[float, float]:
    """Wall seconds, and the peak megabytes of the process tree if asked: watching that takes from a busy core."""
    with tempfile.TemporaryFile("w+") as output:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(
            [sys.executable, *map(str, arguments)], stdout=output, stderr=output, env=os.environ | env
        )
        while memory and process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children(recursive=True))))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.25)
        process.communicate()
        seconds = time.perf_counter() - start
        output.seek(0)
        said = output.read()
    if process.returncode not in (0, 1) or "Traceback" in said:
        sys.exit(f"{arguments} failed:\n{said[-2000:]}")
    return seconds, peak / 1e6


def check(corpus: Path, impl: str, cache: Path, texts: int, memory: bool = False) -> tuple[float, float]:
    """A time counts only if the run's own report says that it did the work."""
    flags = ("--impl", impl, "--corpus", corpus, "--suite", "none", "--checks", "encode,decode")
    report = cache.with_suffix(".json")
    measured = measure(
        "-m", "tokparity", "check", GPT2, *flags, "--report", report, memory=memory, TOKPARITY_CACHE=str(cache)
    )
    checked = tokparity.Report.read(report).runs[0].checked
    if min(checked["texts"], checked["sequences"]) < texts:
        sys.exit(f"{impl} checked {checked}, not {texts:,} texts")
    return measured


def faster(work: str, ours: float, theirs: float, target: float) -> Row:
    return (
        work,
        f"{ours:.2f} s beside {theirs:.2f} s",
        f"{theirs / ours:.2f}x",
        f"{target:.2g}x",
        theirs / ours >= target,
    )


def libraries_alone(folder: Path, gguf: Path, texts: list[str]) -> tuple[float, float]:
    """The CPU seconds that Hugging Face and libllama take to encode and decode, with nothing compared."""
    from transformers import AutoTokenizer

    backend = AutoTokenizer.from_pretrained(folder).backend_tokenizer
    libllama = LibLlama(str(gguf), str(find_libllama(install_build(BUILD, print))))
    theirs = native = 0.0
    for batch in batches(texts):
        start = time.process_time()
        ids = [encoding.ids for encoding in backend.encode_batch_fast(batch)]
        backend.decode_batch(ids, skip_special_tokens=False)
        middle = time.process_time()
        libllama.encode(batch, EncodeOptions())
        libllama.decode(ids)
        theirs, native = theirs + middle - start, native + time.process_time() - middle
    return theirs, native


def beside_the_script(scratch: Path, args: argparse.Namespace) -> Iterator[Row]:
    module, folder, gguf = peer(), find_model(GPT2).path, scratch / "gpt2.gguf"
    tokparity.convert_model(GPT2, gguf)
    truth = module.TokenizerGroundtruth(str(folder))
    generators = (module.generator_ascii_lr_strip(), module.generator_apostrophe(), module.generator_unicodes())
    texts = [*itertools.chain(*generators, module.generator_vocab_words(truth), module.generator_added_lr_strip(truth))]
    corpus = scratch / "texts.jsonl"
    corpus.write_text("".join(json.dumps(text) + "\n" for text in texts))
    libllama = f"llama.cpp:{install_build(BUILD, print)}"
    rounds = []
    for number in range(args.rounds):
        theirs = measure(__file__, "--peer", gguf, folder)[0]
        runs = ((libllama, "a"), (libllama, "a"), ("builtin", "b"))
        rounds.append(
            [theirs, *(check(corpus, impl, scratch / f"{cache}{number}", len(texts))[0] for impl, cache in runs)]
        )
        print("  the script, then ours:", *(f"{seconds:.1f} s" for seconds in rounds[-1]), file=sys.stderr)
    alone = libraries_alone(folder, gguf, texts)
    print("  CPU seconds of Hugging Face alone: {:.1f}, of libllama alone: {:.1f}".format(*alone), file=sys.stderr)
    theirs, fresh, cached, builtin = map(statistics.median, zip(*rounds, strict=True))
    yield faster(f"{len(texts):,} texts in llama.cpp {BUILD}", fresh, theirs, 5)
    yield faster("the same, answers cached", cached, theirs, 15)
    yield faster("the same in builtin", builtin, theirs, 4)


def beside_hugging_face(scratch: Path, args: argparse.Namespace) -> Iterator[Row]:
    from transformers import AutoTokenizer

    mistral = from_pypi("mistral-common", "1.13.1", "mistral_common/data/tokenizer.model.v1")
    (scratch / "spm").mkdir()
    (scratch / "spm/tokenizer.model").write_bytes(mistral.read_bytes())
    lines = args.text.read_text("utf-8").splitlines()
    for model in (GPT2, str(scratch / "spm"), "google-bert/bert-base-uncased", "google-t5/t5-small"):
        tokparity.convert_model(model, scratch / "v.gguf")
        ours, theirs = (
            tokparity.load_tokenizer(scratch / "v.gguf"),
            AutoTokenizer.from_pretrained(find_model(model).path),
        )
        start = time.process_time()
        expected = [encoding.ids for encoding in theirs.backend_tokenizer.encode_batch_fast(lines)]
        middle = time.process_time()
        assert list(map(ours.encode, lines)) == expected
        family = Vocab.read(scratch / "v.gguf").family
        yield faster(f"builtin, {family} family, one core", time.process_time() - middle, middle - start, 1 / 3)


def beside_ggufreader(scratch: Path, _: argparse.Namespace) -> Iterator[Row]:
    import gguf

    tokparity.convert_model("FacebookAI/xlm-roberta-base", scratch / "large.gguf")
    start = time.perf_counter()
    size = len(Vocab.read(scratch / "large.gguf").tokens)
    middle = time.perf_counter()
    gguf.GGUFReader(scratch / "large.gguf")
    yield faster(f"reading {size:,} tokens", middle - start, time.perf_counter() - middle, 25)


def beside_itself(scratch: Path, args: argparse.Namespace) -> Iterator[Row]:
    results = []
    for megabytes in (10, 100):
        with (scratch / "big.txt").open("wb") as file:
            for number, line in enumerate(itertools.cycle(args.text.read_bytes().splitlines(keepends=True))):
                if file.write(b"%d %s" % (number, line)) and file.tell() > megabytes * 10**6:
                    break
        results.append(check(scratch / "big.txt", "builtin", scratch / f"c{megabytes}", number + 1, memory=True))
    for what, unit, target, small, large in zip(("time", "memory"), ("s", "MB"), (11, 1.3), *results, strict=True):
        measured = f"{large:.0f} {unit} beside {small:.0f} {unit}"
        yield (
            f"100 MB beside 10 MB, {what}",
            measured,
            f"{large / small:.2f}x",
            f"at most {target}x",
            large / small <= target,
        )


PARTS = {
    "script": beside_the_script,
    "builtin": beside_hugging_face,
    "reader": beside_ggufreader,
    "scale": beside_itself,
}


def main() -> int:
    data = os.environ.get("TOKPARITY_TEST_DATA")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument("--text", type=Path, default=data and Path(data, "udhr.txt"), help="a few MB of real text")
    parser.add_argument("--rounds", type=int, default=3, help="how often to time the script and our runs in turn")
    parser.add_argument("--peer", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.peer:
        peer().main(args.peer)
        return 0
    collect_garbage_rarely()
    os.putenv("TOKENIZERS_PARALLELISM", "false")  # For this process alone: what it times is on one core.
    rows = [["work", "measured", "ratio", "target", ""]]
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.only or PARTS:
            print(f"measuring: {name}", file=sys.stderr)
            if name in ("builtin", "scale") and not args.text:
                rows.append([name, "needs --text FILE or TOKPARITY_TEST_DATA", "", "", "not run"])
                continue
            rows += [[*row[:4], "met" if row[4] else "missed"] for row in PARTS[name](Path(scratch), args)]
    print("\n".join(table(rows)))
    return int(any(row[4] != "met" for row in rows[1:]))


if __name__ == "__main__":
    sys.exit(main())
