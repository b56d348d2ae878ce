"""The public face of a piece of work."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

import polars as pl

from fixfirst.account import Account
from fixfirst.arrays import Ints
from fixfirst.errors import WorkError
from fixfirst.journal import Checkpoint
from fixfirst.journal.events import Decided, Drawn
from fixfirst.journal.state import State
from fixfirst.loop import folder
from fixfirst.loop.accounting import account, favoured_class
from fixfirst.loop.applying import Applied, DriftWarning
from fixfirst.loop.arrivals import Baseline
from fixfirst.loop.code import Code
from fixfirst.loop.dropping import Dropping
from fixfirst.loop.job import Job
from fixfirst.loop.repairs import list_changes
from fixfirst.loop.results import Results
from fixfirst.loop.reviewing import Reviewing
from fixfirst.loop.settings import names
from fixfirst.loop.succession import begin_after, earlier_work
from fixfirst.patterns import Pattern
from fixfirst.proposals import DEFAULT_CONFIDENCE
from fixfirst.status import Status
from fixfirst.tables.addresses import with_table
from fixfirst.tables.cells import text_cells
from fixfirst.tables.names import matching
from fixfirst.tables.schema import ROW
from fixfirst.tables.source import Source
from fixfirst.tables.spreadsheets import write_changes
from fixfirst.tables.write import atomic, check_page

if TYPE_CHECKING:
    from fixfirst.channels import Channel
    from fixfirst.estimators.repairer import Repairer
    from fixfirst.report import Report
    from fixfirst.rules import Rules

Location = str | PathLike[str]


class Loop(Reviewing):
    """Says which rows of a dirty table to fix first, learns from the fixes, and says when to stop.

    `data` is a pandas or polars frame, or a path; results come back as the same kind of frame (polars for a path).
    With no `target` there is no model, and the table is cleaned for its own sake. With a `dir`, every answer is saved
    there as it is given. docs/python.md describes each argument. A loop may be shared between threads, and its folder
    between processes.
    """

    def __init__(
        self,
        data: Any,
        target: str | None = None,
        *,
        task: str | None = None,
        rules: Rules | Location | None = None,
        model: Any = None,
        strategy: Any = None,
        check: Iterable[str] | None = None,
        id: str | None = None,
        ignore: Iterable[str] = (),
        roles: Mapping[str, str] | None = None,
        seed: int = 0,
        engine: Any = None,
        dir: Location | None = None,
        read: Mapping[str, Any] | None = None,
        groups: str | Literal[False] | None = None,
        time: str | None = None,
        test: Any = None,
        metric: str | None = None,
        features: Mapping[str, Any] | None = None,
        embeddings: bool | Location | None = None,
        channels: Iterable[Channel] = (),
    ) -> None:
        columns = {"target": target, "task": task, "id": id, "ignore": names(ignore), "roles": roles}
        code = {"model": model, "features": features, "channels": channels, "strategy": strategy}
        question = {"groups": groups, "time": time, "test": test, "metric": metric, "embeddings": embeddings}
        job = Job.plan(data, read or {}, columns, rules, engine, check=check, seed=seed, **code, **question)
        self._attach(*folder.begin(job, None if dir is None else Path(dir), engine))

    @classmethod
    def open(
        cls,
        dir: Location,
        *,
        model: Any = None,
        engine: Any = None,
        features: Mapping[str, Any] | None = None,
        channels: Iterable[Channel] = (),
        strategy: Any = None,
    ) -> Loop:
        """Resume the work in a folder.

        Parameters
        ----------
        dir : path
            The work folder.
        model, features, channels, strategy
            Your own estimator, transformers, channels and strategy. A folder holds no code, so they are given again.
        engine
            A Dask client or a scheduler's address.
        """
        job, journal = folder.resume(Path(dir), engine)
        code = Code.given(job.schema, model=model, features=features, channels=channels, strategy=strategy)
        job.settings.check_code(code, model, strategy)
        loop = cls.__new__(cls)
        loop._attach(job.given(code), journal)
        return loop

    def __repr__(self) -> str:
        aim = "no target" if self.schema.target is None else f"{self.schema.task} of {self.schema.target!r}"
        return f"<Loop: {self.height:,} rows, {aim}, {self.counts().reviewed:,} reviewed>"

    def status(self) -> Status:
        """The model's quality on clean rows, the gain that is left, and whether to stop."""
        return self._learning.checkpoint(self._lesson_state()).status

    def history(self) -> list[Status]:
        """The status after each round."""
        return [self._learning.checkpoint(state).status for state in self._journal.past(self._lesson_state())]

    def checkpoints(self) -> list[Checkpoint]:
        """The status and the coefficients, before any answer and after each round."""
        return [self._learning.checkpoint(state) for state in (State(), *self._journal.past(self._lesson_state()))]

    def run(
        self,
        cleaner: Callable[[Any], Any] | None = None,
        budget: int | None = None,
        *,
        batch_size: int | None = None,
        stop: bool = True,
        progress: Callable[[Status], object] | None = None,
        by: str | None = None,
        trusted: bool = True,
        overlap: float = 0.0,
    ) -> Status:
        """Give batches to `cleaner`, and save each reply. Returns the status, whose `reason` says why the run ended.

        It ends when `budget` rows have an answer, earlier ones included, or, unless `stop` is false, when more cleaning
        is not worth it. Batches that are still out come first. `progress` is given the status after each call.
        `by` and `trusted` are as in `submit`, and `overlap` as in `next_batch`. An untrusted cleaner goes through the
        table, whatever the advice, until it has given opinions on `budget` rows.
        """
        run = self._run(cleaner, budget, batch_size, stop, by, trusted, overlap)
        while (why := run.step()) is None:
            if progress is not None:
                progress(self.status())
        status = self.status()
        return replace(status, reason=f"{why} {status.reason}".strip())

    def patterns(self) -> list[Pattern]:
        """What was learned about how the table went wrong, in words."""
        return self._results().patterns()

    def account(self) -> Account:
        """The status, and each pattern with what has become of its cells: what the page and the report show."""
        return account(self._results(), self._desk, DEFAULT_CONFIDENCE)

    def twins(self, rows: Any) -> dict[int, int]:
        """For each of the rows that has an exact or near copy, the `_row` of that twin: an earlier one, if any.

        Parameters
        ----------
        rows : frame, list of int or int
            A batch, or values of `_row`.
        """
        return self._dropping.twins(self._job.row_numbers(rows).tolist(), self._journal.state())

    def accept(self, pattern: Pattern | str) -> None:
        """Vouch for a pattern, or its key: its repairs apply wherever they are likelier than not."""
        self._decide(Decided(self._key(pattern), "accepted"))

    def reject(self, pattern: Pattern | str, value: object = None) -> None:
        """Switch a pattern off; or, given a `value`, only for the cells that hold it."""
        self._decide(Decided(self._key(pattern), "rejected" if value is None else "vetoed", _text(value)))

    def reconsider(self, pattern: Pattern | str, value: object = None) -> None:
        """Withdraw the decision on a pattern; or, given a `value`, the veto of that value."""
        self._decide(Decided(self._key(pattern), "open", _text(value)))

    def accepted_rules(self) -> Rules:
        """The accepted patterns as rules, which clean the next table with no review."""
        from fixfirst.rules import Rules

        return Rules.from_patterns([pattern for pattern in self.patterns() if pattern.decision == "accepted"])

    def cleaned(self, confidence: float = DEFAULT_CONFIDENCE) -> Any:
        """The table with the answers, the rules' repairs, and the learned repairs that are at least this sure."""
        results = self._results()
        return self.source.frame(None, results.patches(confidence), results.dropped(confidence)[ROW])

    def changes(self, confidence: float = DEFAULT_CONFIDENCE) -> Any:
        """How `cleaned` differs from the table: row, column, old, new, source, confidence. Cells are given as text."""
        return self.source.native(self._changes(confidence))

    def export(
        self, path: Location, confidence: float = DEFAULT_CONFIDENCE, *, table: str | None = None, replace: bool = False
    ) -> None:
        """Write `cleaned` block by block.

        Parameters
        ----------
        path
            A file; a name with no suffix, which becomes a folder of Parquet files; or a database's URL.
        confidence
            How sure a learned repair must be.
        table
            In a database, the name of the new table.
        replace
            Whether a table of that name may be replaced. The input never is.
        """
        path = with_table(path, table, replace)
        self.protect(path)
        results = self._results()
        self.source.export(path, results.repairs(confidence), results.dropped(confidence)[ROW])

    def export_changes(
        self, path: Location, confidence: float = DEFAULT_CONFIDENCE, *, table: str | None = None, replace: bool = False
    ) -> None:
        """Write `changes` to a file or a database. The parameters are those of `export`."""
        path = with_table(path, table, replace)
        self.protect(path)
        write_changes(self._changes(confidence), path, self.source.origin.layout)

    def protect(self, path: Location, *, batch: bool = False) -> None:
        """Refuse a path for output that would overwrite the input, saved work or, unless it is a `batch`, a batch."""
        self.source.protect(path, batch=batch)
        folder.protect(self.dir, path)

    def training_set(self) -> tuple[Any, Any, Any]:
        """X, y and weights, for any learner. A doubtful row may appear as several weighted versions."""
        return self._results().training_set()

    @property
    def model(self) -> Any:
        """A fitted scikit-learn estimator on the table's own columns, for rows that are clean."""
        return self._fitted(Results.model)

    @property
    def pipeline(self) -> Any:
        """The same for new rows that arrive as dirty as these did: the repairer, then a model that expects the rest."""
        return self._fitted(Results.pipeline)

    @property
    def repairer(self) -> Repairer:
        """A scikit-learn transformer: the rules and the confident repairs, on new rows and without the target."""
        return self._results().repairer()

    def predict(self, table: Any) -> Any:
        """The pipeline's predictions for new rows, a frame or a path. Drift gives a `DriftWarning`."""
        model = self.pipeline[-1]
        repaired, drift = self.screen(table)
        if drift:
            way_out = "To review those rows, use apply(table).review(dir)."
            warnings.warn(" ".join(["The new rows have drifted.", *drift, way_out]), DriftWarning, stacklevel=2)
        return model.predict(repaired)

    def screen(self, table: Any) -> tuple[Any, list[str]]:
        """New rows as `predict` hands them to the model, and the findings of drift in their features."""
        from fixfirst.estimators.inputs import as_table

        repairer = self.pipeline[0]
        table = as_table(table, repairer, list(repairer.get_feature_names_out()))
        source = Source.open(table)
        repaired = repairer.transform(source.frame())
        result = self._applied(source, {}, DEFAULT_CONFIDENCE, for_model=True)
        return result.cleaned if result.drift or self._earlier else repaired, result.drift

    def apply(
        self, table: Any, confidence: float = DEFAULT_CONFIDENCE, *, read: Mapping[str, Any] | None = None
    ) -> Applied:
        """Give a new table the rules, the sure repairs and the drops, and compare it with the reviewed table.

        A repair whose premise no longer holds is left out. No answer is copied: the rows are taken to be new.

        Parameters
        ----------
        table : frame or path
            With the same columns. The target may be absent; if it is there, it is repaired too.
        confidence : float
            How sure a learned repair must be.
        read : mapping, optional
            Options for the reader, as in `read_table`.

        Returns
        -------
        Applied
            With `cleaned`, `changes` and `drift`.
        """
        return self._applied(table, read or {}, confidence, for_model=False)

    def report(self, path: Location | None = None, confidence: float = DEFAULT_CONFIDENCE) -> Report:
        """One self-contained page for the colleague who was not there. It also shows in a notebook."""
        from fixfirst.report import Facts, render

        if path is not None:
            check_page(path)
            self.protect(path)
        with self.paused():
            results, checkpoints, changes = self._results(), self.checkpoints(), self._changes(confidence)
            facts = Facts(
                self.name,
                self.schema,
                self.strategy.name,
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

    def _applied(self, table: Any, read: Mapping[str, Any], confidence: float, *, for_model: bool) -> Applied:
        def baseline(source: Source) -> Baseline:
            results, target = self._results(), self.schema.target
            with_target = not for_model and (target is None or bool(matching([target], source.names)))
            key = Baseline, confidence, with_target, for_model
            position, kept = self._fits.get(key, (None, None))
            if kept is None or position != results.state.taught:
                kept = results.baseline(confidence, with_target=with_target, for_model=for_model)
                self._fits[key] = results.state.taught, kept
            return cast(Baseline, kept)

        earlier = None
        if self._earlier is not None:
            earlier = partial(self._earlier._applied, read={}, confidence=confidence, for_model=for_model)
        return Applied(table, read, baseline, earlier, self.protect, self._begin_on)

    def _begin_on(self, source: Source, dir: Location, rows: Ints) -> Loop:
        """Work on a table that this work has repaired, whose first batch is the given rows."""
        settings, own = self._job.settings, matching(self.schema.names, source.names)
        target = own.get(str(self.schema.target))
        code, question = self._job.code, dict[str, Any]()
        given: dict[str, Any] = {"channels": code.channels}
        if target is not None:
            given["model"] = settings.model if code.estimator is None else code.estimator
            given["features"] = {own[name]: each for name, each in code.features.items() if name in own}
            question = {"metric": settings.metric, "embeddings": settings.embeddings}
            question["groups"] = False if settings.ungrouped else own.get(str(settings.groups))
        dayfirst = next((column.dayfirst for column in self.schema.columns if column.dayfirst is not None), None)

        def begin(folder: Path) -> None:
            loop = Loop(
                source,
                target,
                task=target and self.schema.task,
                check=[own[name] for name in settings.check if name in own] if settings.unaudited else None,
                id=own.get(str(settings.id)),
                roles={name: self.schema[old].role for old, name in own.items()},
                seed=settings.seed,
                dir=folder,
                read={"dayfirst": dayfirst},
                **given,
                **question,
            )
            first = Drawn(rows.tolist(), [False] * len(rows), [1.0] * len(rows))
            loop._journal.append(lambda state: first if len(rows) and not state.position else None)

        self.protect(dir)
        begin_after(self._job, self._journal, Path(dir), begin)
        return Loop.open(dir, **given)

    @cached_property
    def _earlier(self) -> Loop | None:
        """The work whose repairs this one's table began with."""
        dir = earlier_work(self.dir)
        return None if dir is None else Loop.open(dir, channels=self._job.code.channels)

    @cached_property
    def _dropping(self) -> Dropping:
        return Dropping(self._job, self._desk)

    def _results(self) -> Results:
        return Results(self._job, self._learning, self._dropping, self._lesson_state())

    def _changes(self, confidence: float) -> pl.DataFrame:
        results = self._results()
        return list_changes(self._job, results.repairs(confidence), results.dropped(confidence))

    def _fitted(self, fit: Callable[[Results], Any]) -> Any:
        results = self._results()
        position, fitted = self._fits.get(fit, (None, None))
        if position != results.state.taught:
            self._fits[fit] = _, fitted = results.state.taught, fit(results)
        return fitted

    def _key(self, pattern: Pattern | str) -> str:
        if not isinstance(pattern, Pattern | str):
            raise WorkError(f"{pattern!r} is not a pattern. Give one of `patterns()`, or its key.")
        return pattern if isinstance(pattern, str) else pattern.key

    def _decide(self, decided: Decided) -> None:
        self._journal.append(lambda state: decided if state.decisions != state.after(decided) else None)


def _text(value: object) -> str | None:
    """A value as a cell's text."""
    return None if value is None else str(text_cells(pl.Series([value])).item())
