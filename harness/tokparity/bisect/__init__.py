"""Find the build or commit at which a tokenizer's behaviour changed."""

from tokparity.bisect.bisection import bisect
from tokparity.bisect.timelines import Builds, Commits

__all__ = ["Builds", "Commits", "bisect"]
