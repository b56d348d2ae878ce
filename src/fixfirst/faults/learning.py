"""From answers to repairs: text first, then values.

Priors and the search for flipped labels cost far more than the rest, and change little from round to round. So they
rest on a *basis*: the first so many answers, moved on when the answers have doubled or show a new fault. The basis
follows from the answers alone, so remembering one saves time and changes nothing.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from fixfirst.answers import Answers
from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.engines.base import Engine
from fixfirst.faults.discovery import as_floats
from fixfirst.faults.kinds import labels
from fixfirst.faults.labelling import LabelWeigher, answered_classes, class_names, flip_key
from fixfirst.faults.material import Material
from fixfirst.faults.repairs import Stratifier, ValueRepairs, Weighed, plainly_repaired
from fixfirst.faults.weighing.column import Verdicts
from fixfirst.faults.weighing.fitting import fit_in_context
from fixfirst.faults.weighing.priors import Context, Prior
from fixfirst.inference.text import TextEvidence, TextRepairs
from fixfirst.models.encoder import modelled
from fixfirst.models.values import Values
from fixfirst.patterns import Decisions
from fixfirst.proposals import Proposals
from fixfirst.tables.patches import patched
from fixfirst.tables.schema import Block, Schema

FIRST_BASIS = 50  # answers
WORTH_A_PRIOR = 0.002  # the share of a column's cells that must be uncertain without their rows
TEXT_CONFIDENCE = 0.5  # from which a repair of text is trained on


def with_text_repaired(block: Block, proposals: Proposals) -> Block:
    return patched(block, proposals.filter(pl.col("confidence") >= TEXT_CONFIDENCE))


@dataclass(eq=False)
class Study:
    """A table under study."""

    schema: Schema
    sample: Block
    engine: Engine
    seed: int
    _bases: list["Learning"] = field(default_factory=list)

    @cached_property
    def text(self) -> TextEvidence:
        return TextEvidence(self.schema, self.sample, self.engine, tuple(self.schema.names))

    @cached_property
    def values(self) -> Values:
        return Values.of(self.sample, modelled(self.schema))

    def repaired(self, text: TextRepairs, at: Ints | slice = slice(None)) -> Values:
        """These rows of the sample, with their text repaired. Only the columns that this touches are read again."""
        rows, values = self.sample[at], self.values.take(at)
        proposals = text.propose(rows)
        names = set(proposals["column"].unique())
        touched = [column for column in modelled(self.schema) if column.name in names]
        repaired = Values.of(with_text_repaired(rows, proposals), touched)
        return Values(values.rows, {**values.arrays, **repaired.arrays}, {**values.levels, **repaired.levels})

    def learn(self, answers: Answers, decisions: Decisions, weigh: Callable[[Answers], Floats]) -> "Learning":
        """`weigh` gives the rows of the table that each of some answers stands for."""
        return Learning(self, answers, decisions, weigh)

    def basis(self, learning: "Learning", count: int) -> "Learning":
        answers = learning.answers.only(np.arange(len(learning.answers)) < count)
        stands_for = learning.weigh(answers)
        for known in self._bases:
            same = known.decisions == learning.decisions and known.answers.equals(answers)
            if same and np.array_equal(known.material.stands_for, stands_for):
                return known
        self._bases = [
            *self._bases[-1:],
            learning if count == len(learning.answers) else replace(learning, answers=answers),
        ]
        return self._bases[-1]


@dataclass(frozen=True, eq=False)
class Learning:
    """What some answers teach. Each part is worked out when first asked for."""

    study: Study
    answers: Answers
    decisions: Decisions
    weigh: Callable[[Answers], Floats]

    @cached_property
    def text(self) -> TextRepairs:
        return self.study.text.learn(self.answers, self.decisions)

    @cached_property
    def _texts(self) -> dict[bytes, TextRepairs]:
        return {}

    def text_without(self, rows: Ints) -> TextRepairs:
        """What the answers about other rows teach."""
        others = ~np.isin(self.answers.rows, rows)
        if (key := others.tobytes()) not in self._texts:
            self._texts[key] = self.study.text.learn(self.answers.only(others), self.decisions)
        return self._texts[key]

    @cached_property
    def seen(self) -> Block:
        """The answered rows, with their text repaired."""
        return with_text_repaired(self.answers.seen, self.text.propose(self.answers.seen))

    @cached_property
    def material(self) -> Material:
        study, answers = self.study, self.answers
        table, seen = study.repaired(self.text), self.seen
        truth = seen.with_columns(
            answers.truth[name].zip_with(answers.checked[name], seen[name]) for name in table.arrays
        )
        return Material.of(
            study.schema, table, answers.seen, replace(answers, seen=seen, truth=truth), self.weigh(answers)
        )

    @cached_property
    def examples(self) -> dict[str, Mask]:
        """Per pattern of values, the answers that show it."""
        material = self.material
        examples = {swap.key: swap.examples for swap in material.swaps}
        for found in material.discoveries.values():
            for k, fault in enumerate(found.faults):
                examples[fault.key] = examples.get(fault.key, False) | (found.struck == k)
        if material.schema.task == "classification":
            (seen, truth), classes = answered_classes(material), class_names(material)
            for flip in labels.shown(seen, truth, len(classes), material.stands_for):
                examples[flip_key(str(material.schema.target), classes, flip)] = flip.covers(truth, seen, len(classes))
        return {key: shown for key, shown in examples.items() if shown.any()}

    @cached_property
    def basis(self) -> "Learning":
        count = len(self.answers)
        needed = max((int(shown.argmax()) + 1 for shown in self.examples.values()), default=0)
        needed = max(needed, FIRST_BASIS << (count // FIRST_BASIS).bit_length() - 1 if count >= FIRST_BASIS else count)
        later = np.flatnonzero(self.answers.rounds[needed:] != self.answers.rounds[needed - 1 : needed])
        basis = self.study.basis(self, needed + int(later[0]) if len(later) else count)
        # More answers can put old ones in a new light, and then only the present ones will do.
        classes = self.material.schema.task == "classification"
        stale = classes and not class_names(basis.material).equals(class_names(self.material))
        return self.study.basis(self, count) if stale or self.examples.keys() - basis.examples.keys() else basis

    @cached_property
    def plain(self) -> ValueRepairs:
        """Repairs that judge a cell without the rest of its row, and so need no target."""
        material = self.material
        weighers = {name: verdicts.weigher for name, verdicts in material.alone.items()}
        classes = class_names(material) if material.schema.task == "classification" else None
        held_back, vetoes = self.decisions.rejected, self._vetoes()
        return ValueRepairs(
            material.schema, material.table.levels, material.swaps, weighers, None, classes, None, held_back, vetoes
        )

    def _vetoes(self) -> dict[str, Floats]:
        vetoes: dict[str, Floats] = {}
        for key, text in sorted(self.decisions.vetoes):
            for column in (c for c in modelled(self.study.schema) if key.startswith(f"{c.name}:")):
                cell = pl.Series(column.name, [text]).cast(self.study.sample.schema[column.name], strict=False)
                value = as_floats(Values.of(cell.to_frame(), [column], self.material.table.levels), column.name)
                vetoes[key] = np.concatenate([vetoes.get(key, []), value])
        return vetoes

    @cached_property
    def _context(self) -> Context:
        material = self.material
        table = material.evidence.values.take(slice(len(material.table)))
        columns = [column for column in modelled(material.schema) if column.role != "text"]
        return Context.fit(plainly_repaired(table, material.alone), columns)

    @cached_property
    def _priors(self) -> dict[str, tuple[Prior, Ints]]:
        return {}

    def _prior(self, name: str) -> tuple[Prior, Ints]:
        if name not in self._priors:
            self._priors[name] = Prior.fit(self._context, self.material.alone[name])
        return self._priors[name]

    @cached_property
    def _stratified(self) -> tuple[Stratifier | None, Mapping[str, Ints]]:
        """The priors, and the strata of the evidence's rows."""
        needy = [
            name
            for name, verdicts in self.material.alone.items()
            if _uncertain(verdicts) > WORTH_A_PRIOR and name in self.basis.material.alone
        ]
        if not needy or len(modelled(self.study.schema)) < 2:
            return None, {}
        priors = {name: self.basis._prior(name) for name in needy}
        stratifier = Stratifier(
            self.basis.plain, self.basis._context.smooth, {n: prior for n, (prior, _) in priors.items()}
        )
        answered = stratifier.strata(self.material.seen)
        return stratifier, {name: np.concatenate([strata, answered[name]]) for name, (_, strata) in priors.items()}

    @cached_property
    def _features(self) -> Weighed:
        """The evidence's rows, weighed in all but their labels."""
        material, (stratifier, strata) = self.material, self._stratified
        verdicts = dict(material.alone)
        for name, prior in stratifier.priors.items() if stratifier else ():
            found = material.discoveries[name]
            verdicts[name] = fit_in_context(
                verdicts[name].weigher, found, material.evidence, material.atlas, strata[name], prior.centres
            )
        repairs = replace(self.plain, weighers={name: v.weigher for name, v in verdicts.items()}, stratifier=stratifier)
        return Weighed(repairs, material.evidence.values, material.evidence.values, (), verdicts)

    @cached_property
    def _labels(self) -> LabelWeigher | None:
        target = self.study.schema.target
        if self.plain.classes is None or len(self.plain.classes) < 2 or not self.material.changed(str(target)).any():
            return None
        drawn, _ = self._features.draw(self.study.seed, 0)
        if self.basis.answers.equals(self.answers):
            return LabelWeigher.learn(self.material, drawn) if self.basis is self else self.basis._labels
        return self.basis._labels.refitted(self.material, drawn) if self.basis._labels else None

    @cached_property
    def repairs(self) -> ValueRepairs:
        return replace(self._features.repairs, labels=self._labels)

    @cached_property
    def flexible(self) -> ValueRepairs:
        """The repairs, for training a learner that can see interactions."""
        if self._labels is None:
            return self.repairs
        drawn, _ = self.table.draw(self.study.seed, 0)
        return replace(self.repairs, labels=self._labels.with_interactions(self.table.values, drawn))

    def weighed(self, values: Values, at: Ints | slice, held_back: Sequence[str] = ()) -> Weighed:
        """Rows of the evidence, the sample's and then the answers', whose strata are known already."""
        repairs = replace(self.repairs, held_back={*self.repairs.held_back, *held_back})
        return repairs.weigh(values, self.strata(at))

    def strata(self, at: Ints | slice) -> dict[str, Ints]:
        return {name: strata[at] for name, strata in self._stratified[1].items()}

    @cached_property
    def table(self) -> Weighed:
        return self.weighed(self.material.table, slice(len(self.material.table)))


def _uncertain(verdicts: Verdicts) -> float:
    return float(verdicts.uncertainty[verdicts.cases.of_row].mean())
