"""Which rows to review next."""
