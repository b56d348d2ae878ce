"""What dropped rows teach, put together: segments first, then copies among the other rows."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from fixfirst.answers import Answers
from fixfirst.arrays import Floats, Ints, lottery
from fixfirst.engines.base import Engine
from fixfirst.engines.local import BlockEngine
from fixfirst.patterns import Decisions
from fixfirst.tables.schema import ROW, Block, Column, Schema
from fixfirst.unwanted.linking import DIFFERING, EXACT, LINK, Links, find_links, plain_text
from fixfirst.unwanted.segments import Segment, find_segments
from fixfirst.unwanted.surplus import DROPPED, KEPT, OPEN, Surplus

# One line for each row that a pattern claims. `probability` is that of the row being unwanted. `confidence` is lower:
# that of the pattern holding for all such rows. Rows are dropped by it, so a segment with some real rows loses none.
CLAIM = pl.Schema(
    {ROW: pl.Int64, "pattern": pl.String, "probability": pl.Float64, "confidence": pl.Float64, "twin": pl.Int64}
)
COPY = "drop: copy, "
SETTLED = 0.95  # a confidence that needs no more questions
MOST_QUESTIONS, ENOUGH_SUPPORT = 4, 25
FIRST_ANSWERS = 20  # these teach most about cells, so none is spent on a mere suspicion
LEAST_COPIES = 0.002  # the share of the rows that makes a kind of copy worth a question
PLACEHOLDERS = r"(?:^|\P{L})(?:test|testing|dummy|staging|sandbox|asdf|qwerty|lorem|do not use)(?:$|\P{L})"


@dataclass(frozen=True, eq=False)
class Drops:
    """Which rows of one table should not exist. It is picklable."""

    schema: Schema
    decisions: Decisions
    verdicts: dict[int, int]  # KEPT or DROPPED by row; OPEN for a skipped row
    segments: tuple[Segment, ...] = ()
    surplus: Surplus = field(default_factory=lambda: Surplus({}, {}))
    links: Links | None = None  # None: not looked for, since no row was dropped
    copied: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=CLAIM))

    def probabilities(self, block: Block) -> Floats:
        """For each row, the probability that it should not exist; 0 or 1 for an answered row."""
        said = self._said(block[ROW])
        claims = self.in_force(block).select(ROW, "probability")
        found = block.select(ROW).join(claims, on=ROW, how="left", maintain_order="left")["probability"].fill_null(0)
        return np.where(said == OPEN, found.to_numpy(), said == DROPPED)

    def claims(self, block: Block) -> pl.DataFrame:
        """Every pattern's claims on the rows that have no verdict, whatever was decided about the pattern."""
        copied = self.copied.join(block.select(ROW), on=ROW, how="semi")
        claims = pl.concat([_in_segments(block, self.segments), copied])
        return claims.filter(self._said(claims[ROW]) == OPEN)

    def in_force(self, block: Block) -> pl.DataFrame:
        """The strongest claim on each row. A row that a rejection or a veto covers is safe from every pattern."""
        claims = self.claims(block)
        spared = [claims.filter(pl.col("pattern").is_in(list(self.decisions.rejected)), pl.col("probability") > 0.25)]
        for key, value in self.decisions.vetoes:
            if key.startswith(COPY) or key in (segment.key for segment in self.segments):
                rows = block.filter(self.shown_column(key).text() == value).select(ROW)
                spared.append(claims.filter(pl.col("pattern") == key).join(rows, on=ROW, how="semi"))
        claims = claims.filter(~pl.col("pattern").is_in(list(self.decisions.rejected)))
        claims = claims.join(pl.concat(spared), on=ROW, how="anti").sort(ROW, "confidence", "probability", "twin")
        return claims.unique(ROW, keep="last", maintain_order=True)

    def shown_column(self, key: str) -> Column:
        """The column by whose value a pattern's rows are shown, and vetoed."""
        named = [segment.rivals[0][0].column for segment in self.segments if segment.key == key]
        return next(iter([*named, *(c for c in self.schema.columns if c.role == "id"), *self.schema.columns]))

    def for_table(self, sample: Block, engine: Engine, links: Links | None = None) -> Drops:
        """The same patterns, for a table with these columns. No answer is taken to be about its rows."""
        if links is None:
            links = find_links(sample, self.schema, engine) if any(self.surplus.support.values()) else LINK.to_frame()
        return replace(self, verdicts={})._linked(links, engine, learn=False)

    def questions(self, sample: Block) -> Ints:
        """The `_row` of a few rows of the sample whose answers would test a pattern or reveal one, the best first."""
        if len(self.verdicts) < FIRST_ANSWERS and DROPPED not in self.verdicts.values():
            return np.zeros(0, np.int64)
        claims = self.in_force(sample).filter(~pl.col("pattern").is_in(list(self.decisions.accepted)))
        support = {segment.key: segment.support for segment in self.segments}
        support |= {COPY + kind: count for kind, count in self.surplus.support.items()}
        young = pl.col("pattern").is_in([key for key, count in support.items() if count < ENOUGH_SUPPORT])
        doubtful = claims.filter(young, pl.col("probability") > 0.1, pl.col("confidence") < SETTLED)
        # At random, by doubt: the very most doubtful rows are all alike, and would leave the others untested.
        doubt = doubtful.select(pl.col("probability") * (1 - pl.col("confidence"))).to_series().to_numpy()
        order = np.log(lottery(0, "drops", doubtful[ROW].to_numpy())) / doubt
        in_turn = doubtful[np.argsort(-order, kind="stable")].sort(
            pl.int_range(pl.len()).over("pattern"), maintain_order=True
        )
        rows = [*self._probes(sample), *self._placeholders(sample), *in_turn[ROW][:MOST_QUESTIONS]]
        return np.array([row for row in dict.fromkeys(rows) if row not in self.verdicts][:MOST_QUESTIONS], np.int64)

    def _probes(self, sample: Block) -> list[int]:
        """Both twins of one pair, the later first: for each kind of close copy; once one is dropped, for any kind.

        The earlier twin of a kept row is asked for only while that may overturn what is believed.
        """
        links = find_links(sample, self.schema) if self.links is None else self.links
        here = sample[ROW].implode()
        links = links.filter(pl.col("later").is_in(here))
        links = links.with_columns(first=self._said(links["earlier"]), second=self._said(links["later"]))
        counts = links.group_by("kind").len().sort(pl.col("kind") != EXACT, -pl.col("len").cast(pl.Int64), "kind")
        kinds = counts.filter(pl.col("len") >= max(2, LEAST_COPIES * sample.height))["kind"].to_list()
        shown = any(self.surplus.support.values())
        rows = []
        for kind in kinds if shown else [kind for kind in kinds if not kind.startswith(DIFFERING)]:
            pairs = links.filter(pl.col("kind") == kind).sort("by_chance", "later")
            if self.surplus.support.get(kind) or pairs.filter(first=KEPT, second=KEPT).height:
                continue
            begun = pairs.filter(pl.col("earlier").is_in(here), first=OPEN, second=KEPT)["earlier"]
            rows += (begun if len(begun) else pairs.filter(second=OPEN)["later"])[:1].to_list()
        return rows[: MOST_QUESTIONS // 2]

    def _placeholders(self, sample: Block) -> list[int]:
        """A row with a word such as "test" where few rows have one, unless such a row has an answer."""
        said, rows = self._said(sample[ROW]), []
        for column in self.schema.columns:
            if column.role in ("category", "id", "ignored", "text") and not column.numeric:
                short = column.text().str.len_bytes() <= 40
                marked = sample.select(short & plain_text(column).str.contains(PLACEHOLDERS)).to_series()
                at = marked.arg_true().to_numpy()
                if 1 < len(at) < sample.height / 4 and not said[at].any():
                    rows.append(int(sample[ROW][int(at[0])]))
        return rows[:1]

    def _said(self, rows: pl.Series) -> Ints:
        return rows.replace_strict(self.verdicts, default=OPEN, return_dtype=pl.Int64).to_numpy()

    def _linked(self, links: Links, engine: Engine, *, learn: bool) -> Drops:
        """With the copies. Rows of a sure segment say nothing of them, and no row gives way to one of a likely one."""
        likely = pl.concat(engine.fold(_likely, self.segments) if self.segments and len(links) else [CLAIM.to_frame()])
        sure = likely.filter(pl.col("confidence") >= 0.9)[ROW].implode()
        links = links.filter(~pl.col("earlier").is_in(sure), ~pl.col("later").is_in(sure))
        said = self._said(links["earlier"]), self._said(links["later"])
        surplus = Surplus.fit(links, *said, engine.height) if learn else self.surplus
        accepted = frozenset(key.removeprefix(COPY) for key in self.decisions.accepted)
        judged = surplus.judge(links, *said, engine.height, accepted).filter(
            ~pl.col("twin").is_in(likely[ROW].implode())
        )
        copied = judged.with_columns(pl.col("row").alias(ROW), pattern=COPY + pl.col("kind"))
        return replace(self, surplus=surplus, links=links, copied=copied.select(CLAIM.names()).cast(CLAIM))


def _in_segments(block: Block, segments: tuple[Segment, ...]) -> pl.DataFrame:
    claims = [pl.DataFrame(schema=CLAIM)]
    for segment in segments if block.height else ():
        probability, confidence, inside = segment.judge(block)
        rows = block.select(ROW, pattern=pl.lit(segment.key), probability=probability, confidence=confidence, twin=None)
        claims.append(rows.filter(inside | (probability > 0.05)).cast(CLAIM))
    return pl.concat(claims)


def _likely(block: Block, segments: tuple[Segment, ...]) -> pl.DataFrame:
    return _in_segments(block, segments).filter(pl.col("probability") > 0.5)


def fit_drops(
    sample: Block,
    schema: Schema,
    answers: Answers,
    decisions: Decisions,
    *,
    links: Links | None = None,
    engine: Engine | None = None,
) -> Drops:
    """Learn from the dropped rows which others should not exist. With none dropped it costs nothing, and finds none.

    Parameters
    ----------
    sample, schema, answers, decisions
        As a strategy is given them.
    links : Links, optional
        The result of `find_links`, which needs no answers, so that many fits can share it.
    engine : Engine, optional
        The whole table, if twins are to be found beyond the sample.
    """
    dropped, judged = answers.said("drop"), ~answers.said("skip")
    verdicts = np.where(dropped, DROPPED, np.where(judged, KEPT, OPEN))
    drops = Drops(schema, decisions, dict(zip(answers.rows.tolist(), verdicts.tolist(), strict=True)), links=links)
    if not dropped.any():
        return drops
    links = find_links(sample, schema, engine) if links is None else links
    engine, rows = engine or BlockEngine(sample), answers.rows[judged]
    strata = np.where(np.isin(rows, links["later"].to_numpy()), 2, np.isin(rows, links["earlier"].to_numpy()))
    segments = find_segments(sample, schema, answers.seen.filter(judged), dropped[judged], strata, decisions)
    return replace(drops, segments=tuple(segments))._linked(links, engine, learn=True)
