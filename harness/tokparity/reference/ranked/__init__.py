"""Tokenizers that are stored as ranks of byte strings, with no merges: Mistral's tekken, and tiktoken's."""
