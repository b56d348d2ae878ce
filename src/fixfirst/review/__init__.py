"""The review page.

Two processes share the work folder. The server only reads and writes the journal, so it answers at once. A worker does
all the learning, and the page shows its latest results. Nothing is kept in either that a restart would lose.
"""

from fixfirst.review.server import serve

__all__ = ["serve"]
