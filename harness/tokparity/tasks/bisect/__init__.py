"""Find the build or commit at which a tokenizer's behaviour changed."""

from tokparity.tasks.bisect.bisection import bisect
from tokparity.tasks.bisect.timelines import Builds, Commits

__all__ = ["Builds", "Commits", "bisect"]
