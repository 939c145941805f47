"""Read past waves into binomial cells."""
