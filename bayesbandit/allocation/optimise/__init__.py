"""Plan the rest of a study at given rates, and say how much of that plan is due."""
