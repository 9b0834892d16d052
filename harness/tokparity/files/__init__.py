"""Reading users' text files, and writing files whole."""
