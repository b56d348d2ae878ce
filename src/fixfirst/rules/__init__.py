"""What the user declares about a table: checks, repairs, vocabularies, dependencies and imputation."""

from fixfirst.rules.findings import Findings
from fixfirst.rules.ruleset import Rules

__all__ = ["Findings", "Rules"]
