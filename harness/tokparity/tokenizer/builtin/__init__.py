"""Our own tokenizer, from a GGUF's keys alone. It must never lean on Hugging Face, which it is compared with."""

from tokparity.tokenizer.builtin.tokenizer import Tokenizer

__all__ = ["Tokenizer"]
