"""Decide a batch: how many to invite, and with which amounts."""
