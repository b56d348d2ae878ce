"""A fault's rate may hold only in part of the table: "where origin is LGA"."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.models.values import MISSING, Values
from fixfirst.rules.sql import identifier, literal
from fixfirst.tables.schema import Column

MAX_LEVELS = 40  # per column, the commonest
FEW_VALUES = 12  # a number column with no more values offers each of them too
CUTS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
SEARCH_CELLS = 3_000_000  # rows times segments
MAX_SEGMENTS = 4  # per fault
MARGIN = 3.0  # nats, beyond the log of the number of segments tried
TABLE_TRUST = 0.1  # the table's hits are themselves inferred


@dataclass(frozen=True)
class Segment:
    column: Column
    level: str | None = None
    low: float = -np.inf  # both ends are inside
    high: float = np.inf

    def holds(self, values: Values) -> Mask:
        name = self.column.name
        if name not in values.arrays:  # the target of new rows
            return np.zeros(len(values), bool)
        if self.level is None:
            return (values[name] >= self.low) & (values[name] <= self.high)
        inside: Mask = values[name] == values.codes(name).get(self.level, MISSING - 1)
        return inside

    def sql(self) -> str:
        cell = identifier(self.column.name)
        if self.level is not None:
            return f"{cell} = {literal(self.level)}"
        ends = ((">=", self.low), ("<=", self.high))
        return " AND ".join(f"{cell} {sign} {literal(end)}" for sign, end in ends if np.isfinite(end))

    def words(self) -> str:
        if self.level is not None:
            return self.level
        bound = self.low if np.isfinite(self.low) else self.high
        text = str(np.datetime64(int(bound), "D")) if self.column.role == "date" else f"{bound:.6g}"
        return text if self.low == self.high else f"{text} or {'more' if np.isfinite(self.low) else 'less'}"


def where(segments: Sequence[Segment]) -> str:
    """ "where carrier is UA or DL"."""
    by_column: dict[str, list[str]] = {}
    for segment in segments:
        wider = (o for o in segments if o != segment and o.column == segment.column and o.level is None)
        if not any(other.low <= segment.low and segment.high <= other.high for other in wider):
            by_column.setdefault(segment.column.name, []).append(segment.words())
    return "where " + ", or ".join(f"{name} is {' or '.join(words)}" for name, words in by_column.items())


def groups(segments: Sequence[Segment], values: Values) -> Ints:
    """Per row, the first segment that holds it, counted from 1; 0 for the rest of the table."""
    group = np.zeros(len(values), np.int64)
    for number, segment in reversed(list(enumerate(segments, 1))):
        group[segment.holds(values)] = number
    return group


def _offers(column: Column, values: Values) -> list[Segment]:
    cells = values[column.name][~values.missing(column.name)]
    if column.name in values.levels:
        counts = np.bincount(cells)
        common = [code for code in np.argsort(-counts, kind="stable")[:MAX_LEVELS] if counts[code] > len(cells) / 200]
        return [Segment(column, values.levels[column.name][int(code)]) for code in common if counts[code] < len(values)]
    distinct = np.unique(cells).tolist()
    each = [Segment(column, low=value, high=value) for value in distinct] if 1 < len(distinct) <= FEW_VALUES else []
    cuts = np.unique(np.quantile(cells, CUTS, method="lower")).tolist() if len(distinct) > 2 else []
    if cuts and np.median(cells) == distinct[0]:  # mostly zero, say: then any other value stands out
        cuts = sorted({*cuts, distinct[1]})
    above = [Segment(column, low=cut) for cut in cuts if distinct[0] < cut < distinct[-1]]
    return each + above + [Segment(column, high=cut) for cut in cuts if distinct[0] < cut < distinct[-1]]


@dataclass(frozen=True, eq=False)
class Atlas:
    """Every segment worth trying, and which rows of the table (every `stride`-th) and of the answers lie in it."""

    segments: tuple[Segment, ...]
    stride: int
    table: Floats  # segments by rows
    answers: Floats

    @classmethod
    def of(cls, columns: Sequence[Column], table: Values, answers: Values) -> "Atlas":
        some = table.take(slice(None, None, 1 + len(table) // 3000))
        segments = tuple(segment for column in columns if column.role != "text" for segment in _offers(column, some))
        stride = 1 + len(table) * len(segments) // SEARCH_CELLS
        inside = (
            np.array([s.holds(part) for s in segments], np.float32).reshape(len(segments), len(part))
            for part in (table.take(np.arange(0, len(table), stride)), answers)
        )
        return cls(segments, stride, *inside)

    def about(self, name: str) -> Mask:
        return np.array([segment.column.name == name for segment in self.segments], bool)


def concentration(inside: Floats, hits: Floats, exposed: Floats) -> tuple[Floats, Floats, Floats]:
    """Per segment: the nats that a higher rate inside it gains, the ratio of the two rates, and the hits inside."""

    def nats(hit: Floats, of: Floats) -> Floats:
        rate = np.clip(hit / np.maximum(of, 1e-9), 1e-9, 1 - 1e-9)
        total: Floats = xlogy(hit, rate) + xlogy(of - hit, 1 - rate)
        return total

    hit, of = (inside @ np.column_stack([hits, exposed]).astype(np.float32)).astype(np.float64).T
    all_hit, all_of = np.array(hits.sum()), np.array(exposed.sum())
    gain = nats(hit, of) + nats(all_hit - hit, all_of - of) - nats(all_hit, all_of)
    ratio = hit / np.maximum(of, 1e-9) / ((np.maximum(all_hit - hit, 0) + 1e-3) / np.maximum(all_of - of, 1e-3))
    return np.where(ratio > 1, gain, 0), ratio, hit


def search(
    atlas: Atlas, column: str, table: tuple[Floats, Floats], answers: tuple[Floats, Floats]
) -> tuple[Segment, ...]:
    """The segments in which a fault of `column` gathers, from each row's (hits, exposure) in the table and the answers.

    A fault that the table cannot tell from sound cells rests on the answers alone. Where it can, the table may speak
    too, but only for a rate several times the rest's: sound cells also differ from segment to segment.
    """
    found: list[Segment] = []
    table_parts, answer_parts = np.array(table)[:, :: atlas.stride], np.array(answers)
    allowed, all_hits = ~atlas.about(column), table_parts[0].sum()
    while len(found) < MAX_SEGMENTS and allowed.any():
        from_table, ratio, hits = concentration(atlas.table, *table_parts)
        from_answers, _, examples = concentration(atlas.answers, *answer_parts)
        telling = (ratio > 3) & (hits > 0.1 * all_hits)
        nats = np.where(allowed & (examples > 0), from_answers + TABLE_TRUST * from_table * telling, 0)
        best = int(np.argmax(nats))
        if nats[best] < np.log(allowed.sum()) + MARGIN:
            break
        found.append(atlas.segments[best])
        table_parts, answer_parts = table_parts * (1 - atlas.table[best]), answer_parts * (1 - atlas.answers[best])
        allowed &= atlas.about(found[-1].column.name)
    return tuple(found)
