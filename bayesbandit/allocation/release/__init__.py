"""Turn a proposal into whole offers for households, and check them against the budget."""
