"""What a pull request to llama.cpp needs for a tokenizer: its hash, its `pre` name and its test texts."""
