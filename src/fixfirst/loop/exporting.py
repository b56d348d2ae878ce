"""The part of `Loop` that gives the cleaned table, the report and the models."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import polars as pl

from fixfirst.loop.accounting import account, favoured_class
from fixfirst.loop.attached import Location
from fixfirst.loop.inspecting import Inspecting
from fixfirst.loop.repairs import list_changes
from fixfirst.loop.results import Results
from fixfirst.proposals import DEFAULT_CONFIDENCE
from fixfirst.tables.addresses import with_table
from fixfirst.tables.schema import ROW
from fixfirst.tables.spreadsheets import write_changes
from fixfirst.tables.write import atomic, check_page

if TYPE_CHECKING:
    from fixfirst.estimators.repairer import Repairer
    from fixfirst.report import Report


class Exporting(Inspecting):
    def cleaned(self, confidence: float = DEFAULT_CONFIDENCE) -> Any:
        """The table with the answers, the rules' repairs and the learned repairs, without the dropped rows.

        An answer beats a rule, which beats a learned repair. The order, the index and all other cells are unchanged.

        Parameters
        ----------
        confidence : float
            A learned repair is made if its probability of being right is at least this.

        Examples
        --------
        >>> cleaned = loop.cleaned()
        """
        results = self._results()
        return self.source.frame(None, results.patches(confidence), results.dropped(confidence)[ROW])

    def changes(self, confidence: float = DEFAULT_CONFIDENCE) -> Any:
        """How `cleaned` differs from the table, cell by cell.

        Parameters
        ----------
        confidence : float
            As in `cleaned`.

        Returns
        -------
        frame
            `row`, `column`, `old` and `new` (both as text), `source` and `confidence`. The source is `answer`,
            `answer: NAME`, `rule: NAME` or `learned: KEY`. A dropped row has one line, with no column.

        Examples
        --------
        >>> by_source = loop.changes()["source"].value_counts()
        """
        return self.source.native(self._changes(confidence))

    def export(
        self, path: Location, confidence: float = DEFAULT_CONFIDENCE, *, table: str | None = None, replace: bool = False
    ) -> None:
        """Write `cleaned` block by block, so that it need not fit in memory.

        Parameters
        ----------
        path : path or URL
            A file; a name with no suffix, which becomes a folder of Parquet files; or a database.
        confidence : float
            As in `cleaned`.
        table : str, optional
            In a database, the name of the new table.
        replace : bool
            Whether a table of that name may be replaced. The input never is.

        Examples
        --------
        >>> loop.export("cleaned.parquet")
        """
        path = with_table(path, table, replace)
        self.protect(path)
        results = self._results()
        self.source.export(path, results.repairs(confidence), results.dropped(confidence)[ROW])

    def export_changes(
        self, path: Location, confidence: float = DEFAULT_CONFIDENCE, *, table: str | None = None, replace: bool = False
    ) -> None:
        """Write `changes` to a file or a database.

        Parameters
        ----------
        path, confidence, table, replace
            As in `export`.

        Examples
        --------
        >>> loop.export_changes("changes.csv")
        """
        path = with_table(path, table, replace)
        self.protect(path)
        write_changes(self._changes(confidence), path, self.source.origin.layout)

    def report(self, path: Location | None = None, confidence: float = DEFAULT_CONFIDENCE) -> Report:
        """One self-contained HTML page on the work: the score, the patterns and the changes. It shows in a notebook.

        Parameters
        ----------
        path : path, optional
            A file to write it to.
        confidence : float
            As in `cleaned`.

        Examples
        --------
        >>> report = loop.report("report.html")
        """
        from fixfirst.report import Facts, render

        if path is not None:
            check_page(path)
            self.protect(path)
        with self.paused():
            results, checkpoints, changes = self._results(), self._checkpoints(), self._changes(confidence)
            facts = Facts(
                self.source.name,
                self.schema,
                self._job.strategy.name,
                account(results, self._desk, confidence, changes),
                [checkpoint.status for checkpoint in checkpoints[1:]],
                changes,
                confidence,
                checkpoints[0].coefficients,
                checkpoints[-1].coefficients,
                favoured_class(results) if checkpoints[-1].coefficients else None,
            )
        report = render(facts)
        if path is not None:
            with atomic(path) as partial:
                partial.write_text(report.html, encoding="utf-8")
        return report

    def training_set(self) -> tuple[Any, Any, Any]:
        """The features, the target and the sample weights, for any learner.

        A row that may be wrong can appear as several imputations, which share its weight.

        Examples
        --------
        >>> X, y, weight = loop.training_set()
        """
        return self._results().training_set()

    @property
    def model(self) -> Any:
        """A fitted scikit-learn estimator for rows that are clean. It takes the table's own columns.

        Examples
        --------
        >>> probabilities = loop.model.predict_proba(truth)
        """
        return self._fitted(Results.model)

    @property
    def pipeline(self) -> Any:
        """A fitted scikit-learn pipeline for new rows that are as dirty as the table was.

        It is `repairer`, followed by a model that was trained on features with the errors that the repairer leaves.

        Examples
        --------
        >>> probabilities = loop.pipeline.predict_proba(new_rows)
        """
        return self._fitted(Results.pipeline)

    @property
    def repairer(self) -> Repairer:
        """A fitted scikit-learn transformer that repairs the features of new rows. It does not read the target.

        Examples
        --------
        >>> repaired = loop.repairer.transform(new_rows)
        """
        return self._results().repairer()

    def _changes(self, confidence: float) -> pl.DataFrame:
        results = self._results()
        return list_changes(self._job, results.repairs(confidence), results.dropped(confidence))

    def _fitted(self, fit: Callable[[Results], Any]) -> Any:
        results = self._results()
        position, fitted = self._fits.get(fit, (None, None))
        if position != results.state.taught:
            self._fits[fit] = _, fitted = results.state.taught, fit(results)
        return fitted
