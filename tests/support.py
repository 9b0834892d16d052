"""What several test files share."""

import json
import shutil
import struct
import subprocess
from pathlib import Path
from typing import NamedTuple

from tokparity.reference import Reference
from tokparity.sources.hub import find_model
from tokparity.vocab import Vocab
from tokparity.vocab.header import read_header
from tokparity.vocab.stand_in import write_stand_in
from tokparity.vocab.write import pack_field, pack_start, write_copy

ROOT = Path(__file__).parents[1]


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def errors(self):
        return [line for line in self.out.splitlines() if line.startswith("ERROR")]


def reference(folder, view="auto"):
    return Reference(find_model(str(folder)), view)


def only_run(report):
    (run,) = json.loads(Path(report).read_text())["runs"]
    return run


def copy_of_checkout(target):
    """What it takes to install and run, committed to a git repository of its own."""
    for folder in ("harness", "vocabs", "fixtures"):
        shutil.copytree(ROOT / folder, target / folder, ignore=shutil.ignore_patterns("__pycache__", "ggml-vocab-*"))
    for name in ("pyproject.toml", "constraints.txt", "Makefile", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, target)
    git = ["git", "-C", target, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "copy", "--no-gpg-sign"]):
        subprocess.run([*git, *command], check=True)
    return target


def edited(source, target, values):
    """Copy a vocabulary with some keys changed. None removes one, and a function is given the old value."""
    source, target = Path(source), Path(target)
    header = read_header(source)
    vocab = Vocab.from_header(header, str(source))
    vocab = vocab.with_values({key: v(vocab.get(key)) if callable(v) else v for key, v in values.items()})
    write_copy(target, {**{k: f for k, f in header.fields.items() if not k.startswith("tokenizer.")}, **vocab.fields})
    return target


def at(index, value):
    """For `edited`: set one item of an array."""
    return lambda items: (*items[:index], value, *items[index:][1:])


def swapped(first, second):
    return lambda items: at(second, items[first])(at(first, items[second])(items))


def with_tensor(source, target, data=b"\x07" * 100, order="<", version=3, more=None, alignment=32):
    """`source`'s metadata, and one tensor of a type that does not exist."""
    fields = {**read_header(source).fields, **(more or {})}
    head = pack_start(version, 1, len(fields), order) + b"".join(pack_field(k, f, order) for k, f in fields.items())
    head += struct.pack(f"{order}Q1sIQIQ", 1, b"w", 1, len(data), 999, 0)
    target.write_bytes(head + bytes(-len(head) % alignment) + data)
    return target


def tiny_llama(source, target):
    """A whole model with `source`'s tokenizer, which llama.cpp loads in full."""
    target.parent.mkdir(exist_ok=True)
    with target.open("wb") as file:
        write_stand_in(Vocab.read(source), None, file)
    return target
