"""Stepwise policies that choose one offer at a time, and their simulator."""
