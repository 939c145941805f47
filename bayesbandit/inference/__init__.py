"""Statistics of a fielded study."""
