"""What is read from a ledger: status, weights, estimates and exports."""
