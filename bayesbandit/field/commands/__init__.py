"""The commands that add an entry to the ledger, and the checks on them."""
