"""Find the faults of a file, or of a model's folder, with no runtime."""
