"""Repair a GGUF's tokenizer keys in a copy, so that nobody has to convert and quantise again."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tokparity.diagnose.findings import wrong_key
from tokparity.errors import TokparityError
from tokparity.results import Report
from tokparity.run import InnerObserver, Observer, Options, Shelf, run
from tokparity.run.sources import open_gguf
from tokparity.vocab import TokenType, Vocab, keys
from tokparity.vocab.graft import PER_TOKEN, fitted, graft
from tokparity.vocab.rewrite import rewrite

_SAME_MODEL = 0.9
_MAX_ROUNDS = 4


@dataclass(frozen=True)
class Repair:
    changed: list[str]
    left: list[str]
    """Keys that findings name and that were not changed, each with the reason."""
    split: bool
    """Whether the copy is one shard of several."""
    check: Report
    """Of the copy, in `builtin:standard`. It fails only on what is still the file's fault."""


def fix(source: str, output: Path, asked: Sequence[str], options: Options, observer: Observer) -> Repair:
    """`options` names the model. `asked` are keys to change whether or not a finding names them."""
    gguf, shelf = open_gguf(source), Shelf()
    if gguf.path is None:
        raise TokparityError(f"{source} is not on this machine. Download it first.")
    if output.exists() and any(output.samefile(path) for path in (gguf.path, source)):
        raise TokparityError(f"{output} is the input, which is never changed. Give -o another path.")
    theirs = gguf.vocab
    whole = shelf.only(options).conversion().vocab
    ours = _cut_to(fitted(whole, theirs), len(theirs.tokens))
    _require_same_model(whole, theirs, source, options.models[0])
    taken = [_full_key(name, ours, theirs) for name in asked]
    for key in taken:
        if reason := _obstacle(key, whole, ours, theirs):
            raise TokparityError(f"--key {key}: {reason}. Leave it out.")
    left: dict[str, str] = {}
    options = replace(options, impls=("builtin:standard",), fail_on=("file",))
    with tempfile.TemporaryDirectory() as scratch:
        # One fault can hide another, so the check is repeated on the metadata alone until it names nothing new.
        for rounds_left in range(_MAX_ROUNDS, -1, -1):
            repaired = graft(theirs, ours, taken)
            report = run(
                replace(options, ggufs=(str(gguf.loadable(Path(scratch), repaired)),)), InnerObserver(observer), shelf
            )
            (checked,) = report.runs
            if checked.error:
                raise TokparityError(
                    f"cannot fix {source}: {checked.error} To replace a key unseen, pass it with --key."
                )
            named = dict.fromkeys(
                key for f in checked.findings if f.blame == "file" for key in f.signature["key"].split()
            )
            for key in named.keys() - set(taken):
                chosen = (
                    f"publishers set it on purpose; --key {key} changes it" if keys.is_publishers_choice(key) else None
                )
                if reason := _obstacle(key, whole, ours, theirs) or chosen:
                    left[key] = reason
            new = [key for key in named if key not in left and key not in taken]
            if not new or not rounds_left:
                break
            taken += new
    rewrite(gguf.path, gguf.header, repaired, output, lambda fraction: observer.progress(f"writing {output}", fraction))
    if Vocab.read(output).hash != checked.vocab_hash:
        raise TokparityError(f"{output} does not read back as it was written. Delete it, and check the disk.")
    checked.gguf = str(output)
    changed = [wrong_key(key, theirs, ours, repaired=True) for key in taken if theirs.get(key) != ours.get(key)]
    return Repair(
        changed,
        [f"{key}: {reason}" for key, reason in left.items()],
        gguf.header.get("split.count") not in (None, 0, 1),
        report,
    )


def _cut_to(ours: Vocab, size: int) -> Vocab:
    """The number of tokens must match the embeddings, so added tokens beyond them cannot be restored."""
    return ours.with_values({key: ours.get(key)[:size] for key in PER_TOKEN if len(ours.get(key, ())) > size})


def _require_same_model(ours: Vocab, theirs: Vocab, source: str, model: str) -> None:
    ordinary = [i for i, token_type in enumerate(ours.types) if token_type == TokenType.NORMAL]
    stored = theirs.tokens
    shared = sum(i < len(stored) and stored[i].lstrip("▁") == ours.get(keys.TOKENS)[i].lstrip("▁") for i in ordinary)
    total = max(len(ordinary), theirs.types.count(TokenType.NORMAL) - (len(ours.tokens) - len(ordinary)), 1)
    if shared < _SAME_MODEL * total:
        raise TokparityError(
            f"{source} is plainly not {model}: only {shared:,} of {total:,} ordinary tokens are the same. "
            "Pass --model the model that it was converted from."
        )


def _full_key(name: str, ours: Vocab, theirs: Vocab) -> str:
    for key in (name, f"tokenizer.{name}", f"tokenizer.ggml.{name}"):
        if keys.type_of(key) or key in theirs.fields or key in ours.fields:
            return key
    raise TokparityError(f"--key {name} is no tokenizer key. `tokparity inspect` lists a file's keys.")


def _obstacle(key: str, whole: Vocab, ours: Vocab, theirs: Vocab) -> str | None:
    if key.startswith(keys.EXTENSION) and key not in theirs.fields:
        return "an extension key would repair nothing in other runtimes"
    if key == keys.PRE and {keys.X_SPLIT, keys.X_IGNORE_MERGES} & whole.fields.keys():
        return f"no name fits this tokenizer, and {ours.get(key)!r} merely comes close"
    if key in keys.SPECIAL_IDS.values() and ours.get(key, 0) >= len(theirs.tokens):
        return "the right token lies beyond the file's embeddings"
    return None
