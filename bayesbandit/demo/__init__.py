"""The whole journey, through the public API."""
