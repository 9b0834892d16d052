"""Find the build, release or commit at which a tokenizer's behaviour changed."""

from tokparity.tasks.bisect.bisection import bisect
from tokparity.tasks.bisect.releases import Releases
from tokparity.tasks.bisect.timelines import Builds, Commits

__all__ = ["Builds", "Commits", "Releases", "bisect"]
