"""A default check through a running Ollama with real weights, beside the last release's."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import hubs
import waiting
import weighted
from measuring import Row, check, faster
from tokparity.runtimes import workers
from tokparity.runtimes.ollama_server import ollama_program, serving
from tokparity.runtimes.spec import Launch
from tokparity.sources.hub import find_model

OLLAMA = "ollama@0.24.0"
TARGET = 10
LEAST_INPUTS = 20


def through_real_weights(scratch: Path) -> Iterator[Row]:
    """Each side runs once, with an empty cache and an Ollama of its own that has not loaded the model yet."""
    program, old = ollama_program(OLLAMA, print), waiting.release(scratch)
    folder, gguf = find_model(weighted.WRITER).path, weighted.with_weights(weighted.WRITER)

    def arguments(url: str) -> list[str]:
        hubs.create_in_ollama(url, "m", gguf)
        return [str(folder), "--gguf", "ollama://m", "--impl", f"ollama:{url}"]

    with serving(program) as server:
        given, store = arguments(server.api(context=1).url), str(server.home / "models")
        ours = check(scratch / "ours", *given, texts=LEAST_INPUTS, status="fail", OLLAMA_MODELS=store).seconds
    print(f"  {ours:.1f} s", file=sys.stderr)
    with serving(program) as server:
        env = old | {"OLLAMA_MODELS": str(server.home / "models"), "TOKPARITY_CACHE": str(scratch / "theirs")}
        theirs, has_a_verdict = _timed(TARGET * ours, arguments(server.api(context=1).url), env)
    work = f"SmolLM2 through ollama:URL, beside {waiting.RELEASE}"
    row = faster(work, ours, theirs, TARGET)
    if not has_a_verdict:
        row = row._replace(measured=f"{ours:.2f} s beside over {theirs:.2f} s", ratio=f"over {row.ratio}")
    yield row


def _timed(limit: float, arguments: list[str], env: dict[str, str]) -> tuple[float, bool]:
    """Return a check's seconds, and whether it came to a verdict. It may give up, and is stopped after `limit`."""
    launch = Launch((sys.executable, "-m", "tokparity", "check", *arguments), env=env)
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = workers.start(launch, stdout=output, stderr=output)
        with suppress(subprocess.TimeoutExpired):
            process.wait(limit)
        seconds, has_a_verdict = time.perf_counter() - start, process.returncode in (0, 1)
        workers.kill_tree(process)
        output.seek(0)
        print(f"  {waiting.RELEASE} last said:\n{output.read()[-2000:]}", file=sys.stderr)
    return seconds, has_a_verdict
