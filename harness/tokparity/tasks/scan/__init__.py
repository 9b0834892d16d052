"""`scan` says which of a machine's GGUFs are broken."""

from tokparity.tasks.scan.scanner import scan

__all__ = ["scan"]
