"""The constants of the protocol that docs/runtimes.md describes."""

PROTOCOL = 1
OPERATIONS = ("encode", "decode", "piece", "chat", "stop", "stream")
