"""The report: one self-contained HTML file, for the colleague who was not there."""

from fixfirst.report.document import Report, render
from fixfirst.report.facts import Facts

__all__ = ["Facts", "Report", "render"]
