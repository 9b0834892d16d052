"""The kinds of deviation, one to a file."""
