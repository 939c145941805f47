"""A prior from published evidence, for a study without past waves."""
