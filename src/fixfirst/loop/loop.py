"""`Loop`: how work begins, runs, and serves new tables. Its other members are in the classes that it builds on."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

from fixfirst.arrays import Ints
from fixfirst.journal.events import Drawn
from fixfirst.loop import folder
from fixfirst.loop.applying import Applied, DriftWarning
from fixfirst.loop.arrivals import Baseline
from fixfirst.loop.attached import Location
from fixfirst.loop.code import Code
from fixfirst.loop.exporting import Exporting
from fixfirst.loop.job import Job
from fixfirst.loop.settings import names
from fixfirst.loop.succession import begin_after, earlier_work
from fixfirst.proposals import DEFAULT_CONFIDENCE
from fixfirst.status import Status
from fixfirst.tables.names import matching
from fixfirst.tables.source import Source

if TYPE_CHECKING:
    from fixfirst.channels import Channel
    from fixfirst.rules import Rules


class Loop(Exporting):
    """Says which rows of a dirty table to fix first, learns from the fixes, and says when to stop.

    Results are the kind of frame that went in: pandas for pandas, otherwise polars. Threads may share a loop, and
    processes its folder.

    Parameters
    ----------
    data : frame, path or URL
        A pandas or polars frame, a file, or a database. It is never written to.
    target : str, optional
        The column to predict. Without one there is no model, and the aim is the fewest wrong cells.
    task : {"classification", "regression"}, optional
        Inferred by default.
    rules : Rules or path, optional
        Checks and repairs that you know in advance.
    model : str or estimator, optional
        "logistic" or "svm" for classes, "linear" for numbers, "trees", or your own scikit-learn estimator.
    strategy : str or object, optional
        How rows are chosen and learned from: "learned" (the default), one of the paper's four, an object from
        `fixfirst.strategies`, or your own.
    check : list of str, optional
        The columns that the reviewer can verify; all by default. The others never count as confirmed, changes to them
        are ignored with a warning, and `status().unaudited` names them.
    id : str, optional
        The column that identifies a row.
    ignore : list of str
        Columns to keep out of the model.
    roles : dict, optional
        Roles to use in place of the inferred ones, as in `{"zip": "category"}`.
    seed : int
        The same table, seed, calls and answers give the same results, resumed or not, on the same library versions.
    engine : Client or str, optional
        A Dask client, or a scheduler's address.
    dir : path, optional
        The work folder, where each answer is saved. Without one, the work lasts as long as the object.
    read : dict, optional
        Options for the reader, such as `{"delimiter": ";", "dayfirst": True}`.
    groups : str or False, optional
        A column such as a customer's id, if new rows will come from new groups. False turns off the search for one.
    time : str, optional
        A column of dates or numbers, if new rows will come later.
    test : frame or path, optional
        Clean rows to measure the score on. They are never trained on.
    metric : str, optional
        The score to report, by scikit-learn's name. Accuracy or R2 by default.
    features : dict, optional
        For some columns, your own transformer or function in place of the usual encoding.
    embeddings : bool, str or path, optional
        Add pretrained sentence embeddings to columns of text: True, a model's name, or a folder.
    channels : list
        Your own kinds of fault, beside the built-in ones.

    Examples
    --------
    >>> loop = fixfirst.Loop(dirty, target="defaulted", id="loan_id", dir="work")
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
        model, features, channels, strategy : optional
            Your own estimator, transformers, channels and strategy. A folder holds no code, so they are given again.
        engine : Client or str, optional
            A Dask client, or a scheduler's address.

        Examples
        --------
        >>> loop = fixfirst.Loop.open("work")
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
        """Give one batch after another to a function, and save each reply.

        Batches that are still out come first, so after a crash only the last call is repeated. If the function raises,
        or its reply cannot be taken, the error reaches you and earlier answers stay. Rows missing from a reply count
        against this run's budget, and wait for the next run. Two runs on one folder take turns, and share the budget.

        Parameters
        ----------
        cleaner : callable, optional
            From a batch to its answers, as for `submit`. Under the paper's strategies, the rules by default.
        budget : int, optional
            The run ends when this many rows have an answer, earlier ones included.
        batch_size : int, optional
            Rows for each call.
        stop : bool
            Whether to end early, once more cleaning is not worth it.
        progress : callable, optional
            It is given the status after each call.
        by, trusted : optional
            As in `submit`. An untrusted cleaner goes through the table, whatever the advice, until it has given
            opinions on `budget` rows.
        overlap : float
            As in `next_batch`.

        Returns
        -------
        Status
            Its `reason` says why the run ended.

        Examples
        --------
        >>> print(loop.run(review, budget=100, stop=False).reason)
        """
        run = self._run(cleaner, budget, batch_size, stop, by, trusted, overlap)
        while (why := run.step()) is None:
            if progress is not None:
                progress(self.status())
        status = self.status()
        return replace(status, reason=f"{why} {status.reason}".strip())

    def predict(self, table: Any) -> Any:
        """The pipeline's predictions for new rows, with a `DriftWarning` if they differ from the reviewed table.

        Parameters
        ----------
        table : frame or path
            With every feature.

        Examples
        --------
        >>> predictions = loop.predict(new_rows)
        """
        model = self.pipeline[-1]
        repaired, drift = self._screen(table)
        if drift:
            way_out = "To review those rows, use apply(table).review(dir)."
            warnings.warn(" ".join(["The new rows have drifted.", *drift, way_out]), DriftWarning, stacklevel=2)
        return model.predict(repaired)

    def apply(
        self, table: Any, confidence: float = DEFAULT_CONFIDENCE, *, read: Mapping[str, Any] | None = None
    ) -> Applied:
        """Clean a new table with the rules and the learned repairs, and compare it with the reviewed table.

        A repair that the drift makes unsafe is left out. No answer is copied: the rows are taken to be new.

        Parameters
        ----------
        table : frame or path
            With the same columns. The target may be absent; if it is there, it is repaired too.
        confidence : float
            As in `cleaned`.
        read : dict, optional
            Options for the reader, as in `read_table`.

        Examples
        --------
        >>> result = loop.apply(new_rows.with_columns(new_rows["age"] * 12))
        >>> print(*result.drift)
        """
        return self._applied(table, read or {}, confidence, for_model=False)

    def _screen(self, table: Any) -> tuple[Any, list[str]]:
        """New rows as `predict` hands them to the model, and the findings of drift in their features."""
        from fixfirst.estimators.inputs import as_table

        repairer = self.pipeline[0]
        table = as_table(table, repairer, list(repairer.get_feature_names_out()))
        source = Source.open(table)
        repaired = repairer.transform(source.frame())
        result = self._applied(source, {}, DEFAULT_CONFIDENCE, for_model=True)
        return result.cleaned if result.drift or self._earlier else repaired, result.drift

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
