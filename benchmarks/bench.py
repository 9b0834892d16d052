"""`make bench`: tokparity beside the floor, its peers and itself. docs/benchmarks.md gives the method."""

import argparse
import itertools
import json
import os
import pickle
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import harming
import peer
import scanning
import serving
import tokparity
import waiting
from measuring import Row, at_most, check, faster, measure, medians
from tokparity.report.terminal import table
from tokparity.runtimes.find_libllama import find_libllama
from tokparity.runtimes.interface import collect_garbage_rarely
from tokparity.runtimes.llama_builds import install_build
from tokparity.sources.hub import find_model
from tokparity.vocab import Vocab

GPT2 = "openai-community/gpt2"
TEXTS_ALONE = ("--suite", "none", "--checks", "encode,decode")


def libllama() -> str:
    """By its path, because each run has an empty cache."""
    return f"llama.cpp:{install_build(peer.BUILD, print)}"


def million_texts(scratch: Path, args: argparse.Namespace) -> Iterator[Row]:
    folder, gguf, corpus = find_model(GPT2).path, scratch / "gpt2.gguf", scratch / "texts.jsonl"
    tokparity.convert_model(GPT2, gguf)
    texts, library = peer.its_texts(folder), find_libllama(install_build(peer.BUILD, print))
    corpus.write_text("".join(json.dumps(text) + "\n" for text in texts))
    (work := scratch / "work").write_bytes(pickle.dumps(([(texts, True, True)], [])))
    old = waiting.release(scratch)

    def ours(cache: str, impl: str, **how: object) -> float:
        given, status = (folder, "--impl", impl, "--corpus", corpus), "pass" if impl == "builtin" else "fail"
        return check(scratch / cache, *given, *TEXTS_ALONE, texts=len(texts), status=status, **how).seconds

    def one_round(number: int) -> Iterator[float]:
        yield measure(peer.__file__, gguf, folder).seconds
        yield float(measure(waiting.FLOOR, work, "hugging_face", folder, cores=1).said.split()[-1])
        yield float(measure(waiting.FLOOR, work, "libllama", gguf, library, cores=1).said.split()[-1])
        yield ours(f"both{number}", libllama())
        yield ours(f"both{number}", libllama())
        yield ours(f"pinned{number}", libllama(), cores=1)
        yield ours(f"builtin{number}", "builtin")
        yield ours(f"old{number}", libllama(), **old)

    script, hugging_face, native, first, cached, pinned, builtin, before = medians(args.rounds, one_round)
    print(f"  CPU seconds of Hugging Face alone: {hugging_face:.1f}, of libllama alone: {native:.1f}", file=sys.stderr)
    yield at_most(f"{len(texts):,} texts in llama.cpp, beside the floor", first, (hugging_face + native) / 2, 1.5)
    yield at_most("the same, answers cached, beside the floor", cached, native / 2, 3)
    yield faster("the same, not cached, on two cores beside one", first, pinned, 1.7)
    yield faster(f"the same, beside {waiting.RELEASE}", first, before, 1)
    yield faster("the same, beside the peer", first, script)
    yield faster("the same, answers cached, beside the peer", cached, script)
    yield faster("the same in builtin, beside the peer", builtin, script, 4)


def beside_a_release(scratch: Path, args: argparse.Namespace) -> Iterator[Row]:
    old = waiting.release(scratch)
    build = install_build(peer.BUILD, print)
    for name in args.tokenizer or waiting.TOKENIZERS:
        yield from waiting.in_llama_cpp(name, build, scratch, old, args.rounds)


def broken_file(scratch: Path, args: argparse.Namespace) -> Iterator[Row]:
    return waiting.broken_file(install_build(peer.BUILD, print), scratch, waiting.release(scratch), args.rounds)


def beside_hugging_face(scratch: Path, args: argparse.Namespace) -> Iterator[Row]:
    from transformers import AutoTokenizer

    mistral = peer.from_pypi("mistral-common", "1.13.1", "mistral_common/data/tokenizer.model.v1")
    (scratch / "spm").mkdir()
    (scratch / "spm/tokenizer.model").write_bytes(mistral.read_bytes())
    lines = args.text.read_text("utf-8").splitlines()
    for model in (GPT2, str(scratch / "spm"), "google-bert/bert-base-uncased", "google-t5/t5-small"):
        tokparity.convert_model(model, scratch / "v.gguf")
        ours, theirs = (
            tokparity.load_tokenizer(scratch / "v.gguf"),
            AutoTokenizer.from_pretrained(find_model(model).path),
        )
        os.putenv("TOKENIZERS_PARALLELISM", "false")  # For this process alone: what it times is on one core.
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


def large_corpus(scratch: Path, args: argparse.Namespace) -> Iterator[Row]:
    corpus, results = scratch / "big.txt", []
    for megabytes in (100, 1000):
        with corpus.open("wb") as file:
            for number, line in enumerate(itertools.cycle(args.text.read_bytes().splitlines(keepends=True))):
                if file.write(b"%d %s" % (number, line)) and file.tell() > megabytes * 10**6:
                    break
        given = (find_model(GPT2).path, "--corpus", corpus, *TEXTS_ALONE)
        results.append(check(scratch / f"big{megabytes}", *given, texts=number + 1, status="pass", memory=True))
    small, large = results
    yield at_most("a corpus of 1 GB beside one of 100 MB, time", large.seconds, small.seconds, 11)
    yield at_most("the same, memory", large.megabytes, small.megabytes, 1.3, "MB")


PARTS = {
    "waiting": beside_a_release,
    "machine": lambda scratch, args: scanning.typical_machine(scratch, args.rounds),
    "scan": lambda scratch, _: scanning.many_files(scratch),
    "harm": lambda scratch, args: harming.beside_the_check(scratch, args.rounds),
    "serving": lambda scratch, _: serving.through_real_weights(scratch),
    "million": million_texts,
    "broken": broken_file,
    "builtin": beside_hugging_face,
    "reader": beside_ggufreader,
    "scale": large_corpus,
}
OUTCOMES = {True: "met", False: "missed", None: ""}


def main() -> int:
    data = os.environ.get("TOKPARITY_TEST_DATA")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument("--tokenizer", action="append", choices=waiting.TOKENIZERS, help="for `waiting`")
    parser.add_argument("--text", type=Path, default=data and Path(data, "udhr.txt"), help="a few MB of real text")
    parser.add_argument("--rounds", type=int, default=3, help="how often to time the sides of a row in turn")
    args = parser.parse_args()
    collect_garbage_rarely()
    rows = [["work", "measured", "ratio", "target", ""]]
    for name in args.only or PARTS:
        print(f"measuring: {name}", file=sys.stderr)
        if (name in ("builtin", "scale") and not args.text) or (name in ("waiting", "broken", "machine") and not data):
            rows.append([name, "needs TOKPARITY_TEST_DATA", "", "", "not run"])
            continue
        with tempfile.TemporaryDirectory() as scratch:
            rows += [[*row[:4], OUTCOMES[row.met]] for row in PARTS[name](Path(scratch), args)]
    print("\n".join(table(rows)))
    return int(any(row[4] in ("missed", "not run") for row in rows))


if __name__ == "__main__":
    sys.exit(main())
