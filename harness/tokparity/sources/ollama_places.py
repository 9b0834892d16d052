"""Where Ollama's desktop app or its systemd unit has moved the store. The user's shell knows nothing of either."""

import os
import shlex
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from tokparity.core.errors import TokparityError
from tokparity.core.textfile import read_text

_SYSTEM_UNITS = (Path("/etc/systemd/system"), Path("/usr/lib/systemd/system"))


def moved_stores() -> Iterator[Path]:
    yield from _of_the_app()
    for folder in (*_SYSTEM_UNITS, Path.home() / ".config/systemd/user"):
        for unit in (folder / "ollama.service", *sorted(folder.glob("ollama.service.d/*.conf"))):
            if os.path.isfile(unit):  # noqa: PTH113 - Path.is_file raises for a closed folder.
                yield from _of_a_unit(unit)


def _of_the_app() -> Iterator[Path]:
    if sys.platform == "win32":
        folder = Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData/Local", "Ollama")
    else:
        folder = Path.home() / ("Library/Application Support/Ollama" if sys.platform == "darwin" else ".ollama")
    path = folder / "db.sqlite"
    if not os.path.isfile(path):  # noqa: PTH113
        return
    # While the app runs, its newest settings are in the log. Otherwise even a reader would create that log.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)) as database:
            rows = database.execute("SELECT models FROM settings").fetchall()
    except sqlite3.Error as error:
        raise TokparityError(
            f"{path} cannot be read ({error}), so a store that it names was not searched. Name it."
        ) from error
    yield from (Path(models) for (models,) in rows if models)


def _of_a_unit(unit: Path) -> Iterator[Path]:
    for line in read_text(unit).replace("\\\n", " ").splitlines():
        key, _, value = line.partition("=")
        if key.strip() != "Environment":
            continue
        try:
            assignments = shlex.split(value)
        except ValueError as error:
            raise TokparityError(
                f"{unit} has a line with an open quote, so a store that it names was not searched. Name it."
            ) from error
        for name, _, folder in (assignment.partition("=") for assignment in assignments):
            if name == "OLLAMA_MODELS" and folder:
                yield Path(folder.replace("%h", str(Path.home())))
