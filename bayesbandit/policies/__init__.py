"""Bandit policies that choose one offer at a time."""
