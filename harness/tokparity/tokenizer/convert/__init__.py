"""The converter: a Hugging Face tokenizer to GGUF keys, chosen by its content alone."""

from tokparity.tokenizer.convert.converter import Conversion, convert

__all__ = ["Conversion", "convert"]
