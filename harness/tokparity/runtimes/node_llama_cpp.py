"""`node-llama-cpp@VERSION`: the libllama in its prebuilt package, through our binding."""

import json
import sys
from pathlib import Path

from tokparity.core.cache import cache_dir
from tokparity.runtimes.find_libllama import find_libllama
from tokparity.runtimes.installs.folder import Found, Say, age_note, installed, machine
from tokparity.runtimes.libllama import LibLlama

_SYSTEMS = {"darwin": "mac", "win32": "win"}


def install(version: str, cwd: Path, say: Say) -> Found:
    from tokparity.runtimes.installs import npm

    name = f"{_SYSTEMS.get(sys.platform, sys.platform)}-{machine()}"
    package, note = f"@node-llama-cpp/{name}{'-metal' if name == 'mac-arm64' else ''}", ""
    if version == "latest":
        version, published = npm.newest(package)
        note = age_note("node-llama-cpp@latest", version, published)

    def fill(folder: Path) -> str:
        npm.fetch(package, version, folder)
        about = json.loads(find_libllama(folder).with_name("_nlcBuildMetadata.json").read_bytes())
        return f"{version} (llama.cpp {about['buildOptions']['llamaCpp']['release']})"

    folder = installed(cache_dir() / "runtimes" / f"node-llama-cpp-{version}", f"{package} {version}", fill, say)
    return Found(str(find_libllama(folder)), note)


class NodeLlamaCpp(LibLlama):
    def __init__(self, gguf: str, library: str) -> None:
        super().__init__(gguf, library)
        self.notes.append("this is the libllama that node-llama-cpp ships; the JavaScript around it does not run")
        self._lacks("chat", "node-llama-cpp renders chats in JavaScript, which does not run here")
