"""Which rows come next, and how the model takes the answers."""
