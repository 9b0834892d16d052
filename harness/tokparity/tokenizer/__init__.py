"""The built-in tokenizer, and the converter that writes its keys."""
