"""Read and write users' tables."""
