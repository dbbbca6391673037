"""Finding the best split of each feature in each node."""
