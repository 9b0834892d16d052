"""An Ollama on a loopback port, with a temporary store. The user's own store and server are never touched."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tokparity.core.atomic import atomic_path, write_text
from tokparity.core.errors import UnavailableError
from tokparity.runtimes.installs.folder import Say
from tokparity.runtimes.interface import SCRATCH
from tokparity.runtimes.local_server import LocalServer, free_port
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


class OllamaServer(LocalServer):
    """Such an Ollama, which keeps all its files in `home`. Several processes can use one."""

    def __init__(self, program: Path, home: Path, prefer_own_engine: bool = False) -> None:
        self.program, self.home, self._address = program, home, f"127.0.0.1:{free_port()}"
        env = dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", SCRATCH), str(home))
        env |= {"OLLAMA_HOST": self._address, "OLLAMA_MODELS": str(home / "models")}
        env |= {"OLLAMA_NO_CLOUD": "1", "OLLAMA_KEEP_ALIVE": "-1", "OLLAMA_DEBUG": "1"}
        env["OLLAMA_NEW_ENGINE"] = str(int(prefer_own_engine))
        super().__init__(Launch((str(program), "serve"), home, env, without=("OLLAMA_",)), home / "log")

    def api(self, context: int) -> OllamaApi:
        """Wait until it listens. `context` is how many tokens of a prompt its models are to take."""
        if not self.wait(lambda: f"Listening on {self._address}" in self.said(), _START_SECONDS):
            how = f"does not start within {_START_SECONDS} s" if self.is_running() else "does not start"
            raise UnavailableError(f"{self.program} {how}: {self.last_words() or 'it gives no reason'}")
        options = {"num_ctx": context, "num_thread": 1, "num_gpu": 0}
        return OllamaApi(f"http://{self._address}", options, is_ours=True)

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
        server = OllamaServer(program, Path(home))
        try:
            yield server
        finally:
            server.stop()
