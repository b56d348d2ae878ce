"""A column whose values come from a list, declared or inferred. Strays are corrected to the likeliest value."""

from collections.abc import Collection

import polars as pl

from fixfirst.evidence.spelling import corrections, variants
from fixfirst.rules.constraints import Constraint
from fixfirst.rules.entries import VocabularyEntry
from fixfirst.rules.readings import as_cells, column_named
from fixfirst.rules.readings import words as words_of
from fixfirst.rules.view import Formula, View
from fixfirst.tables.schema import Block, Column, Schema


def word_counts(sample: Block, column: Column) -> dict[str, int]:
    """The column's values with their counts, commonest first."""
    words = View(sample, [column.name])[Formula.of(column.name, words_of(column))].drop_nulls().rename("word")
    return dict(words.value_counts().sort(["count", "word"], descending=[True, False]).iter_rows())


class Vocabulary(Constraint):
    def __init__(self, entry: VocabularyEntry, schema: Schema, sample: Block) -> None:
        self.column = column_named(entry.column, schema)
        super().__init__(entry, schema, (entry.column,))
        self.entry, self.mends = entry, entry.repair
        self.word = Formula.of(entry.column, words_of(self.column))
        self.counts = word_counts(sample, self.column)
        values = pl.Series(entry.values, dtype=pl.String)
        words = Column(entry.column, "category").read(values)
        self.spellings = {word: value for word, value in zip(words, values, strict=True) if word is not None}
        listed = words_of(self.column).is_in(list(self.spellings))
        self.listed = Formula.of(entry.column, listed)
        self.lookalike = Formula.of(entry.column, listed & ~self.column.text().is_in(values.implode()))
        if entry.values is not None:
            self.counts = {word: self.counts.get(word, 0) for word in self.spellings}
        self._meanings: dict[str, str | None] = {word: word for word in self.spellings} | entry.abbreviations
        if entry.values is None:  # what an abbreviation stands for is right, however rare
            self._meanings |= dict.fromkeys(entry.abbreviations.values())

    def holds(self, view: View) -> pl.Series:
        if self.entry.values is not None:
            return view[self.listed]
        words = view[self.word]
        return ~words.is_in(list(self.meant(words.drop_nulls().unique().to_list())))

    def to_mend(self, view: View) -> pl.Series:
        """A cell that is a listed value to any eye passes a check, but a repair makes it that value exactly."""
        lookalikes = view[self.lookalike] if self.when is None else view[self.lookalike] & view[self.when]
        return self.fails(view) | lookalikes.fill_null(False)

    def mended(self, failing: Block) -> Block:
        words = View(failing)[self.word]
        meant = words.replace_strict(self.meant(words.unique().to_list()), default=None, return_dtype=pl.String)
        cells = as_cells(meant.replace(self.spellings), self.column)
        return failing.with_columns(cells if self.entry.otherwise == "blank" else cells.fill_null(failing[cells.name]))

    def meant(self, words: Collection[str]) -> dict[str, str]:
        """The words that have a correction. Each is judged by the fitted counts alone, whatever its block."""
        new = [word for word in words if word not in self._meanings]
        found = variants(self.counts, new) if self.entry.values is None else corrections(new, self.counts)
        self._meanings |= {word: found[word].word if word in found else None for word in new}
        return {word: meant for word in words if (meant := self._meanings[word]) is not None}
