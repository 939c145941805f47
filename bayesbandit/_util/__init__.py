"""Plumbing that knows nothing of surveys."""
