"""Jinja templates and the style sheet."""
