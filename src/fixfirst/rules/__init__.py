"""What the user declares about a table."""
