"""The twin is the built-in tokenizer with deviations, each of which is one small edit to one of its stages."""

from tokparity.diagnose.twin.clue import Clue
from tokparity.diagnose.twin.design import Design
from tokparity.diagnose.twin.deviation import Deviation
from tokparity.diagnose.twin.twin import Twin
from tokparity.diagnose.twin.twins import Twins

__all__ = ["Clue", "Design", "Deviation", "Twin", "Twins"]
