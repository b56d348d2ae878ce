"""Find the rows to fix first in a dirty table, learn from the fixes, and know when to stop."""
