"""Facts, set as HTML."""

from dataclasses import dataclass, field
from html import escape

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from fixfirst.figures import advice, counted, figures, grounds, percent, whole
from fixfirst.report import tallies
from fixfirst.report.chart import caption, quality_chart
from fixfirst.report.facts import Facts


@dataclass(frozen=True)
class Report:
    html: str = field(repr=False)

    def _repr_html_(self) -> str:
        """In a frame, so that the report's styles and the notebook's leave each other alone."""
        frame = 'title="fixfirst report" sandbox style="width:100%;height:48rem;border:0"'
        return f'<iframe {frame} srcdoc="{escape(self.html)}"></iframe>'


def template(name: str) -> Template:
    templates = Environment(
        loader=PackageLoader("fixfirst.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(whole=whole, percent=percent, counted=counted)
    return templates.get_template(name)


def render(facts: Facts) -> Report:
    cells, status = tallies.changed_cells(facts), facts.account.status
    history = [*facts.history, status]
    html = template("report.html").render(
        facts=facts,
        status=status,
        advice=advice(status),
        grounds=grounds(status),
        figures=figures(status),
        caption=caption(history),
        chart=quality_chart(history, width=760, height=230),
        narrow_chart=quality_chart(history, width=330, height=180),
        changed_cells=cells.height,
        changed_rows=cells["row"].n_unique(),
        authorities=tallies.AUTHORITIES,
        sources=tallies.sources(facts, cells),
        sureness=tallies.sureness(facts),
        drops=tallies.drops(facts),
        places=tallies.places(cells),
        moves=tallies.moves(facts),
        vanished=tallies.vanished(facts),
    )
    return Report(html)
