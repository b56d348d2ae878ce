"""Rows that should not exist: segments such as test entries, and second copies. Dropped rows teach both."""

from fixfirst.unwanted.drops import Drops, fit_drops
from fixfirst.unwanted.linking import Links, copies, find_links

__all__ = ["Drops", "Links", "copies", "find_links", "fit_drops"]
