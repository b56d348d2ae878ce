"""`Loop` wires the parts together, and holds no mathematics."""

from fixfirst.journal.state import Batch
from fixfirst.loop.applying import Applied, DriftWarning
from fixfirst.loop.loop import Loop
from fixfirst.loop.replies import AnswerWarning
from fixfirst.loop.saving import Receipt

__all__ = ["AnswerWarning", "Applied", "Batch", "DriftWarning", "Loop", "Receipt"]
