"""Example data; README.md beside this file gives sources and credit."""
