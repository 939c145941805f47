"""Beliefs about response rates, as mixtures of Beta tables."""
