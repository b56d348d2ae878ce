"""The posterior of each cell's true text, fitted on the answers."""

from fixfirst.inference.text.evidence import TextEvidence
from fixfirst.inference.text.questions import Questions, open_questions
from fixfirst.inference.text.repairs import TextRepairs

__all__ = ["Questions", "TextEvidence", "TextRepairs", "open_questions"]
