"""The twin: the built-in tokenizer with some deviations, each one small edit to one stage, as plain data."""

from tokparity.twin.deviation import Deviation
from tokparity.twin.twin import Twin
from tokparity.twin.twins import Twins

__all__ = ["Deviation", "Twin", "Twins"]
