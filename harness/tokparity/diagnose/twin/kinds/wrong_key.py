"""The file's value of a key is not that of our conversion."""

from dataclasses import dataclass

from tokparity.diagnose.twin.deviation import KeyDeviation
from tokparity.vocab import Vocab, keys
from tokparity.vocab.graft import graft

_CHAT_KEYS = (keys.SPECIAL_IDS["pad"], keys.SPECIAL_IDS["mask"], keys.X_CHAT_VARIABLES)


@dataclass(frozen=True)
class WrongKey(KeyDeviation):
    """The runtime follows the file's values of keys that are wrong together, as a lost token's piece and type are."""

    kind = "wrong key"

    def rekey(self, ours: Vocab, theirs: Vocab) -> Vocab:
        return graft(ours, theirs, self.keys)

    @property
    def operations(self) -> tuple[str, ...]:
        if all(keys.is_template(key) or key in _CHAT_KEYS for key in self.keys):
            return ("chat",)
        return ("decode",) if self.keys == (keys.CLEAN_SPACES,) else super().operations

    def sentence(self) -> str:
        return f"the file's {' and '.join(self.keys)} is not what Hugging Face's tokenizer has"
