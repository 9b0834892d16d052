"""Which keys of a file to change, tried before it is advised or written."""
