"""Read cells as numbers, dates and labels."""
