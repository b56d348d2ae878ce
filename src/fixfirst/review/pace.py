"""When to draw the next batch: late, so that it profits from this one's answers, but before anyone has to wait."""

import math
import statistics
from collections.abc import Sequence
from itertools import pairwise

USUAL_PACE = 3.0  # seconds a row, until the reviewer's own is known
MARGIN = 1.5  # learning gets slower as answers gather, and reviewers get faster
LEAST_LEAD = 3  # rows: an easy run of them takes a second or two


def lead(answered_at: Sequence[float], seconds: float, size: int) -> int:
    """How few rows may be waiting before a draw must begin, if it takes `seconds` to have one ready."""
    gaps = [later - earlier for earlier, later in pairwise(answered_at)]
    pace = max(statistics.median(gaps), 1e-3) if gaps else USUAL_PACE
    return min(size - 1, max(LEAST_LEAD, math.ceil(MARGIN * seconds / pace)))
