"""Get a grid of cells out of each kind of file."""
