"""The file's value of a key is not that of our conversion."""

from dataclasses import dataclass

from tokparity.twin.deviation import KeyDeviation
from tokparity.vocab import Vocab
from tokparity.vocab.graft import graft


@dataclass(frozen=True)
class WrongKey(KeyDeviation):
    """It has several keys where they are wrong together, as a lost token's piece and type are."""

    kind = "wrong key"

    def rekey(self, ours: Vocab, theirs: Vocab) -> Vocab:
        return graft(ours, theirs, self.keys)

    def sentence(self) -> str:
        return f"the file's {' and '.join(self.keys)} is not what Hugging Face's tokenizer has"
