"""Find libllama in an install, build or release folder, or in an installed llama-cpp-python."""

import importlib.util
import re
from pathlib import Path

from tokparity.core.errors import UnavailableError
from tokparity.runtimes.installs.folder import Found, Say

_NAME = re.compile(r"(libllama|llama(?=.*dll))(\.(metal|[bv]?\d+))*\.(so(\.\d+)*|dylib|dll)", re.IGNORECASE)
_DEPTH = 4


def library_at(path: str, cwd: Path, say: Say) -> Found:
    return Found(str(find_libllama(cwd / Path(path).expanduser() if path else None)))


def find_libllama(where: Path | None) -> Path:
    """Return the libllama at or below `where`, or that of llama-cpp-python if `where` is None."""
    if where is None:
        package = importlib.util.find_spec("llama_cpp")
        if package is None or package.origin is None:
            raise UnavailableError(
                "llama-cpp-python is not installed here. "
                "Name a build, as in llama.cpp@latest, or a folder, as in llama.cpp:PATH."
            )
        where = Path(package.origin).parent
    if where.is_file():
        return where.absolute()
    if not where.is_dir():
        raise UnavailableError(f"{where} does not exist. Pass libllama, or a folder that holds it.")
    for depth in range(_DEPTH + 1):
        found = [path for path in where.glob("*/" * depth + "*llama*") if _NAME.fullmatch(path.name) and path.is_file()]
        if len({path.parent.resolve() for path in found}) > 1:
            raise UnavailableError(f"{where} holds several builds ({found[0]}, {found[-1]}). Pass the one to test.")
        if found:
            return min(found, key=lambda path: len(path.name)).absolute()
    if package_folder := next(where.glob("lib/python*/site-packages/llama_cpp"), None):
        return find_libllama(package_folder)
    raise UnavailableError(
        f"{where} holds no libllama. Build it with `cmake -DBUILD_SHARED_LIBS=ON`, or use llama.cpp@latest."
    )


def find_server(library: Path) -> Path | None:
    """Find the llama-server beside the library or in the `bin` of its install, whether or not it can run."""
    places = (library.parent / "llama-server", library.parent.parent / "bin" / "llama-server")
    return next((path for path in places if path.is_file() or path.is_symlink()), None)
