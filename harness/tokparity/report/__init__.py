"""What a run finds, as plain data, and how its values are written for people."""
