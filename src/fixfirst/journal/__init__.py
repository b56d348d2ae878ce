"""The saved work: an append-only list of events in SQLite. Nothing here imports a numerical library."""

from fixfirst.journal.store import Checkpoint, Journal, saved_history, saved_status

__all__ = ["Checkpoint", "Journal", "saved_history", "saved_status"]
