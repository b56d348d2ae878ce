"""The paper's dirtiness confidence evaluator: hand out the rows with the highest alpha_1 H + alpha_2 C + alpha_3 CR."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from fixfirst.arrays import Floats, Ints
from fixfirst.audit.draws import Draw
from fixfirst.models.encoder import modelled
from fixfirst.strategies.activeclean import signals
from fixfirst.strategies.activeclean.rounds import Round, Start
from fixfirst.strategies.activeclean.sampling import Request, Sampler, picked
from fixfirst.strategies.base import Work
from fixfirst.tables.schema import ROW, Block, Column

if TYPE_CHECKING:
    from fixfirst.rules.cleaner import Cleaner


@dataclass(frozen=True, eq=False)
class _Scope:
    """The little of the work that travels to each block."""

    identity: list[Column]  # what makes two rows copies
    checked: list[Column]
    rules: Cleaner | None

    @classmethod
    def of(cls, work: Work) -> _Scope:
        identity = modelled(work.schema)
        return cls(identity, [column for column in identity if column.name in work.check] or identity, work.rules)


@dataclass(frozen=True, eq=False)
class DirtinessRanking(Sampler):
    by_chance: ClassVar[bool] = False

    alphas: tuple[float, float, float] | None
    boost: float
    rise: float
    fall: float
    copies: signals.Copies = field(default_factory=signals.Copies)
    confidences: signals.Confidences = field(default_factory=signals.Confidences)
    strengths: Mapping[str, float] = field(default_factory=dict)

    def after(self, round: Round) -> DirtinessRanking:
        scope, batch, dirty = _Scope.of(round.start.work), round.batch, round.dirty
        if scope.rules is None:
            uses = {c.name: count for c in scope.checked if (count := int(batch.changed(c.name).sum()))}
        elif dirty.any():
            used = scope.rules.violations(batch.seen.filter(dirty)).unique([ROW, "rule"])
            uses = dict(used["rule"].value_counts().iter_rows())
        else:
            uses = {}
        return replace(
            self,
            copies=self.copies.after(batch, dirty, scope.identity),
            confidences=self.confidences.after(batch, scope.checked, self.rise, self.fall),
            strengths=signals.strengthened(self.strengths, uses, int(dirty.sum()), _gain(round)),
        )

    def _weights(self, left: int) -> Floats:
        """The alphas. Chosen automatically, each is 1 / (its signal's present range), so none overshadows another."""
        if self.alphas is not None:
            return np.array(self.alphas, float)
        ranges = [self.boost / max(left, 1), signals.MOST_CONFIDENT, max(self.strengths.values(), default=1.0)]
        balanced: Floats = np.reciprocal(np.array(ranges, float))
        return balanced

    def _shortlist(self, block: Block, state: tuple[_Scope, Floats, Request]) -> tuple[Ints, Ints, Floats, Ints]:
        """H needs counts from the whole table, but is the same within a kind of row: keep the best of each kind."""
        scope, alphas, request = state
        block = block.filter(request.free(block))
        broken = scope.rules.violations(block) if scope.rules else self.confidences.suspects(block, scope.checked)
        kinds, confidence = self.copies.kinds(block, scope.identity), self.confidences.means(block, scope.checked)
        strength = signals.mean_strengths(block, broken, self.strengths)
        rows, scores = block[ROW].to_numpy(), alphas[1] * confidence + alphas[2] * strength
        best = []
        for kind in signals.KINDS:
            at = np.flatnonzero(kinds == kind)
            best.append(at[_ranked(scores[at], rows[at], request)])
        kept = np.concatenate(best)
        return rows[kept], kinds[kept], scores[kept], np.bincount(kinds, minlength=len(signals.KINDS))[None]

    def draw(self, start: Start, coef: Floats, request: Request) -> Draw:
        engine = start.work.engine
        alphas = self._weights(engine.height - len(request.taken))
        shortlists = engine.fold(self._shortlist, (_Scope.of(start.work), alphas, request))
        rows, kinds, scores, counts = map(np.concatenate, zip(*shortlists, strict=True))
        scores = scores + alphas[0] * signals.copy_chances(counts.sum(axis=0), self.boost)[kinds]
        return picked(request.number, rows[_ranked(scores, rows, request)])


def _ranked(scores: Floats, rows: Ints, request: Request) -> Ints:
    """Positions of the highest scores, in order. Ties go by lot, so that the order of the table plays no part."""
    if len(scores) <= request.size:
        near = np.arange(len(scores))
    else:
        near = np.flatnonzero(scores >= np.partition(scores, -request.size)[-request.size])
    return near[np.lexsort((request.tickets(rows[near]), -scores[near]))[: request.size]]


def _gain(round: Round) -> float:
    """Training accuracy after the step, over that before it. For a number: squared error before, over that after."""
    (loss_before, loss_after), (before, after) = round.training
    if not round.start.model.encoder.classes:
        before, after = loss_after, loss_before
    return float(after / before) if before > 0 else 1.0
