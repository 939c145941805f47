"""Names and addresses, which the ledger never holds."""
