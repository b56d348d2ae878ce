"""Channels: the ways in which a true value becomes the one that the table shows. Give your own to `Loop(channels=)`."""

from fixfirst.channels.base import Candidates, Channel, Corrections, Fault, Lost
from fixfirst.models.values import Values

__all__ = ["Candidates", "Channel", "Corrections", "Fault", "Lost", "Values"]
