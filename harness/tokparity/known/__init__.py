"""Known differences: the baseline that lets a check fail only on what is new. docs/ci.md gives the rules."""

from tokparity.known.accept import accepted
from tokparity.known.entries import Entry, Known, Record, record_for
from tokparity.known.store import read_baseline, read_known, write_known

__all__ = ["Entry", "Known", "Record", "accepted", "read_baseline", "read_known", "record_for", "write_known"]
