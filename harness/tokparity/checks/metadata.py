"""The `metadata` check. It asks no runtime: its lines come from `audit/metadata.py`."""

from tokparity.checks.check import Check


class Metadata(Check):
    name = "metadata"
    fits_a_library = False
    vouches_for_the_file = True
