"""Many differences become a few causes, each with a blame and an example."""
