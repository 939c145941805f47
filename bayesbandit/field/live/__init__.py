"""A study of arrivals as it runs: the calls that its survey makes, one person at a time."""
