"""Rehearse a study before it is fielded."""
