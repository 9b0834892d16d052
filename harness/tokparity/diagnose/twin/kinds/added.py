"""The runtime finds added tokens in a text by other rules than the model's tokenizer."""

from tokparity.diagnose.twin.kinds.named import NamedWay
from tokparity.diagnose.twin.matching import WAYS


class Matching(NamedWay):
    kind, stage, ways = "added tokens", "matching", WAYS
