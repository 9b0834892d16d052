"""Coverage, causes, a baseline and a policy become the outcome of a run. Nothing here asks a tokenizer."""
