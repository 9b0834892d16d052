"""Another `general.name` is advised only where the runtime was right under it, and it spoiled nothing."""

from pathlib import Path

from tokparity.vocab import Vocab, keys
from tokparity.vocab.header import read_header


class ByName:
    """This runtime lets every token in brackets swallow the space before it, if the name holds `modern-bert`."""

    def __init__(self, path):
        from tokparity.tokenizer.builtin import Tokenizer

        vocab = Vocab.read(Path(path))
        if "modern-bert" in read_header(Path(path)).get("general.name"):
            vocab = vocab.with_values(
                {keys.X_LSTRIP: [i for i, one in enumerate(vocab.tokens) if one[0] == "[" != one]}
            )
        tokenizer = Tokenizer(vocab)
        self.encode, self.decode = tokenizer.encode, tokenizer.decode
