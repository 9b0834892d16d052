"""An Ollama on a loopback port, with a temporary store. The user's own store and server are never touched."""

import hashlib
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tokparity.core.atomic import atomic_path, write_text
from tokparity.core.errors import UnavailableError
from tokparity.runtimes import workers
from tokparity.runtimes.installs.folder import Say
from tokparity.runtimes.interface import SCRATCH
from tokparity.runtimes.loopback import free_port
from tokparity.runtimes.ollama_api import OllamaApi
from tokparity.runtimes.spec import Launch, parse_spec, resolve
from tokparity.sources.ollama_setup import MEDIA_TYPE, Setup
from tokparity.vocab import Vocab
from tokparity.vocab.stand_in import write_stand_in

_START_SECONDS = 30


def ollama_program(spec: str | None, say: Say) -> Path | None:
    """Give the Ollama that `ollama@VERSION` names, or else the user's own, if that is on the PATH."""
    if spec and parse_spec(spec)[0].form == "ollama@VERSION":
        return Path(resolve(spec, say).launch.command[-1])
    found = shutil.which("ollama")
    return Path(found) if found else None


@dataclass(frozen=True)
class OllamaServer:
    """Where such an Ollama is. This is plain data, so that several processes can use one server."""

    program: Path
    home: Path
    port: int

    @classmethod
    def planned(cls, program: Path, home: Path) -> "OllamaServer":
        return cls(program, home, free_port())

    def launch(self, prefer_own_engine: bool = False) -> Launch:
        env = {name: "" for name in os.environ if name.startswith("OLLAMA_")}  # Ollama takes an empty one for unset.
        env |= dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", SCRATCH), str(self.home))
        env |= {"OLLAMA_HOST": f"127.0.0.1:{self.port}", "OLLAMA_MODELS": str(self.home / "models")}
        env |= {"OLLAMA_NO_CLOUD": "1", "OLLAMA_KEEP_ALIVE": "-1", "OLLAMA_DEBUG": "1"}
        env["OLLAMA_NEW_ENGINE"] = str(int(prefer_own_engine))
        return Launch((str(self.program), "serve"), self.home, env)

    @property
    def log(self) -> Path:
        return self.home / "log"

    def said(self) -> str:
        return self.log.read_text(errors="replace")

    def api(self, context: int) -> OllamaApi:
        """Wait until it listens. `context` is how many tokens of a prompt its models are to take."""
        end = time.monotonic() + _START_SECONDS
        # Only its own word shows that no other program took the port first.
        while f"Listening on 127.0.0.1:{self.port}" not in (said := self.said()):
            if time.monotonic() > end or said.startswith("Error: ") or "\nError: " in said:
                raise UnavailableError(f"{self.program} does not start: {said.strip()[-200:]}")
            time.sleep(0.02)
        api = OllamaApi(f"http://127.0.0.1:{self.port}", {"num_ctx": context, "num_thread": 1, "num_gpu": 0})
        api.session.trust_env = False  # No proxy leads to this machine.
        return api

    def store(self, vocab: Vocab, name: object, setup: Setup) -> str:
        """Store a model of stand-in weights with this setup, and give its name. Ollama must be listening.

        The manifest is written directly, since `ollama create` would choose a template for a model that has none.
        """
        with tempfile.TemporaryFile(dir=self.home) as file:
            write_stand_in(vocab, name, file)
            file.seek(0)
            contents = {"model": file.read(), **setup.layers}
        layers = [self._blob(MEDIA_TYPE + kind, content) for kind, content in contents.items()]
        config = self._blob("application/vnd.docker.container.image.v1+json", setup.config)
        manifest = json.dumps({"schemaVersion": 2, "config": config, "layers": layers})
        model = hashlib.sha256(manifest.encode()).hexdigest()[:16]
        write_text(self.home / "models/manifests/registry.ollama.ai/library" / model / "latest", manifest)
        return model

    def _blob(self, media_type: str, content: bytes) -> dict[str, object]:
        digest = hashlib.sha256(content).hexdigest()
        if not (path := self.home / "models/blobs" / f"sha256-{digest}").exists():
            with atomic_path(path) as scratch:
                scratch.write_bytes(content)
        return {"mediaType": media_type, "digest": f"sha256:{digest}", "size": len(content)}


@contextmanager
def serving(program: Path) -> Iterator[OllamaServer]:
    """Start an Ollama without waiting for it. It ends with the block, or with this process."""
    with tempfile.TemporaryDirectory(prefix="tokparity-", ignore_cleanup_errors=True) as home:
        server = OllamaServer.planned(program, Path(home))
        with server.log.open("ab") as log:
            try:
                process = workers.start(server.launch(), stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            except OSError as error:
                process = None
                log.write(f"Error: {error.strerror}".encode())
        try:
            yield server
        finally:
            if process:
                workers.kill_tree(process)
