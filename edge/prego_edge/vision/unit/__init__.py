"""Finding the unit in a frame, and reading what its places hold."""
