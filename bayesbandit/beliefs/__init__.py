"""Beta mixtures over a group by amount table."""
