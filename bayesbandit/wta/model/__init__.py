"""The hierarchical model: its terms, priors and predictions."""
