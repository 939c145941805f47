"""Forecast delays, response rates and the cost of open offers from a history."""
