"""Every tuning constant of the method, with what it does."""
