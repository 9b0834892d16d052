"""A GGUF's tokenizer as plain data, and reading and writing it."""

from tokparity.vocab.data import ADDED_TYPES, SPECIAL_TYPES, TEXT, TokenType, Vocab

__all__ = ["ADDED_TYPES", "SPECIAL_TYPES", "TEXT", "TokenType", "Vocab"]
