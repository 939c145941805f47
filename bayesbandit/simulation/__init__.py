"""Simulate bandit policies against known rates."""
