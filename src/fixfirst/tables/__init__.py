"""Files and frames in and out, and each column's role."""
