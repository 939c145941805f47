"""A fitted model, and what it can be asked."""
