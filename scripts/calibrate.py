"""`make calibrate`: no cause that is rated low may change over 1 in 1,000 real paragraphs or lines of code."""

import argparse
import itertools
import json
import multiprocessing
import os
import random
import sys
import sysconfig
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "fixtures"))

import mutants
import recipes
import tokparity
from copies import NPM, copy_of
from mutation import Mutation
from tokparity.core.answers import EncodeOptions
from tokparity.diagnose.twin.parting import Parting
from tokparity.sources.models import select_models

MODELS = Path(__file__).parents[1] / "vocabs" / "models.toml"
RUNTIMES = ("llama.cpp@9222", "node-llama-cpp@3.22.3", "mistralrs@0.9.5", "openvino@2026.4.1", "tokenizers.js@0.2.0")
TOKENIZERS = ("gpt2", "smollm2", "qwen3", "t5", "xlm-roberta-base", "bert-base-uncased", "bert-base-multilingual-cased")
SUFFIXES = (".py", ".pyi", ".pyx", ".c", ".h", ".cpp", ".f90", ".js", ".css", ".html", ".sh", ".pm", ".tcl", ".rs")
PACKAGES = (
    sysconfig.get_path("purelib"),
    "/usr/include",
    "/usr/share/perl",
    "/usr/share/tcltk",
    "/usr/lib/node_modules",
)
CODE_BYTES, BYTES_OF_A_FILE = 5_000_000, 40_000
AT_MOST = 0.001


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=TOKENIZERS, help="the real tokenizers")
    parser.add_argument("--impl", action="append", help="in place of the usual runtimes")
    parser.add_argument("--code", action="append", type=Path, help="in place of the usual folders of packages")
    parser.add_argument("--only", choices=("mutants", "runtimes"))
    parser.add_argument("--mutate", action="append", help="a family of fixtures/recipes.py, or a real tokenizer")
    return parser.parse_args()


def lines_of_code(folders):
    """Lines of the source files in these folders, taken from each language in turn."""
    by_suffix = defaultdict(list)
    for path in sorted(path for folder in folders for path in folder.rglob("*") if path.suffix in SUFFIXES):
        by_suffix[path.suffix] += [path] if path.is_file() else []
    for paths in by_suffix.values():
        random.Random(0).shuffle(paths)
    lines, size = [], 0
    for path in filter(None, itertools.chain.from_iterable(itertools.zip_longest(*by_suffix.values()))):
        raw = path.read_bytes()[:BYTES_OF_A_FILE]
        lines += filter(None, raw.decode(errors="replace").split("\n"))
        if (size := size + len(raw)) >= CODE_BYTES:
            return lines
    sys.exit(f"error: the installed packages have only {size:,} bytes of source. Name others with --code.")


def model_named(name):
    return copy_of(name) if name in NPM else select_models([name], MODELS)[0].source


def low_mutants(name, corpora):
    """For each mutant that no everyday text shows, the share of each corpus that it changes."""
    with tempfile.TemporaryDirectory() as folder:
        is_small = name in recipes.FAMILIES
        mutation = Mutation(mutants.build(name, Path(folder)) if is_small else model_named(name))
        mutation.shards = [shard for shard in mutation.shards if shard.origin.sample and shard.texts]
        # A wrong cache gives answers that do not repeat, and those are never rated low.
        every = (one for one in mutants.mutants(mutation.twins) if one.kind != "cache" and "encode" in one.operations)
        low = [one for one in every if not mutation.caught_by(one)]
    sound, shares = mutation.twins.sound, {one: {} for one in low}
    for corpus, given in corpora.items():
        counts = Counter(given)
        texts, parting = list(counts), Parting(sound, "encode", list(counts), [True] * len(counts))
        right = [sound.encode(text, EncodeOptions()) for text in texts]
        for one in low:
            twin = mutation.twins.twin([one])
            changed = (at for at in parting.places(twin) if twin.encode(texts[at], EncodeOptions()) != right[at])
            shares[one][corpus] = sum(counts[texts[at]] for at in changed) / len(given)
    return [(f"{name}: {one}", its) for one, its in shares.items()]


def low_causes(name, impl, corpora):
    """The same for each cause in a real runtime that no everyday text shows."""
    shares = defaultdict(dict)
    with tempfile.TemporaryDirectory() as folder:
        for corpus, texts in corpora.items():
            path = Path(folder, "texts.jsonl")
            path.write_text("\n".join(json.dumps({"text": text}) for text in texts))
            (run,) = tokparity.check(model_named(name), impl=impl, suite="small", checks="encode", corpus=path).runs
            if run.error and not (run.unsupported or run.unasked):
                sys.exit(f"error: {name} in {impl}: {run.error}")
            for finding in (finding for finding in run.findings if not finding.sample_count):
                its = shares[f"{name} in {impl}: {finding.cause}"]
                its[corpus] = its.get(corpus, 0) + finding.corpus_count / len(texts)
    return shares.items()


def measured(args, corpora):
    if args.only != "runtimes":
        with multiprocessing.Pool() as pool:
            jobs = [pool.apply_async(low_mutants, (name, corpora)) for name in args.mutate or recipes.FAMILIES]
            yield from (row for job in jobs for row in job.get())
    if args.only != "mutants":
        for name, impl in itertools.product(args.names, args.impl or RUNTIMES):
            yield from low_causes(name, impl, corpora)


def main():
    args, low, broken = arguments(), 0, 0
    if "TOKPARITY_TEST_DATA" not in os.environ:
        sys.exit("error: set TOKPARITY_TEST_DATA to the folder that holds udhr.txt.")
    corpora = {
        "paragraphs": Path(os.environ["TOKPARITY_TEST_DATA"], "udhr.txt").read_text("utf-8").rstrip().split("\n"),
        "lines": lines_of_code(args.code or map(Path, PACKAGES)),
    }
    for cause, shares in measured(args, corpora):
        is_broken = max(shares.values()) > AT_MOST
        low, broken = low + 1, broken + is_broken
        if any(shares.values()):
            told = ", ".join(f"{1000 * share:.2f} in 1,000 {corpus}" for corpus, share in shares.items())
            print(f"{'BROKEN' if is_broken else 'ok    '} {told}: {cause}", flush=True)
    print(f"{broken} of {low} causes that no everyday text shows change over 1 in 1,000.")
    return int(broken > 0 or not low)


if __name__ == "__main__":
    sys.exit(main())
