"""Channels for cells as text, behind one protocol. `docs/repairs.md` describes each.

Where two channels explain a repair equally well, the earlier one names its pattern.
"""

from fixfirst.channels.text.base import SLIPS, Candidate, CellChannel, Channel, Checked, Fault, Rows, Training
from fixfirst.channels.text.dependencies import Dependencies
from fixfirst.channels.text.formulas import Formulas
from fixfirst.channels.text.misplacements import Move, Split
from fixfirst.channels.text.misspellings import Misspellings
from fixfirst.channels.text.rewrites import Rewrites
from fixfirst.channels.text.synonyms import Markers, Synonyms
from fixfirst.channels.text.variants import Variants
from fixfirst.channels.text.words import Abbreviations, Accents, Recasing, Spaces

__all__ = [
    "CELL_CHANNELS",
    "ROW_CHANNELS",
    "SLIPS",
    "Candidate",
    "CellChannel",
    "Channel",
    "Checked",
    "Fault",
    "Rows",
    "Training",
]

CELL_CHANNELS: tuple[type[CellChannel], ...] = (
    *(Rewrites, Recasing, Accents, Abbreviations, Misspellings),
    *(Spaces, Variants, Markers, Synonyms),
)
ROW_CHANNELS: tuple[type[Channel], ...] = (Move, Split, Formulas, Dependencies)
