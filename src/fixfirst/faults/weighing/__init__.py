"""Weigh each cell's candidates: P(true value | rest of row) * P(what we see | true value)."""
