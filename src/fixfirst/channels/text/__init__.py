"""Channels for cells as text: misspellings, synonyms, formats, misplaced values and broken dependencies."""
