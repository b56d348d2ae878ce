"""Which rows are copies of which, exactly or nearly. No answer is needed.

This is record linkage (Fellegi and Sunter, 1969) within one table. Agreement on a value weighs -log u, where u is the
probability that another row holds it. Two rows are linked if they differ in few columns, and what they agree on is
too rare for chance. Pairs are found by blocking: the columns are dealt into bands, and each key leaves out up to two.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fixfirst.arrays import Floats, Ints, Mask
from fixfirst.engines.base import Engine
from fixfirst.engines.local import BlockEngine
from fixfirst.tables.schema import ROW, Block, Column, Schema

BANDS = 5
BY_CHANCE = 0.1  # the most rows of the table that may be expected to agree as well with a row as its twin does
MOST_NEAR = 4  # more rows than this that nearly agree are visits of one customer, or the like, and not copies
PAIRS_AT_ONCE = 125_000
SLIP = 2  # edits between two cells that are one value, mistyped

EXACT, RENUMBERED, SAME_ID, RETYPED, DIFFERING = "exact", "renumbered", "same id", "retyped", "differing in "

# One line for each row that has an earlier twin. The three signs are 1 if it holds of the later row, -1 of the earlier.
LINK = pl.Schema(
    {
        "earlier": pl.Int64,
        "later": pl.Int64,
        "kind": pl.String,
        "by_chance": pl.Float32,
        "higher_id": pl.Int8,
        "rarer": pl.Int8,
        "emptier": pl.Int8,
    }
)
type Links = pl.DataFrame
type Hashes = NDArray[np.uint64]


def plain_text(column: Column) -> pl.Expr:
    """The cells without regard to case or to the spaces around them; an empty one is ""."""
    return column.text().str.strip_chars().str.to_lowercase().fill_null("")


def _hashes(block: Block, columns: Sequence[Column]) -> Hashes:
    """Columns by rows. Cells that mean the same get the same hash."""

    def meaning(column: Column) -> pl.Expr:
        if column.numeric:
            return column.cells().hash()
        if column.role == "number":
            return pl.when(column.values().is_null()).then(column.cells().hash()).otherwise(column.values().hash())
        return plain_text(column).str.replace_all(" ", "", literal=True).hash()

    return np.array([cells.to_numpy() for cells in block.select(meaning(c).alias(c.name) for c in columns)])


@dataclass(frozen=True, eq=False)
class Linker:
    columns: tuple[Column, ...]
    common: tuple[pl.DataFrame, ...]  # for each column: the `hash` and `weight` of values that are no rarity
    rare: tuple[float, ...]  # the weight of any other value
    height: int

    @classmethod
    def fit(cls, sample: Block, hashes: Hashes, schema: Schema, height: int) -> Linker:
        common, rare = [], []
        for column, cells in zip(schema.columns, hashes, strict=True):
            values, counts = np.unique(cells, return_counts=True)
            # Good-Turing. Ids and texts are taken not to meet by chance, or their copies would count against them.
            others = np.clip(2 * np.sum(counts == 2) / max(int(np.sum(counts == 1)), 1), 0.05, 1)
            rare.append(float(np.log(sample.height / (0.01 if column.role in ("id", "text") else others))))
            weights = np.log(sample.height / (counts[counts > 2] - 1)).astype(np.float32)
            common.append(pl.DataFrame({"hash": values[counts > 2], "weight": weights}))
        return cls(schema.columns, tuple(common), tuple(rare), height)

    @cached_property
    def ids(self) -> Mask:
        return np.array([column.role == "id" for column in self.columns])

    @property
    def most_differences(self) -> int:
        return min(2, int((~self.ids).sum()) // 3)

    def weights(self, hashes: Hashes) -> Floats:
        lines = zip(hashes, self.common, self.rare, strict=True)
        return np.array(
            [
                pl.Series(cells).replace_strict(*common, default=rare, return_dtype=pl.Float32).to_numpy()
                for cells, common, rare in lines
            ]
        )

    def keys(self, hashes: Hashes) -> list[NDArray[np.uint32]]:
        """The blocking keys of each row, the strictest first; 0 where a key says too little of the row."""
        salts = 2 * np.arange(len(hashes), dtype=np.uint64)[:, None] + np.uint64(1)  # so that columns are told apart
        salted, weights, content = hashes * salts, self.weights(hashes), np.flatnonzero(~self.ids)
        bands = [content[at::BANDS] for at in range(min(BANDS, len(content)))]
        parts = [(salted[band].sum(axis=0), weights[band].sum(axis=0)) for band in (*bands, np.flatnonzero(self.ids))]
        total, weight = np.sum([part[0] for part in parts], axis=0), np.sum([part[1] for part in parts], axis=0)
        keys = []
        for left_out in self._left_out(len(bands)):
            key = (total - sum(parts[at][0] for at in left_out)) >> np.uint64(32)
            telling = weight - sum(parts[at][1] for at in left_out) >= np.log(self.height / BY_CHANCE)
            keys.append(key.astype(np.uint32) * telling)
        return keys

    def _left_out(self, bands: int) -> Iterator[tuple[int, ...]]:
        """The ids are one more band, the last."""
        if self.ids.any():
            yield ()
        for count in range(self.most_differences + 1):
            yield from ((*some, bands) for some in combinations(range(bands), count))
        if self.ids.any():
            yield tuple(range(bands))

    def compared(self, first: Hashes, second: Hashes) -> tuple[Mask, Floats]:
        """Which pairs are twins, and how many rows would agree as well by chance."""
        same = first == second
        by_chance = self.height * np.exp(-(self.weights(first) * same).sum(axis=0))
        allowed = np.where(self._same_id(same), int((~self.ids).sum()) // 3, 0).clip(self.most_differences)
        return ((~same[~self.ids]).sum(axis=0) <= allowed) & (by_chance <= BY_CHANCE), by_chance

    def links(self, earlier: Block, later: Block) -> Links:
        """Those of the aligned pairs that are twins, and how they differ."""
        first, second = _hashes(earlier, self.columns), _hashes(later, self.columns)
        twins, by_chance = self.compared(first, second)
        earlier, later = earlier.filter(twins), later.filter(twins)
        first, second = first[:, twins], second[:, twins]
        rarer = (self.weights(second) - self.weights(first))[~self.ids].sum(axis=0)
        gaps = [_cells(rows, self.columns, pl.Expr.is_null).sum(axis=0) for rows in (earlier, later)]
        signs = self._higher_id(earlier, later), np.sign(rarer.round(3)), np.sign(gaps[1] - gaps[0])
        kinds = self._kinds(earlier, later, first == second)
        fields = earlier[ROW], later[ROW], kinds, by_chance[twins], *signs
        return pl.DataFrame(dict(zip(LINK, fields, strict=True))).cast(LINK)

    def _same_id(self, same: Mask) -> Mask:
        return np.asarray(same[self.ids].all(axis=0) & self.ids.any())

    def _kinds(self, earlier: Block, later: Block, same: Mask) -> pl.Series:
        from rapidfuzz.distance import OSA
        from rapidfuzz.process import cpdist

        names, slips = np.full(earlier.height, "", object), np.ones(earlier.height, bool)
        for column, equal in zip(self.columns, same, strict=True):
            if column.role != "id" and len(at := np.flatnonzero(~equal)):
                old, new = (rows[at].select(plain_text(column)).to_series() for rows in (earlier, later))
                shorter = np.minimum(old.str.len_chars().to_numpy(), new.str.len_chars().to_numpy())
                edits = cpdist(old.to_list(), new.to_list(), scorer=OSA.distance, score_cutoff=SLIP)
                # One digit makes another number, another day or "customer 12" of "customer 13".
                digits = (old.str.replace_all(r"\D", "") == new.str.replace_all(r"\D", "")).to_numpy()
                slips[at] &= (shorter == 0) | ((edits <= np.minimum(SLIP, shorter // 3)) & digits)
                names[at] += np.where(names[at] == "", "", " and ") + column.name
        typed = [_cells(rows, self.columns, pl.Expr.hash) for rows in (earlier, later)]
        exact, alike = (typed[0] == typed[1]).all(axis=0), names == ""
        kinds = np.select(
            [exact, self._same_id(same), alike & self.ids.any(), slips],
            [EXACT, SAME_ID, RENUMBERED, RETYPED],
            DIFFERING + names,
        )
        return pl.Series(kinds.tolist(), dtype=pl.String)

    def _higher_id(self, earlier: Block, later: Block) -> Ints:
        """Longer counts as higher, so that 10 follows 9, and "A7-copy" follows "A8"."""
        if not self.ids.any():
            return np.zeros(earlier.height, np.int64)
        old, new = (rows.select(plain_text(self.columns[self.ids.argmax()])).to_series() for rows in (earlier, later))
        longer = new.str.len_chars().cast(pl.Int64) - old.str.len_chars()
        return (2 * longer + (new > old).cast(pl.Int64) - (new < old).cast(pl.Int64)).sign().to_numpy()


def _cells(rows: Block, columns: Sequence[Column], of: Any) -> NDArray[Any]:
    return np.array([of_column.to_numpy() for of_column in rows.select(of(column.cells()) for column in columns)])


def _candidates(blocks: Sequence[Sequence[NDArray[np.uint32]]], strict: int) -> tuple[Ints, Ints]:
    """Pairs of positions: each row, after the last row before it that shares its strictest shared key.

    The first `strict` keys leave out nothing but ids.
    """
    before = np.full(sum(len(keys[0]) for keys in blocks), -1)
    for number, pieces in enumerate(zip(*blocks, strict=True)):
        key = np.concatenate(pieces)
        at = np.flatnonzero(key)
        packed = np.sort(key[at].astype(np.uint64) << np.uint64(32) | at.astype(np.uint64))
        runs = np.flatnonzero((packed[1:] ^ packed[:-1]) >> np.uint64(32) == 0)
        if number >= strict:
            starts = np.flatnonzero(np.diff(runs, prepend=-2) > 1)
            lengths = np.diff(starts, append=len(runs))
            runs = runs[np.repeat(lengths < MOST_NEAR, lengths)]
        earlier, later = packed[runs].astype(np.uint32), packed[runs + 1].astype(np.uint32)
        linked_to = before[later]
        before[later] = np.where(linked_to < 0, earlier, linked_to)
    linked = np.flatnonzero(before >= 0)
    return before[linked], linked


def copies(block: Block, schema: Schema) -> Ints:
    """A group for each row, numbered from 0, that its exact and near copies share.

    Rows that are alike by chance, as in a table of a few yes-or-no columns, are not copies.

    Parameters
    ----------
    block : Block
        The rows. Twins outside it are not looked for.
    schema : Schema
        Their columns.
    """
    first = np.arange(block.height)
    if block.height > 1:
        hashes = _hashes(block, schema.columns)
        linker = Linker.fit(block, hashes, schema, block.height)
        earlier, later = _candidates([linker.keys(hashes)], 1 + int(linker.ids.any()))
        twins, _ = linker.compared(hashes[:, earlier], hashes[:, later])
        first[later[twins]] = earlier[twins]
    while (first[first] != first).any():
        first = first[first]
    return np.unique(first, return_inverse=True)[1]


def find_links(sample: Block, schema: Schema, engine: Engine | None = None) -> Links:
    """The twins in the engine's whole table, or else in the sample. It holds up to 72 bytes a row meanwhile."""
    engine = engine or BlockEngine(sample)
    linker = Linker.fit(sample, _hashes(sample, schema.columns), schema, engine.height)
    earlier, later = _candidates(engine.fold(_keys, linker), 1 + int(linker.ids.any()))
    links = [pl.DataFrame(schema=LINK)]
    for start in range(0, len(later), PAIRS_AT_ONCE):
        some = slice(start, start + PAIRS_AT_ONCE)
        rows = engine.take(np.append(earlier[some], later[some]))
        links.append(linker.links(rows.head(rows.height // 2), rows.tail(rows.height // 2)))
    return pl.concat(links)


def _keys(block: Block, linker: Linker) -> list[NDArray[np.uint32]]:
    return linker.keys(_hashes(block, linker.columns))
