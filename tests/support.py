"""What several test files share."""

import faulthandler
import json
import os
import shutil
import struct
import subprocess
import sys
import threading
import warnings
from pathlib import Path
from typing import NamedTuple

import orjson

from tokparity.reference import Reference
from tokparity.run import Options, run
from tokparity.runtimes import serve
from tokparity.runtimes.spec import parse_spec
from tokparity.sources.hub import find_model
from tokparity.vocab import Vocab, keys
from tokparity.vocab.header import read_header
from tokparity.vocab.rewrite import rewrite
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


def unadvised(model, gguf=None, impl="builtin", **options):
    """The one run of a check in which no repair is tried, with `options` as `Options` names them."""
    named = {"checks_named": "checks" in options, "suite_named": "suite" in options}
    ggufs = [str(gguf)] if gguf else []
    (one,) = run(Options(models=[str(model)], ggufs=ggufs, impls=[impl], advise=False, **named, **options)).runs
    return one


def only_run(report):
    (one,) = json.loads(Path(report).read_text())["runs"]
    return one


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


def with_rows(source, target, more, architecture="llama"):
    """A whole model with `source`'s tokenizer, whose embeddings have `more` rows than it has tokens."""
    vocab, whole = Vocab.read(source), target.with_suffix(".whole")
    with whole.open("wb") as file:
        write_stand_in(vocab.with_values({keys.TOKENS: ["a"] * (len(vocab.tokens) + more)}), None, file, architecture)
    rewrite(whole, read_header(whole), vocab, target, lambda _: None)
    return target


def spec_served_by(launch):
    """The SPEC that a launch answers for, if it is the built-in tokenizer or an adapter of these tests."""
    if launch.command[:4] != (sys.executable, "-P", "-m", serve.__name__):
        return None
    spec = launch.command[4]
    served = ("builtin", "python:faulty:", "python:generating:", "python:gates:", "python:mutants:Planted")
    return spec if spec.startswith(served) else None


class InProcessWorker:
    """Answers as a `Worker` does, through the same JSON, for an adapter that neither dies nor hangs."""

    def __init__(self, spec):
        row, argument = parse_spec(spec)
        adapter = f"tokparity.runtimes.{row.adapter}"
        # `users_adapter` is passed over, because it changes the path of the interpreter.
        self._session = serve._Session(
            *([argument] if spec.startswith("python:") else filter(None, [adapter, argument]))
        )

    def ask(self, message, seconds=None, meanwhile=None):
        reply = self._session.answer(orjson.loads(orjson.dumps(message)))
        return orjson.loads(orjson.dumps(reply, serve._jsonable))

    def kill(self):
        self._session = None

    close = kill


class ForkedProcess:
    """Serves as a worker's `Popen` does, from a fork that has nothing to import. A real `Worker` sees it die."""

    def __init__(self, spec, stderr):
        (requests, to_child), (from_child, replies) = os.pipe(), os.pipe()
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self.pid = os.fork()
        if not self.pid:
            try:
                faulthandler.disable()
                for number, stream in enumerate((requests, replies, stderr.fileno())):
                    os.dup2(stream, number)
                os.close(to_child)
                sys.stdin = os.fdopen(0)
                serve.main(spec)
            finally:
                os._exit(0)
        os.setpgid(self.pid, self.pid)
        os.close(requests)
        os.close(replies)
        self.stdin, self.stdout = os.fdopen(to_child, "wb"), os.fdopen(from_child, "rb")
        self._code, self._lock = None, threading.Lock()

    def poll(self):
        return self._code

    def wait(self):
        with self._lock:
            if self._code is None:
                self._code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return self._code
