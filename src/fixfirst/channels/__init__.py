"""Channels: the ways in which a true value becomes the one that the table shows."""
