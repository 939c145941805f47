"""Survey estimators for the final report."""
