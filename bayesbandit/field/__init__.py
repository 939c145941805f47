"""Run a study, and keep its ledger."""
