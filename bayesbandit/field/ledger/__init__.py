"""The SQLite file, and the state and accounts that follow from its entries."""
