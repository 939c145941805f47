"""Judge fits by how well they predict data that they have not seen."""
