"""Libraries for `--impl library:python:ports:NAME`. Each is Hugging Face's tokenizers but for its fault."""

import os
import signal
from pathlib import Path

from tokenizers import Tokenizer, pre_tokenizers

import faulty


class Right:
    def __init__(self, folder):
        self.tokenizer = Tokenizer.from_file(str(Path(folder, "tokenizer.json")))

    def spoil(self, text):
        return text

    def encode(self, texts, options):
        self.tokenizer.encode_special_tokens = not options.parse_special
        return [self.tokenizer.encode(self.spoil(text), add_special_tokens=options.add_special).ids for text in texts]

    def decode(self, batch):
        return [self.tokenizer.decode(ids, skip_special_tokens=False).encode() for ids in batch]

    def pieces(self, ids):
        return [self.tokenizer.id_to_token(token_id).encode() for token_id in ids]


class Lowercases(Right):
    def spoil(self, text):
        return text.lower()


class CrashesOnTabs(Right):
    def spoil(self, text):
        if "\t" in text:
            os.kill(os.getpid(), signal.SIGSEGV)
        return text


class SwallowsNoSpace(Right):
    def __init__(self, folder):
        stored = Path(folder, "tokenizer.json").read_text("utf-8")
        self.tokenizer = Tokenizer.from_str(stored.replace('"lstrip": true', '"lstrip": false'))


class SplitsDigits(Right):
    def __init__(self, folder):
        super().__init__(folder)
        steps = [pre_tokenizers.Digits(individual_digits=True), self.tokenizer.pre_tokenizer]
        self.tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)


class MisspellsPieces(Right):
    def pieces(self, ids):
        return [piece.upper() for piece in super().pieces(ids)]


class RejectsNoIdsAndCleans(Right):
    def decode(self, batch):
        if not all(batch):
            raise ValueError("no ids")
        return [text.replace(b" .", b".") for text in super().decode(batch)]


def refuses(folder):
    raise ValueError("no such normalizer")


class TakesBoth(faulty.Right):
    def __init__(self, gguf, model_folder=None):
        super().__init__(gguf)
        self.version = " ".join(sorted(path.name for path in Path(model_folder).iterdir()))


class CallsItsFileModel(faulty.Right):
    def __init__(self, model_folder, model="mine"):
        super().__init__(model_folder)
        self.version = model
