"""The saved work."""
