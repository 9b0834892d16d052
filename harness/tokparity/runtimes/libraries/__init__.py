"""The libraries that read a model's own files and no GGUF, each installed apart in the version that is named."""
