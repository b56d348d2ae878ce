"""Encoding, convex losses and their solver."""
