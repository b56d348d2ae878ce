"""Taking an untrusted reviewer's own value for a cell, in a column of any kind.

The error model reads an opinion as evidence about a class or a number. It cannot repair a cell to a text, a rare level
or an exact number that only the opinion holds. So this stage comes last, and looks at the cells that are left: where an
opinion differs from the table, a penalised logistic model of the answers says how likely the opinion is to be the
truth. It is stacked on held-out proposals (Wolpert, 1992), so the faults behind the cells are still learned.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from rapidfuzz.distance import OSA
from rapidfuzz.process import cpdist

from fixfirst.answers import Answers
from fixfirst.arrays import Floats, Mask
from fixfirst.hyperparameters.values import VALUES
from fixfirst.inference.calibration import Calibration, log_likelihoods
from fixfirst.inference.decisions import as_floats, covers
from fixfirst.inference.logit import fit_logit
from fixfirst.inference.posterior import Cause
from fixfirst.inference.segments import Segment, SegmentSearch, indicators, shifted
from fixfirst.models.losses import sigmoid
from fixfirst.models.values import Values
from fixfirst.patterns import Decisions, Example, Pattern
from fixfirst.proposals import ACCEPTED_CONFIDENCE, DEFAULT_CONFIDENCE, DOUBTFUL, PROPOSAL, Proposals
from fixfirst.tables.schema import ROW, Block, Column, Schema

CELL = [ROW, "column"]
DISSENT = pl.Schema(
    {ROW: pl.Int64, "column": pl.String, "by": pl.String, "old": pl.String, "said": pl.String, "seconded": pl.Int64}
)
# Each feature, with the mean and the standard deviation of its coefficient's prior.
FEATURES = (
    (pl.col("doubt").fill_null(0), 1.0, 1.0),
    (pl.col("confidence").fill_null(0) * pl.col("value").eq_missing("said"), 2.0, 1.0),
    (pl.col("similarity") - 0.5, 0.0, 1.0),
    (pl.col("old").is_null(), 0.0, 1.5),
    (pl.col("said").is_null(), -2.0, 1.5),
    (pl.col("seconded").clip(-2, 2), 1.5, 0.7),
)
RATE_SD = 3.0  # of the intercept, and of a segment's effect


def dissents(block: Block, opinions: Mapping[str, Block], columns: Sequence[Column]) -> pl.DataFrame:
    """The opinions that differ from these rows' cells. `seconded`: the others that agree, less those that confirm."""
    lines = [DISSENT.to_frame().drop("seconded")]
    for by, given in sorted(opinions.items()):
        for column in (column for column in columns if column.name in given.columns):
            text = column.text().replace("", None)
            said = given.filter(given[f"_gave {column.name}"]).select(ROW, said=text)
            seen = block.select(ROW, column=pl.lit(column.name), by=pl.lit(by), old=text)
            lines.append(seen.join(said, on=ROW, maintain_order="left"))
    same = pl.col("old").eq_missing(pl.col("said"))
    seconded = pl.len().over(*CELL, "said").cast(pl.Int64) - 1 - same.sum().over(CELL)
    return pl.concat(lines).with_columns(seconded=seconded).filter(~same)


class _Cells(NamedTuple):
    """Those of one column on which one reviewer differs from the table."""

    lines: pl.DataFrame
    values: Values  # of their rows

    def take(self, which: Mask) -> _Cells:
        return _Cells(self.lines.filter(which), self.values.take(which))

    def design(self, segments: Sequence[Segment]) -> Floats:
        features = self.lines.select(each.cast(pl.Float64).alias(str(at)) for at, (each, *_) in enumerate(FEATURES))
        return np.column_stack([features.to_numpy(), indicators(segments, self.values)])


class _Logistic(NamedTuple):
    segments: tuple[Segment, ...]
    coef: Floats

    @classmethod
    def fit(cls, cells: _Cells, candidates: Sequence[Segment]) -> _Logistic:
        """With the segments in which the reviewer is better or worse, by forward selection."""
        right, weights = (cells.lines[name].to_numpy() for name in ("right", "weight"))
        search, segments = SegmentSearch.among(candidates, cells.values), tuple[Segment, ...]()
        while True:
            design = cells.design(segments)
            priors = np.transpose([each[1:] for each in FEATURES] + [(0, RATE_SD)] * (1 + len(segments)))
            options = np.stack([0 * design, design], axis=1)
            fitted = cls(segments, fit_logit(options, np.zeros((len(right), 2)), right * 1, weights, *priors).coef)
            odds = search.log_odds(shifted(right * 1.0, fitted.claims(cells)) * weights[:, None])
            if len(segments) == VALUES.most_segments or odds.max(initial=0) <= 0:
                return fitted
            segments += (candidates[int(odds.argmax())],)

    def claims(self, cells: _Cells) -> Floats:
        return sigmoid(cells.design(self.segments) @ self.coef)


class _Source(NamedTuple):
    cause: Cause
    logistic: _Logistic
    held_out: Sequence[_Logistic]  # by fold
    examples: tuple[Example, ...]


@dataclass(frozen=True, eq=False)
class OpinionModel:
    """It is picklable. With no opinions it costs nothing."""

    schema: Schema
    opinions: Mapping[str, Block]
    decisions: Decisions
    sources: Mapping[tuple[str, str], _Source] = field(default_factory=dict)  # by column and reviewer
    calibration: Calibration = field(default_factory=lambda: Calibration({}))

    def fitted(
        self, answers: Answers, weights: Floats, folds: Sequence[Mask], held_out: Proposals, sample: Values
    ) -> OpinionModel:
        """`held_out` are the earlier stages' proposals for the answered rows, each from the fold that held it out."""
        candidates, sources, logs = SegmentSearch.of(self._placing, sample).segments, {}, {}
        places = {row: at for at, row in enumerate(answers.rows.tolist())}
        for (name, by), cells in self._open(answers.seen, held_out):
            at = cells.lines[ROW].replace_strict(places).to_numpy()
            truth = answers.truth[at].select(self.schema[name].text().replace("", None)).to_series()
            lines = cells.lines.with_columns(right=pl.col("said").eq_missing(truth), weight=weights[at])
            checked = answers.checked[name].to_numpy()[at]
            cells, at = _Cells(lines, cells.values).take(checked), at[checked]
            if not (right := cells.lines["right"].to_numpy()).any():
                continue
            cause = Cause(f"opinion:{name}:{by}", "opinion", (name,), f"{name} should be as {by} says", right)
            fits = [_Logistic.fit(cells.take(~fold[at]), candidates) for fold in folds]
            claims = np.select([fold[at] for fold in folds], [fit.claims(cells) for fit in fits])
            logs[cause.key] = log_likelihoods(claims, right, weights[at])
            shown = cells.lines.filter("right").select(ROW, "column", "old", "said").head(5).rows()
            examples = tuple(Example(*line) for line in shown)
            sources[name, by] = _Source(cause, _Logistic.fit(cells, candidates), fits, examples)
        return replace(self, sources=sources, calibration=Calibration(logs))

    def without(self, fold: int) -> OpinionModel:
        return replace(self, sources={key: s._replace(logistic=s.held_out[fold]) for key, s in self.sources.items()})

    def added_to(self, proposals: Proposals, block: Block) -> Proposals:
        """The earlier stages' proposals for these rows, with the opinions that are likelier in their place."""
        if not self.sources:
            return proposals
        own = self._proposals(proposals, block).filter(~pl.col("pattern").is_in(list(self.decisions.rejected)))
        ranked = pl.concat([proposals, own]).sort("confidence", descending=True, maintain_order=True)
        return ranked.unique(CELL, keep="first", maintain_order=True)

    def repairs(self, proposals: Proposals, block: Block) -> Proposals:
        """The opinions that the cleaned table takes."""
        keys = [source.cause.key for source in self.sources.values()]
        return self.added_to(proposals, block).filter(self._is_made, pl.col("pattern").is_in(keys))

    def patterns(self, proposals: Proposals, unanswered: Block, scale: float) -> list[Pattern]:
        """From the sample's unanswered rows, each of which stands for `scale` rows. Rejected ones change nothing."""
        found, possible, made = [], self._proposals(proposals, unanswered), self.repairs(proposals, unanswered)
        for source in self.sources.values():
            cause, support = source.cause, int(source.cause.examples.sum())
            sure = possible.filter(pattern=cause.key)["confidence"]
            changed = made.filter(pattern=cause.key)["confidence"]
            rows = round(float(sure.sum()) * scale) + support
            sentence = f"{cause.description} in about {round(float(f'{rows:.2g}')):,} rows"
            counts = len(changed), int((sure >= ACCEPTED_CONFIDENCE).sum()), float(sure.sum()) - float(changed.sum())
            told = cause.key, cause.kind, cause.columns, sentence, rows, source.examples, None, (), None, support
            found += [Pattern(*told, *(round(count * scale) for count in counts))] * (rows > support)
        return found

    @property
    def _placing(self) -> list[Column]:
        """The columns by which segments go."""
        return [column for column in self.schema.columns if column.role in ("number", "date", "category")]

    @property
    def _is_made(self) -> pl.Expr:
        accepted = pl.col("pattern").is_in(list(self.decisions.accepted))
        return pl.col("confidence") >= pl.when(accepted).then(ACCEPTED_CONFIDENCE).otherwise(DEFAULT_CONFIDENCE)

    def _open(self, block: Block, proposals: Proposals) -> Iterator[tuple[tuple[str, str], _Cells]]:
        """The dissents on cells that the proposals do not repair. Labels are left to their confusion model."""
        schema = self.schema
        columns = [c for c in schema.columns if c.name != schema.target or schema.task != "classification"]
        lines = dissents(block, self.opinions, columns).join(proposals, on=CELL, how="left", maintain_order="left")
        lines = lines.filter(~self._is_made.fill_null(False))
        for key, own in lines.partition_by("column", "by", as_dict=True).items():
            texts = (own[name].fill_null("").to_list() for name in ("old", "said"))
            own = own.with_columns(similarity=cpdist(*texts, scorer=OSA.normalized_similarity))
            rows = own.select(ROW).join(block.unique(ROW), on=ROW, maintain_order="left")
            yield key, _Cells(own, Values.of(rows, self._placing))

    def _proposals(self, proposals: Proposals, block: Block) -> Proposals:
        found = [PROPOSAL.to_frame()]
        for key, cells in self._open(block, proposals) if self.sources else ():
            if source := self.sources.get(key):
                cause = source.cause
                sure = pl.lit(pl.Series(self.calibration.confidence(cause, source.logistic.claims(cells))))
                lines = cells.lines.with_columns(
                    value="said",
                    confidence=sure,
                    doubt=pl.max_horizontal(sure, "doubt"),
                    pattern=pl.lit(cause.key),
                    reason=pl.lit(cause.description),
                )
                found.append(lines.filter(~self._barred(cause, cells), sure >= DOUBTFUL).select(PROPOSAL.names()))
        return pl.concat(found)

    def _barred(self, cause: Cause, cells: _Cells) -> Mask:
        """A repair that the user has turned down does not come back because an opinion agrees with it."""
        (lines, values), column = cells, self.schema[cause.columns[0]]
        refusals = [*((key, None) for key in self.decisions.rejected - {cause.key}), *self.decisions.vetoes]
        barred = np.zeros(len(values), bool)
        said = lines.select(pl.col("said").cast(pl.Float64 if column.numeric else pl.String).alias(column.name))
        for key, text in refusals:
            claimed = np.full(len(values), key == cause.key)
            if column.name in values.arrays:
                new = Values.of(said, [column], values.levels)
                claimed |= covers(
                    key, column, replace(values, levels={**values.levels, **new.levels}), as_floats(new, column.name)
                )
            barred |= claimed if text is None else claimed & (lines["old"].fill_null("") == text).to_numpy()
        return barred
