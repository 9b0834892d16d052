"""The releases of a library, for a bisect to walk along."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tokparity.core.errors import TokparityError
from tokparity.core.notation import listing
from tokparity.run import Options
from tokparity.runtimes.libraries.packages import PACKAGES, releases
from tokparity.runtimes.spec import parse_spec, resolve


class Releases:
    converts = False

    def __init__(self, old: str, new: str) -> None:
        kinds = {end.rpartition("@")[0] for end in (old, new)}
        if len(kinds) > 1 or not kinds <= PACKAGES.keys():
            raise TokparityError(
                f"--old {old} and --new {new} are not two releases of one library. A bisect walks those of "
                f"{listing([f'{kind}@VERSION' for kind in PACKAGES])}, or llama.cpp's builds, as in --old 5649."
            )
        self._kind = self.identity = kinds.pop()
        named, listed = [parse_spec(end)[1] for end in (old, new)], releases(self._kind)
        first, last = (self._place(version, listed) for version in named)
        self.steps = listed[first : last + 1]
        if len(self.steps) < 2:
            raise TokparityError(
                f"--old {old} is not older than --new {new}. Give the older release as --old, good or not."
            )

    def _place(self, version: str, listed: list[str]) -> int:
        """Find the newest release whose number starts so."""
        places = [at for at, one in enumerate(listed) if version == "latest" or f"{one}.".startswith(f"{version}.")]
        if not places:
            raise TokparityError(
                f"{PACKAGES[self._kind]} has no release {version} for this machine. "
                f"The newest are {listing(listed[-4:])}."
            )
        return places[-1]

    def prepare(self, step: str, options: Options, model: Path, say: Callable[[str], None]) -> Options:
        resolve(spec := f"{self._kind}@{step}", say)
        return replace(options, impls=(spec,))

    def subject(self, step: str) -> str:
        return f"{PACKAGES[self._kind]} {step}"
