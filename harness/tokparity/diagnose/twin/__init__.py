"""The twin: the built-in tokenizer with some deviations, each one small edit to one stage, as plain data."""

from tokparity.diagnose.twin.clue import Clue
from tokparity.diagnose.twin.design import Design
from tokparity.diagnose.twin.deviation import Deviation
from tokparity.diagnose.twin.twin import Twin
from tokparity.diagnose.twin.twins import Twins

__all__ = ["Clue", "Design", "Deviation", "Twin", "Twins"]
