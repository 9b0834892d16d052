"""Known differences: the baseline that lets a check fail only on what is new. docs/ci.md gives the rules."""

from tokparity.known.accept import accepted
from tokparity.known.entries import Entry, Known, entries_for, suite_key
from tokparity.known.store import read_known, write_known

__all__ = ["Entry", "Known", "accepted", "entries_for", "read_known", "suite_key", "write_known"]
