"""A home folder with the stores of the programs that keep GGUFs, laid out as each program does it."""

import hashlib
import json
import shutil
from pathlib import Path

from huggingface_hub import constants

from tokparity.sources import ollama_places, ollama_store, stores

VARIABLES = (
    "OLLAMA_MODELS",
    "LLAMA_CACHE",
    "XDG_CACHE_HOME",
    "XDG_DATA_HOME",
    "XDG_CONFIG_HOME",
    "APPDATA",
    "LOCALAPPDATA",
    "MODELS_PATH",
    "RAMALAMA_STORE",
    "RAMALAMA_CONFIG",
)


def move_in(home, monkeypatch):
    home.mkdir(exist_ok=True)
    monkeypatch.setattr(Path, "home", lambda: home)
    monkeypatch.setattr(ollama_store, "_OF_THE_LINUX_SERVICE", home / "no service")
    monkeypatch.setattr(ollama_places, "_SYSTEM_UNITS", (home / "system units",))
    for name in ("_DOCKER_ENGINE", "_RAMALAMA_OF_ROOT", "_RAMALAMA_SETTINGS"):
        monkeypatch.setattr(stores, name, home / "no service")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(home / ".cache/huggingface/hub"))
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)
    return home


def put(path, content):
    """Write a text, or copy a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content) if isinstance(content, str) else shutil.copy(content, path)
    return path


def into_ollama(store, name, gguf):
    digest = hashlib.sha256(gguf.read_bytes()).hexdigest()
    layers = [{"mediaType": "application/vnd.ollama.image.model", "digest": f"sha256:{digest}"}]
    place = name.replace(":", "/") if name.count("/") == 2 else "registry.ollama.ai/library/" + name.replace(":", "/")
    put(store / "manifests" / place, json.dumps({"layers": layers}))
    return put(store / "blobs" / f"sha256-{digest}", gguf)


def into_hub_cache(cache, repo, name, gguf, commit="a" * 40):
    folder = cache / f"models--{repo.replace('/', '--')}"
    blob, link = (
        put(folder / "blobs" / hashlib.sha256(gguf.read_bytes()).hexdigest(), gguf),
        folder / "snapshots" / commit / name,
    )
    put(folder / "refs/main", commit)
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(blob)
    return link


def fill_all_but_ollama(home, gguf):
    """Put a model into five stores, beside what is no model, and return the names by store."""
    studio, cache = home / ".lmstudio/models/q/M-GGUF", home / ".cache/llama.cpp"
    put(studio / "m-Q4_K_M.gguf", gguf)
    put(studio / "downloading_m-Q8_0.gguf.part", gguf)
    put(cache / "q_M-GGUF_m-Q4_0.gguf", gguf)
    put(cache / "manifest=q=M-GGUF=latest.json", "{}")
    put(cache / "q_M-GGUF_m-Q8_0.gguf.downloadInProgress", gguf)
    put(home / ".local/share/Jan/data/llamacpp/models/M-Q6_K/model.gguf", gguf)
    put(
        home / ".local/share/Jan/data/llamacpp/models/M-Q6_K/model.yml", "model_path: llamacpp/models/M-Q6_K/model.gguf"
    )
    put(home / ".local/share/nomic.ai/GPT4All/m.Q4_0.gguf", gguf)
    put(home / ".local/share/nomic.ai/GPT4All/incomplete-other.gguf", gguf)
    put(home / ".local/share/nomic.ai/GPT4All/localdocs_v3.db", "SQLite")
    for commit in ("b" * 40, "a" * 40):
        link = into_hub_cache(home / ".cache/huggingface/hub", "q/M-GGUF", "m-F16.gguf", gguf, commit)
    put(link.resolve().with_suffix(".incomplete"), gguf)
    return {
        "lmstudio": "q/M-GGUF/m-Q4_K_M.gguf",
        "llama.cpp": "q_M-GGUF_m-Q4_0.gguf",
        "jan": "M-Q6_K",
        "gpt4all": "m.Q4_0.gguf",
        "huggingface": "q/M-GGUF/m-F16.gguf",
    }


def snapshot(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}
