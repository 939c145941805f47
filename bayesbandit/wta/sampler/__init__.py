"""Draw from the model's posterior quickly. Nothing here changes the posterior."""
