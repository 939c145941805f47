"""Figures and HTML reports. Nothing here computes a statistic."""
