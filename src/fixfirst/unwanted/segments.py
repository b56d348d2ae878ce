"""Segments whose rows should not exist, such as "channel is staging".

A hypothesis is one condition on a column, or two. Inside it either every row is unwanted, but for a reviewer's slips,
or an unknown share is. Hypotheses that explain the same drops are averaged by their posterior, so a row is sure to be
unwanted only where they agree, and the rows where they differ are the ones to ask about.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.patterns import Decisions
from fixfirst.tables.schema import Block, Column, Schema
from fixfirst.unwanted.linking import plain_text

SLIPS = 0.02  # the share of unwanted rows that a reviewer lets pass
PARTLY = 0.95  # an unknown share is uniform up to this
PAIRED, MOST_PAIRED = 0.2, 60  # the prior of two conditions against one; the conditions that are tried in pairs
MOST_VALUES, CUTS, PREFIXES = 20, 40, 6  # for each column
MOST_SEGMENTS, MOST_RIVALS = 8, 60
WORD = r"\p{L}{2,}"


@dataclass(frozen=True)
class Condition:
    column: Column
    test: str  # "is", "has the word", "starts with", "is at most" or "is at least"
    value: Any

    @property
    def bounds(self) -> bool:
        return not isinstance(self.value, str)

    def holds(self, cells: pl.Series) -> pl.Series:
        """`cells` are the column's ordered values for a bound, and otherwise its plain text."""
        if self.bounds:
            within: pl.Series = cells <= self.value if self.test == "is at most" else cells >= self.value
            return within.fill_null(False)
        if self.test == "has the word":
            return cells.str.contains(rf"(?:^|\P{{L}}){self.value}(?:$|\P{{L}})")
        return cells.str.starts_with(self.value) if self.test == "starts with" else cells.eq(self.value)

    @property
    def key(self) -> str:
        """Without the bound, which moves as answers come."""
        return f"{self.column.name} {self.test}" + ("" if self.bounds else f" {self.value}")

    def __str__(self) -> str:
        if not self.bounds:
            return f"{self.column.name} {self.test} {repr(self.value) if self.value else 'empty'}"
        bound = f"{self.value:.15g}" if isinstance(self.value, float) else str(self.value).removesuffix(" 00:00:00")
        return f"{self.column.name} {self.test} {bound}"


Hypothesis = tuple[Condition, ...]


def _key(hypothesis: Hypothesis) -> str:
    return "drop: " + " and ".join(sorted(condition.key for condition in hypothesis))


def _ordered(column: Column) -> pl.Expr:
    return column.text().cast(pl.Float64, strict=False) if column.role == "id" else column.values()


def _members(block: Block, hypotheses: Sequence[Hypothesis]) -> Mask:
    """Hypotheses by rows."""
    conditions = list(dict.fromkeys(condition for hypothesis in hypotheses for condition in hypothesis))
    readings = {(condition.column, condition.bounds) for condition in conditions}
    cells = {(c, bounds): block.select(_ordered(c) if bounds else plain_text(c)).to_series() for c, bounds in readings}
    holds = {c: c.holds(cells[c.column, c.bounds]).to_numpy() for c in conditions}
    return np.array([holds[hypothesis[0]] & holds[hypothesis[-1]] for hypothesis in hypotheses])


@dataclass(frozen=True, eq=False)
class Segment:
    """Rival accounts of the same drops, the likeliest first."""

    rivals: tuple[Hypothesis, ...]
    rates: Floats  # the posterior of each, times the share of its rows that are unwanted
    wholly: Floats  # the posterior that it is the account, and that all its rows are unwanted
    support: int

    @property
    def key(self) -> str:
        return _key(self.rivals[0])

    def judge(self, block: Block) -> tuple[Floats, Floats, Mask]:
        """Each row's probability of being unwanted; that of lying in a wholly unwanted segment; and who is inside."""
        members = _members(block, self.rivals)
        return self.rates @ members, self.wholly @ members, members[0]


def _conditions(sample: Block, dropped: Block, column: Column) -> Iterator[tuple[Condition, float]]:
    """Those that a dropped row meets, with their prior: that of naming such a part of a random row's cell."""
    parts = {"is": plain_text(column)}
    if column.role not in ("number", "date") and not column.numeric:
        parts["has the word"] = plain_text(column).str.extract_all(WORD).list.unique().explode()
        starts = [plain_text(column).str.head(length) for length in range(1, PREFIXES + 1)]
        parts["starts with"] = pl.concat_list(starts).list.unique().explode()
    for test, part in parts.items():
        everywhere, shown = (rows.select(part.alias("part")).drop_nulls() for rows in (sample, dropped))
        best = shown.group_by("part").len().sort("len", "part", descending=[True, False]).head(MOST_VALUES)
        counts = best.select("part").join(everywhere.group_by("part").len(), on="part", maintain_order="left")
        for value, count in counts.filter(pl.col("len") > 1).iter_rows():
            if value or test == "is":  # the plainest wording wins a tie
                yield Condition(column, test, value), count / everywhere.height / (1 if test == "is" else 4)
    if column.role in ("number", "date", "id"):
        values = sample.select(_ordered(column)).to_series().drop_nulls().unique().sort()
        shown_at = values.search_sorted(dropped.select(_ordered(column)).to_series().drop_nulls()).to_numpy()
        if len(values) > 2 and len(shown_at):
            yield from _bounds(column, values, np.unique(shown_at.clip(max=len(values) - 1)))


def _bounds(column: Column, values: pl.Series, shown_at: Ints) -> Iterator[tuple[Condition, float]]:
    """Cuts at even steps, at the dropped rows, and where a real border is likeliest: at zero and at the widest gaps."""
    numbers = values.to_physical().to_numpy()
    borders = [*np.argsort(-np.diff(numbers), kind="stable")[:2], *(np.searchsorted(numbers, [0, 1e-300]) - 1)]
    steps = np.linspace(0, len(values) - 2, CUTS).astype(int)
    shown_at = shown_at[:: 1 + len(shown_at) // CUTS]
    cuts = np.unique(np.concatenate([steps, shown_at, shown_at - 1, borders]).clip(0, len(values) - 2))
    spans = np.diff(cuts, append=len(values) - 1) / len(values)
    for cut, prior in zip(cuts.tolist(), (spans + np.isin(cuts, borders) / len(borders)) / 8, strict=True):
        yield Condition(column, "is at most", values[cut]), prior
        yield Condition(column, "is at least", values[cut + 1]), prior


def _hypotheses(sample: Block, schema: Schema, seen: Block, dropped: Mask) -> tuple[list[Hypothesis], Floats, Mask]:
    """With their log priors, and the answers that each covers."""
    found = [pair for column in schema.columns for pair in _conditions(sample, seen.filter(dropped), column)]
    if not found:
        return [], np.zeros(0), np.zeros((0, seen.height), bool)
    singles: list[Hypothesis] = [(condition,) for condition, _ in found]
    priors, covers = np.log([prior / len(schema.columns) for _, prior in found]), _members(seen, singles)
    promise = (covers & dropped).sum(axis=1) * np.log((seen.height + 1) / (covers.sum(axis=1) + 1)) + priors
    ranked = pl.DataFrame({"key": [_key(single) for single in singles], "promise": promise}).with_row_index()
    best = ranked.sort("promise", descending=True, maintain_order=True).filter(pl.int_range(pl.len()).over("key") < 4)
    pairs = [(a, b) for a, b in combinations(best["index"][:MOST_PAIRED], 2) if found[a][0].key != found[b][0].key]
    a, b = np.array(pairs, np.int64).reshape(-1, 2).T
    hypotheses = singles + [singles[i] + singles[j] for i, j in pairs]
    return (
        hypotheses,
        np.append(priors, priors[a] + priors[b] + np.log(PAIRED)),
        np.vstack([covers, covers[a] & covers[b]]),
    )


def find_segments(
    sample: Block, schema: Schema, seen: Block, dropped: Mask, strata: Ints, decisions: Decisions
) -> list[Segment]:
    """One after another, each on the answers that the earlier ones leave. Those with a decision come first.

    Outside any segment, each of the `strata` has a rate of its own: a dropped copy needs no segment to explain it.
    """
    from scipy.special import betainc, betaln, softmax

    def background(covers: Mask) -> Floats:
        """The log marginal likelihood of the open answers that each hypothesis leaves out."""
        outside = [~covers[:, at] for at in (left & (strata == stratum) for stratum in np.unique(strata))]
        drops = [dropped[left & (strata == stratum)] for stratum in np.unique(strata)]
        counts = [
            ((rows & drop).sum(axis=1), (rows & ~drop).sum(axis=1)) for rows, drop in zip(outside, drops, strict=True)
        ]
        return np.asarray(sum(betaln(drops + 0.5, kept + 0.5) for drops, kept in counts))

    hypotheses, priors, covers = _hypotheses(sample, schema, seen, dropped)
    keys, left, segments = np.array([_key(h) for h in hypotheses]), np.ones(len(dropped), bool), list[Segment]()
    decided = np.isin(keys, list(decisions.accepted | decisions.rejected))
    while len(segments) < MOST_SEGMENTS + len(decisions.accepted | decisions.rejected):
        drops, kept = (covers & left & dropped).sum(axis=1), (covers & left & ~dropped).sum(axis=1)
        whole = drops * np.log(1 - SLIPS) + kept * np.log(SLIPS)
        partly = betaln(drops + 1, kept + 1) + np.log(betainc(drops + 1, kept + 1, PARTLY) / PARTLY + 1e-300)
        evidence = np.logaddexp(whole, partly)
        odds = priors + evidence - np.log(2) + background(covers) - background(np.zeros((1, len(left)), bool))
        forced = decided & (drops > 0)
        if not (allowed := forced if forced.any() else drops > kept).any():
            break
        best = int(np.argmax(np.where(allowed, odds.round(9), -np.inf)))
        shared = (covers & covers[best] & left & dropped).sum(axis=1) > drops[best] / 2
        rivals = np.flatnonzero(keys == keys[best] if forced.any() else shared)
        rivals = rivals[np.lexsort((-odds[rivals].round(9), rivals != best))]
        posterior = softmax(np.append(odds[rivals], -np.inf if forced.any() else 0.0))
        if posterior[-1] > 0.9:
            break
        rivals, posterior = rivals[:MOST_RIVALS], posterior[:-1][:MOST_RIVALS]
        wholly: Floats = np.exp((whole - evidence)[rivals] * (keys[best] not in decisions.accepted))
        shares: Floats = (drops + 1) / (drops + kept + 2)
        rates = wholly * (1 - shares[rivals]) + shares[rivals]
        accounts = tuple(hypotheses[at] for at in rivals)
        segments.append(Segment(accounts, posterior * rates, posterior * wholly, int(drops[best])))
        left &= ~covers[best]
        decided &= keys != keys[best]
    return segments
