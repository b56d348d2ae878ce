"""How new rows differ from the reviewed table, and which repairs can therefore no longer be trusted."""

from fixfirst.drift.comparing import Drift, compare
from fixfirst.drift.views import Reference, View

__all__ = ["Drift", "Reference", "View", "compare"]
