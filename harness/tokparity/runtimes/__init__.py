"""The tokenizers under test. Each runs in a child process and speaks the protocol of docs/runtimes.md."""
