"""A block of rows as dictionary-encoded text, so that work is done once for each distinct text."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from fixfirst.arrays import Ints
from fixfirst.priors.vocabulary import Vocabulary, is_gap
from fixfirst.tables.cells import distinct_cells
from fixfirst.tables.schema import Block, Column, Schema

Result = TypeVar("Result")


class Encoded(NamedTuple):
    texts: list[str]
    codes: Ints  # each row's place among them

    def at(self, rows: Ints | slice) -> list[str]:
        return [self.texts[code] for code in self.codes[rows].tolist()]

    def series(self) -> pl.Series:
        return pl.Series(self.texts, dtype=pl.String).gather(self.codes)


class Cells:
    """The cells of a block. Whatever follows from them alone is worked out when first asked for, and kept.

    A column that the block lacks counts as empty.
    """

    def __init__(self, schema: Schema, block: Block) -> None:
        self.schema, self.block, self.height = schema, block, block.height
        self.columns = [column for column in schema.columns if column.role not in ("ignored", "vector")]
        self._cache: dict[Hashable, Any] = {}

    def cached(self, compute: Callable[..., Result], *arguments: Hashable) -> Result:
        """`compute(self, *arguments)`, computed once."""
        if (compute, arguments) not in self._cache:
            self._cache[compute, arguments] = compute(self, *arguments)
        result: Result = self._cache[compute, arguments]
        return result

    def encoded(self, name: str) -> Encoded:
        """The empty text comes first, and then the others from the commonest down."""
        return self.cached(_encoded, name)

    def vocabulary(self, name: str) -> Vocabulary:
        return self.cached(_vocabulary, name)

    def words(self, name: str) -> dict[str, int]:
        return self.cached(_words, name)

    def filled(self, name: str) -> Ints:
        """The codes, with 0 for a marker such as "N/A" too."""
        return self.cached(_filled, name)


def encode(block: Block, column: Column) -> Encoded:
    if column.name not in block.columns:
        return Encoded([""], np.zeros(block.height, np.int64))
    distinct, at = distinct_cells(block[column.name])
    texts = (distinct.to_frame().select(column.text()).to_series() if column.numeric else distinct).to_list()
    order = np.argsort(-np.bincount(at + 1, minlength=len(texts) + 1)[1:], kind="stable")
    order = order[order != 0] if texts[:1] == [""] else order
    places = np.zeros(len(texts) + 1, np.int64)
    places[order] = np.arange(1, len(order) + 1)
    return Encoded(["", *(texts[place] for place in order.tolist())], places[at])


def _encoded(cells: Cells, name: str) -> Encoded:
    return encode(cells.block, cells.schema[name])


def _vocabulary(cells: Cells, name: str) -> Vocabulary:
    texts, codes = cells.encoded(name)
    return Vocabulary.of(texts, np.bincount(codes, minlength=len(texts)).tolist())


def _words(cells: Cells, name: str) -> dict[str, int]:
    return {} if cells.schema[name].role == "date" else cells.vocabulary(name).words()


def _filled(cells: Cells, name: str) -> Ints:
    texts, codes = cells.encoded(name)
    gaps = [code for code, text in enumerate(texts[:50]) if is_gap(text)]
    return codes if len(gaps) == 1 else np.where(np.isin(codes, gaps), 0, codes)
