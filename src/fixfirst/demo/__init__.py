"""A generated table of loans with five faults in it, and a reviewer who knows the truth."""

from fixfirst.demo.loans import FAULTS, ID, TARGET, reviewer, tables, write_tables

__all__ = ["FAULTS", "ID", "TARGET", "reviewer", "tables", "write_tables"]
