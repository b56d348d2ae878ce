"""A strategy's status, completed: whose figures they are, on which rows, and the score on a test table."""

from dataclasses import dataclass, replace

from fixfirst.arrays import Floats
from fixfirst.audit.folds import Split
from fixfirst.errors import WorkError
from fixfirst.loop.code import give_again
from fixfirst.loop.job import Job
from fixfirst.loop.testing import SCORES, tested
from fixfirst.loop.versions import versions_of
from fixfirst.models.linear import LinearModel
from fixfirst.status import Status
from fixfirst.strategies.base import Fitted, Lesson
from fixfirst.tables.names import listed
from fixfirst.tables.schema import Block

GAINS = ("remaining_gain", "remaining_gain_interval", "score_gain", "next_gain")


def described(job: Job, lesson: Lesson) -> Status:
    settings, status = job.settings, lesson.status()
    if job.lacking is not None and (job.test is not None or not settings.is_paper):
        status = replace(status, **dict.fromkeys((*SCORES, *GAINS)))  # type: ignore[arg-type]
        status = _saying(status, f"That goes by the default model, and there is no score. {job.lacking}")
    elif settings.schema.target is not None:
        status = _of_model(job, lesson, status)
    if settings.channels and not job.code.channels:
        absent = give_again(f"channel {listed(settings.channels)}", "channels=[...]")
        status = _saying(status, f"{absent} Until then its repairs are left out.")
    return replace(status, rows=job.source.height, unaudited=settings.unaudited)


def _of_model(job: Job, lesson: Lesson, status: Status) -> Status:
    settings, split, trainer = job.settings, job.split, job.trainer
    name = "trees" if settings.trees else settings.estimator
    if job.test is not None:
        try:
            model = _fitted(job, lesson)
        except WorkError:
            if status.score is None:  # the answers leave nothing to train on, which the reason says
                return status
            raise
        graded = trainer is None or trainer.gives_probabilities
        status = tested(status, model, job.test, job.schema, Split(split.groups), settings.metric, probabilities=graded)
    if name is not None and settings.is_paper:
        which = "advice is that" if job.test is not None else "figures are those"
        status = _saying(status, f"The {which} of the linear model that chooses rows, not of the {name}.")
        return status if job.test is None else replace(status, model=name)
    if job.test is not None or status.score is None:
        return replace(status, model=name)
    groups, time = split.groups and split.groups.name, split.time and split.time.name
    rows = f"{'later ' * bool(time)}rows" + f" by {time}" * bool(time) + f" with a new {groups}" * bool(groups)
    if split.inferred:
        rows = rows if groups else "rows that are no near copy of the table's"
        found = f"Rows repeat {groups!r}" if groups else "Many rows are near copies of each other"
        status = _saying(
            status,
            f"{found}, so the score is for {rows}. If new rows will repeat the same ones, start with groups=False "
            "(--no-groups).",
        )
    return replace(status, model=name, measured_on=rows if groups or time or split.inferred else None)


def _saying(status: Status, more: str) -> Status:
    return replace(status, reason=f"{status.reason} {more}".strip())


def _fitted(job: Job, lesson: Lesson) -> Fitted:
    """As `Loop.model` gives it."""
    if job.trainer is None:
        return _Default(lesson.model())
    return job.trainer.fit(versions_of(job, lesson.versioner()), job.terms)


@dataclass(frozen=True)
class _Default:
    model: LinearModel

    @property
    def classes(self) -> tuple[str, ...]:
        return self.model.encoder.classes

    def predict(self, block: Block) -> Floats:
        return self.model.predict(block)
