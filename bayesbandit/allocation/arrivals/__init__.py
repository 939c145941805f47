"""The decision for a study without a frame: a table of chances, which serves for a while."""
