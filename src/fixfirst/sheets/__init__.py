"""A batch as a spreadsheet: out to a reviewer, and back as answers."""

from fixfirst.sheets.incoming import read_batch
from fixfirst.sheets.outgoing import write_batch

__all__ = ["read_batch", "write_batch"]
