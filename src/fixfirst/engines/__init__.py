"""Fold a function over a table's blocks, here or on a cluster."""
