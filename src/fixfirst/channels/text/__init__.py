"""Faults in cells as text: misspellings, synonyms, formats, misplaced values and broken dependencies.

Each kind of fault offers candidates for a cell, with odds. `trust` learns from the answers what those odds are worth,
and `weigher` alone decides.
"""

from fixfirst.channels.text.evidence import TextEvidence
from fixfirst.channels.text.repairs import TextRepairs

__all__ = ["TextEvidence", "TextRepairs"]
