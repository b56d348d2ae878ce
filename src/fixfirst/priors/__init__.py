"""Priors: what the rest of the table says that a cell should hold."""
