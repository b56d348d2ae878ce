"""A cell that the rest of its row spells out: a full name from its parts, a part from the whole, a term of a sum.

A formula is kept if it holds in most rows of a sample. When a row breaks it, any of its cells may be the wrong one.
The candidate is strong for a gap, and for a text that is rarer than its candidate and resembles it.
"""

import copy
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import combinations, permutations
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from rapidfuzz.distance import OSA

from fixfirst.channels.text.base import SLIPS, Candidate, Channel, Fault, Rows, Training, by_context
from fixfirst.channels.text.dependencies import resembles
from fixfirst.hyperparameters.text import TEXT
from fixfirst.priors.cells import Cells
from fixfirst.priors.vocabulary import WORD, as_number, is_gap, outline, shared
from fixfirst.tables.numbers import number_text

SAMPLE = 60  # rows
MOST_COLUMNS = 40  # of text, and of numbers, that are searched
_SEPARATORS = (" ", ", ", "-", "/", ".", "@", "_")


class Formula(NamedTuple):
    column: str
    reads: tuple[str, ...]
    value: pl.Expr  # from the texts of those columns; null if it has none


class Formulas(Channel):
    kind = "dependency"

    def __init__(self, table: Cells, formula: Formula) -> None:
        self.column, self.reads, self._value = formula
        self._numeric = table.schema[self.column].role == "number"
        self._counts = table.words(self.column) or table.vocabulary(self.column).tally
        self._outlines = table.vocabulary(self.column).outlines
        key = f"formula:{self.column}"
        self._faults = [Fault(self, key, family, TEXT.evident) for family in ("gaps", SLIPS, "broken formula")]

    @classmethod
    def fit(cls, training: Training) -> Iterator[Self]:
        formulas = training.table.cached(find_formulas) if training.columns else []
        return (cls(training.table, formula) for formula in formulas if formula.column in training.columns)

    def candidates(self, rows: Rows) -> dict[int, list[Candidate]]:
        seen, settled = rows.seen(self.column), rows.settled(self.column)
        cells = pl.DataFrame({name: rows.settled(name).series().replace("", None) for name in self.reads})
        values = cells.select(self._value).to_series()
        differs = ((values != seen.series()) & (values != "")).fill_null(False).to_numpy()

        def find(row: int) -> list[Candidate]:
            return self._candidates(seen.texts[seen.codes[row]], settled.texts[seen.codes[row]], values[row])

        return by_context(np.flatnonzero(differs), [seen.codes, *(rows.seen(name).codes for name in self.reads)], find)

    def describe(self, fault: Fault) -> str:
        return f"{self.column} does not agree with {' and '.join(self.reads)}"

    def shareable(self) -> Self:
        channel = copy.copy(self)
        channel._counts, channel._faults = shared(self._counts), [fault.of(channel) for fault in self._faults]
        return channel

    def _candidates(self, seen: str, text: str, value: str) -> list[Candidate]:
        """`text` is the settled one."""
        gap, slip, other = self._faults
        if is_gap(seen):
            return [Candidate(gap, value, TEXT.strong)]
        if self._numeric and as_number(seen) == as_number(value):
            return []
        usual = [self._outlines.get(outline(each), 0.0) + TEXT.common for each in (value, seen)]
        ratio = self._rarest(value, seen) / self._rarest(seen, value) * usual[0] / usual[1]
        if resembles(seen, value):
            return [Candidate(slip, value, min(ratio**2, TEXT.strong), "formula")]
        if self._numeric:
            near = OSA.distance(seen, value) == 1 and len(seen) > 1
            return [Candidate(other, value, TEXT.moderate if near else TEXT.weak, f"{near} {len(seen) == len(value)}")]
        parts = {*WORD.findall(text.lower())} & {*WORD.findall(value.lower())}
        return (
            [] if value == text else [Candidate(other, value, min(ratio, TEXT.moderate), f"{bool(parts)} {ratio >= 1}")]
        )

    def _rarest(self, text: str, other: str) -> float:
        """The count of the text, or else of its rarest word that the other lacks."""
        words = {*WORD.findall(text)} - {*WORD.findall(other)}
        return max(self._counts.get(text, 0), min((self._counts.get(word, 0) for word in words), default=0)) + 0.5


def find_formulas(table: Cells) -> list[Formula]:
    """The target takes no part, for a repair must not leak it; and with a target, numbers are judged by value."""
    rows = slice(None, None, table.height // SAMPLE + 1)
    cells = {c.name: table.encoded(c.name).at(rows) for c in table.columns if c.name != table.schema.target}
    levels = {name: texts for name, texts in cells.items() if len(set(texts)) <= 8}  # so few values agree by luck
    cells = {name: texts for name, texts in cells.items() if name not in levels}
    numbers = [name for name in cells if table.schema[name].role == "number"]
    written = list(cells)[:MOST_COLUMNS]
    found = [
        *_joins({name: (cells | levels)[name] for name in [*written, *levels][:MOST_COLUMNS]}, [*numbers, *levels]),
        *_pieces({n: cells[n] for n in written}, numbers),
    ]
    if table.schema.target is None:
        found += _sums({name: cells[name] for name in numbers[:MOST_COLUMNS]})
    return found


def _joins(cells: Mapping[str, list[str]], parts_only: list[str]) -> Iterator[Formula]:
    """Columns that are others joined by fixed text."""
    for name in (name for name in cells if name not in parts_only):
        templates: Counter[tuple[str, ...]] = Counter()
        for row, text in enumerate(cells[name]):
            parts = [text]  # fixed texts, with the names of columns between them
            for other in sorted(cells, key=lambda other: -len(cells[other][row])):
                cell = cells[other][row] if other != name else ""
                if (at := next((at for at in range(0, len(parts), 2) if cell and cell in parts[at]), None)) is not None:
                    before, _, after = parts[at].partition(cell)
                    if len(cell) > 2 or not (before[-1:].isalnum() or after[:1].isalnum()):
                        parts[at : at + 1] = [before, other, after]
            templates[tuple(parts)] += len(parts) > 1
        template, count = templates.most_common(1)[0]
        if 2 * count > sum(map(bool, cells[name])) > 8:
            pieces = [pl.col(part) if at % 2 else pl.lit(part) for at, part in enumerate(template)]
            yield Formula(name, template[1::2], pl.concat_str(pieces))


def _pieces(cells: Mapping[str, list[str]], numbers: list[str]) -> Iterator[Formula]:
    """Columns that are the first or the last piece of another."""
    for name, whole in permutations(cells, 2):
        pairs = [(part, text) for part, text in zip(cells[name], cells[whole], strict=True) if part and text]
        if whole not in numbers and 2 * sum(part in text and part != text for part, text in pairs) > len(pairs) > 8:
            ways = [(separator, at) for separator in _SEPARATORS for at in (0, -1)]
            counts = [sum(text.split(separator)[at] == part for part, text in pairs) for separator, at in ways]
            if 2 * max(counts) > len(pairs):
                separator, at = ways[counts.index(max(counts))]
                pieces = pl.col(whole).str.split(separator)
                yield Formula(name, (whole,), pl.when(pieces.list.len() > 1).then(pieces.list.get(at)))


def _sums(cells: Mapping[str, list[str]]) -> Iterator[Formula]:
    """A column that is the product of two, or the sum of two or of neighbours, solved for each of them."""
    names = list(cells)
    if len(names) < 3:
        return
    values = np.array([[np.nan if (n := as_number(text)) is None else n for text in cells[name]] for name in names])
    values[~(np.abs(values) < 1e15)] = np.nan
    runs = [tuple(range(start, end + 1)) for start, end in combinations(range(len(names)), 2) if end > start + 1]
    pairs = list(combinations(range(len(names)), 2))
    solved: set[int] = set()
    for terms, product in [*((p, False) for p in pairs), *((p, True) for p in pairs), *((r, False) for r in runs)]:
        result = values[list(terms)].prod(axis=0) if product else values[list(terms)].sum(axis=0)
        hits = (np.abs(values - result) < 1e-9 * np.abs(result)).sum(axis=1)
        total = int(hits.argmax())
        if total not in (*terms, *solved) and 2 * hits[total] > np.isfinite(result).sum() > 8:
            solved.add(total)
            number = {at: pl.col(names[at]).cast(pl.Float64, strict=False) for at in (*terms, total)}
            for at in number:
                first, *rest = (number[term] for term in terms if term != at)
                others = first * rest[0] if product and rest else sum(rest, first)
                value = others if at == total else number[total] / others if product else number[total] - others
                value = pl.when(value.is_finite()).then(value.round_sig_figs(12))
                yield Formula(names[at], tuple(names[other] for other in number if other != at), number_text(value))
