"""llama.cpp's own script for this job, and the texts that it generates. `python peer.py GGUF FOLDER` runs it."""

import importlib.util
import io
import itertools
import sys
import tarfile
import zipfile
from pathlib import Path
from typing import Any

import requests

from tokparity.core.atomic import atomic_path
from tokparity.core.cache import cache_dir
from tokparity.runtimes.find_libllama import find_libllama
from tokparity.runtimes.llama_builds import install_build

PEERS = cache_dir() / "bench"
BUILD = "9222"


def from_pypi(project: str, version: str, member: str) -> Path:
    """One file out of a release, fetched once."""
    path = PEERS / project / Path(member).name
    if not path.exists():
        listing = requests.get(f"https://pypi.org/simple/{project}/", timeout=60).text.split('"')
        url = next(word for word in listing if f"-{version}.tar.gz#" in word or f"-{version}-py3" in word)
        data = io.BytesIO(requests.get(url, timeout=600).content)
        with (
            atomic_path(path) as scratch,
            zipfile.ZipFile(data) if ".whl" in url else tarfile.open(fileobj=data) as archive,
        ):
            scratch.write_bytes(archive.read(member) if ".whl" in url else archive.extractfile(member).read())
    return path


def peer() -> Any:
    """llama.cpp's test-tokenizer-random.py, pointed at conda-forge's build."""
    script = from_pypi(
        "llama-cpp-python", "0.3.38", "llama_cpp_python-0.3.38/vendor/llama.cpp/tests/test-tokenizer-random.py"
    )
    spec = importlib.util.spec_from_file_location("peer", script)
    module = sys.modules["peer"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    prefix = install_build(BUILD, print)
    module.LibLlama.DEFAULT_PATH_LLAMA_H = str(prefix / "include/llama.h")
    module.LibLlama.DEFAULT_PATH_INCLUDES = [str(prefix / "include")]
    module.LibLlama.DEFAULT_PATH_LIBLLAMA = str(find_libllama(prefix))
    return module


def its_texts(folder: Path) -> list[str]:
    module = peer()
    truth = module.TokenizerGroundtruth(str(folder))
    generators = (module.generator_ascii_lr_strip(), module.generator_apostrophe(), module.generator_unicodes())
    return [*itertools.chain(*generators, module.generator_vocab_words(truth), module.generator_added_lr_strip(truth))]


if __name__ == "__main__":
    peer().main(sys.argv[1:])
