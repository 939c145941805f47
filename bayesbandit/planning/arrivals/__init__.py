"""Plans for a study without a frame."""
