"""Facts, set as HTML."""

from dataclasses import dataclass, field
from html import escape

from fixfirst.report.facts import Facts


@dataclass(frozen=True)
class Report:
    html: str = field(repr=False)

    def _repr_html_(self) -> str:
        """In a frame, so that the report's styles and the notebook's leave each other alone."""
        return f'<iframe title="fixfirst report" sandbox style="width:100%;height:48rem;border:0" srcdoc="{escape(self.html)}"></iframe>'


def render(facts: Facts) -> Report:
    return Report(f"<!doctype html><title>{escape(facts.name)}</title><p>{escape(facts.status.reason)}</p>")
