"""The commands that build on a run, one to a file."""
