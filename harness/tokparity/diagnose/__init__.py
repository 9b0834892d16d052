"""From many differences to a few causes: shrink, group and blame. It knows no runtime's bugs, only experiments."""

from tokparity.diagnose.classify import Classifier
from tokparity.diagnose.findings import findings_of
from tokparity.diagnose.probe import Probe
from tokparity.diagnose.tally import Origin, Tally

__all__ = ["Classifier", "Origin", "Probe", "Tally", "findings_of"]
