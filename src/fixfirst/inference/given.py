"""What a fit may know besides the table, and how that becomes evidence about values."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from fixfirst.answers import Answers
from fixfirst.arrays import Floats, Mask
from fixfirst.hyperparameters.values import VALUES
from fixfirst.inference.evidence import Evidence
from fixfirst.inference.own import TextStage
from fixfirst.inference.study import Study, read, with_opinions, with_text_repaired
from fixfirst.models.encoder import modelled
from fixfirst.models.values import Values
from fixfirst.patterns import Decisions
from fixfirst.proposals import Proposals
from fixfirst.tables.schema import Schema


class Given(NamedTuple):
    answers: Answers
    design_weights: Floats
    complete: Mask  # the row's whole batch has come back
    decisions: Decisions
    opinions: Mapping[str, pl.DataFrame]

    def only(self, keep: Mask) -> Given:
        kept = self.answers.only(keep), self.design_weights[keep], self.complete[keep]
        return Given(*kept, self.decisions, self.opinions)

    def informative(self) -> Floats:
        """Rows that came back only because they were wrong say that a fault exists, and little of how common it is."""
        rounds, corrected = self.answers.rounds, self.answers.corrected()
        with_right_rows = np.isin(rounds, rounds[~corrected & self.answers.said("ok")])
        return np.where(self.complete | with_right_rows, 1.0, VALUES.selected_weight)


def without_units(answers: Answers, schema: Schema) -> Answers:
    """With a level taken as unchecked where it is corrected along with a number's factor, as a currency is.

    Such a correction is half of a fault that spans two cells, and must teach no repair of the level alone.
    """
    changed = {c.name: answers.changed(c.name) & answers.checked[c.name].to_numpy() for c in schema.columns}
    numbers, levels = (
        [c for c in schema.columns if c.role == role and changed[c.name].sum() > 1] for role in ("number", "category")
    )
    for number, name in product(numbers, (column.name for column in levels)):
        seen, truth = (rows.select(number.values()).to_series() for rows in (answers.seen, answers.truth))
        # A number that was only written otherwise has no factor, and a gap is no unit.
        named = answers.seen.select(schema[name].values()).to_series().is_not_null()
        both = changed[number.name] & changed[name] & (named & seen.ne_missing(truth)).to_numpy()
        if 2 * both.sum() <= max(changed[name].sum(), 2):
            continue
        ratios = pl.DataFrame({"level": answers.seen[name], "ratio": truth / seen}).filter(both)
        groups = ratios.group_by("level").agg(pl.len(), same=pl.col("ratio").max() < 1.03 * pl.col("ratio").min())
        if (repeated := groups.filter(pl.col("len") > 1)["same"].fill_null(False)).sum() > len(repeated) / 2:
            mask = pl.Series(both)
            true_rows = answers.truth.with_columns(answers.seen[name].zip_with(mask, answers.truth[name]))
            answers = replace(answers, truth=true_rows, checked=answers.checked.with_columns(pl.col(name) & ~mask))
    return answers


def gather(study: Study, given: Given, text: TextStage, of_text: Proposals) -> Evidence:
    """The evidence that is left once the answered rows' text is repaired, and the sample's by `of_text`."""
    answers, columns = given.answers, modelled(study.schema)
    table = read(study.sample, of_text, columns, study.values)
    repaired = with_text_repaired(answers.seen, text.propose(answers.seen))
    seen = Values.of(repaired, columns, table.levels)
    true_cells = (answers.truth[c.name].zip_with(answers.checked[c.name], repaired[c.name]) for c in columns)
    truth = Values.of(repaired.with_columns(true_cells), columns, seen.levels)
    table, seen = (with_opinions(replace(v, levels=truth.levels), given.opinions, columns) for v in (table, seen))
    checked = {column.name: answers.checked[column.name].to_numpy() for column in columns}
    weights = given.design_weights / (given.design_weights.mean() or 1) if len(answers) else given.design_weights
    return Evidence(study.schema, table, seen, truth, checked, weights, given.informative())
