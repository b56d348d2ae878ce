"""From answers to an error model, and from that to a posterior for each cell."""
