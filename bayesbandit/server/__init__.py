"""Put a ledger behind HTTP: a survey's calls, an entry page, and a page for the owner."""
