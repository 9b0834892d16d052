"""The runtime ignores one of our extension keys, and so misses what only that key can say."""

from dataclasses import dataclass

from tokparity.diagnose.twin.deviation import KeyDeviation
from tokparity.diagnose.twin.matching import WAYS
from tokparity.vocab import Vocab, keys

_EFFECTS = {
    keys.X_LSTRIP: WAYS["no lstrip"],
    keys.X_RSTRIP: WAYS["no rstrip"],
    keys.X_SINGLE_WORD: WAYS["no single_word"],
    keys.X_NORMALIZED: WAYS["none normalized"],
    keys.X_IN_MODEL: "with parse_special off, a word that spells a special token is cut into other tokens",
    keys.X_NORMALIZER: "text is normalized only as far as GGUF's own keys can say, which is not the model's way",
    keys.X_SPLIT: "text is cut into words as GGUF's own keys say, which is not the model's way",
    keys.X_IGNORE_MERGES: "a word that is a token is taken whole, or merged, as the pre name says, unlike the model",
    keys.X_MERGES: "pairs are merged by the tokens' scores, which cannot express the model's merges",
    keys.X_SCORES: "scores are rounded to float32, so of two nearly equal ways to cut a word the other is taken",
    keys.X_UNKNOWN: "characters that have no token are not treated as the model treats them",
    keys.X_WORD_LIMIT: "a word may have 100 characters, which is not the model's limit",
    keys.X_TEMPLATE: "at most one special token is put on each side of a text, where the model has other ones",
    keys.X_DECODER: "tokens are decoded as GGUF's own keys say, which is not the model's way",
    keys.X_CHAT_VARIABLES: "the chat template takes special tokens by names that GGUF's own keys do not give it",
}


@dataclass(frozen=True)
class IgnoredKey(KeyDeviation):
    kind = "no such key"

    def rekey(self, ours: Vocab, theirs: Vocab) -> Vocab:
        return ours.with_values(dict.fromkeys(self.keys))

    @property
    def operations(self) -> tuple[str, ...]:
        return ({keys.X_DECODER: "decode", keys.X_CHAT_VARIABLES: "chat"}.get(self.keys[0], "encode"),)

    def sentence(self) -> str:
        return _EFFECTS[self.keys[0]]


def ignored_keys(ours: Vocab) -> tuple[IgnoredKey, ...]:
    """Return a deviation for each extension key of the file. A twin with all of them is `builtin:standard`."""
    return tuple(IgnoredKey((key,)) for key in ours.extension_keys if key in _EFFECTS)
