"""What a check found. The verdicts are kept as two bits a row and rule; the rest is worked out when asked for."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from fixfirst.rules.constraints import Check, Constraint
from fixfirst.rules.dependencies import Dependency
from fixfirst.rules.readings import words
from fixfirst.rules.sql import literal
from fixfirst.rules.view import Formula, View
from fixfirst.rules.vocabularies import Vocabulary
from fixfirst.tables.parts import Part
from fixfirst.tables.schema import ROW, Schema
from fixfirst.tables.source import Source

CELL = pl.Schema({"row": pl.Int64, "column": pl.String, "value": pl.String, "rule": pl.String})
CHANCE = 0.01  # a category counts as rejected if its rows would all fail by chance more rarely than this
FEWEST_ROWS = 3
# A rule on one column rejects every typo whole. That is news only for a value as common as this.
COMMON_ROWS, COMMON_SHARE = 10, 0.005
CATEGORIES_NAMED = 3
MOST_BLOCKS = 4  # in memory at once


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """The result of `Rules.check`."""

    _source: Source
    _schema: Schema
    _verdicts: Sequence[tuple[Constraint, pl.Series]]

    @classmethod
    def of(cls, source: Source, schema: Schema, constraints: Sequence[Constraint]) -> Findings:
        columns = {name for constraint in constraints for name in constraint.reads}

        def judged(part: Part) -> list[pl.Series]:
            view = View(part.only(columns), columns)
            return [constraint.verdicts(view) for constraint in constraints]

        with ThreadPoolExecutor(min(pl.thread_pool_size(), MOST_BLOCKS)) as threads:  # one rule keeps one core busy
            by_block = list(threads.map(judged, source.parts))
        return cls(source, schema, [(c, pl.concat(v)) for c, *v in zip(constraints, *by_block, strict=True)])

    @property
    def rows(self) -> int:
        """How many rows were checked."""
        return self._source.height

    @property
    def ok(self) -> bool:
        return not any(self.counts.values())

    @cached_property
    def counts(self) -> dict[str, int]:
        """For each rule, the number of rows that fail it."""
        failing: dict[str, pl.Series] = {}
        for constraint, verdicts in self._verdicts:
            failing[constraint.name] = verdicts.eq_missing(False) | failing.get(constraint.name, False)
        return {name: int(mask.sum()) for name, mask in failing.items()}

    @cached_property
    def cells(self) -> Any:
        """`row`, `column`, `value` and `rule` for every failing cell, in the kind of frame that was checked."""
        found = [pl.DataFrame(schema=CELL)]
        for part in self._source.parts:
            block = part.only({name for constraint, _ in self._verdicts for name in constraint.columns})
            for constraint, verdicts in self._verdicts:
                rows = block.select(ROW, *constraint.columns).filter(~verdicts.slice(part.start, part.height))
                for name in constraint.columns:
                    value, rule = self._schema[name].text(), pl.lit(constraint.name)
                    found.append(rows.select(row=ROW, column=pl.lit(name), value=value, rule=rule))
        return self._source.native(pl.concat(found).sort("row", maintain_order=True))

    @cached_property
    def warnings(self) -> list[str]:
        """Signs that a rule is wrong, and not the table."""
        warnings = [] if self._verdicts else ["The file holds no rule for this table, so nothing was checked."]
        for constraint, verdicts in self._verdicts:
            name = f'"{constraint.name}"'
            if verdicts.all() and (flaw := constraint.flaw()):
                warnings.append(flaw)
            elif not verdicts.count():
                hint = "its `when`" if constraint.when else "its values, and that its columns are not empty"
                warnings.append(f"{name} matches no row. Check {hint}.")
            elif not isinstance(constraint, Check | Vocabulary | Dependency) or verdicts.all():
                continue
            elif categories := list(self._rejected(constraint, verdicts)):
                warnings += [f"{name} rejects a whole category: {text}. Is the rule too strict?" for text in categories]
            elif not verdicts.any() and verdicts.count() >= COMMON_ROWS and not (constraint.mends and constraint.when):
                warnings.append(f"{name} rejects all {verdicts.count():,} rows that it judges. Is the rule wrong?")
        return list(dict.fromkeys(warnings))

    @cached_property
    def _categories(self) -> pl.DataFrame:
        columns = [column for column in self._schema.columns if column.role == "category"]
        texts = {column.name: Formula.of(column.name, words(column)) for column in columns}
        views = (View(part.only(texts), texts) for part in self._source.parts)
        return pl.concat(pl.DataFrame({name: view[word] for name, word in texts.items()}) for view in views)

    def _rejected(self, constraint: Constraint, verdicts: pl.Series) -> Iterator[str]:
        """Categories in which no row passes, from the first column that has any: the rule's own come first."""
        narrowing = constraint.when.columns if constraint.when else ()
        order = sorted(self._categories.columns, key=lambda name: (name not in narrowing, name not in constraint.reads))
        failures = verdicts.count() - verdicts.sum()
        for name in order:
            rows = pl.DataFrame({"word": self._categories[name], "verdict": verdicts})
            levels = rows.group_by("word").agg(
                failed=(~pl.col("verdict")).sum(), passed=pl.col("verdict").sum(), rows=pl.len()
            )
            elsewhere = (failures - pl.col("failed") + 1) / (self.rows - pl.col("rows") + 2)
            fewest = FEWEST_ROWS
            if name in constraint.columns or name not in constraint.reads:
                fewest = max(COMMON_ROWS, int(COMMON_SHARE * self.rows))
            whole = levels.drop_nulls().filter(
                pl.col("passed") == 0,
                pl.col("failed") >= pl.max_horizontal(fewest, pl.col("rows") / 2),
                (elsewhere ** pl.col("failed") * levels.height < CHANCE) | (name in narrowing),
            )
            if isinstance(constraint, Vocabulary) and name in constraint.columns:
                whole = whole.filter(~pl.col("word").is_in(list(constraint.meant(whole["word"].to_list()))))
            largest = whole.sort(["failed", "word"], descending=[True, False]).head(CATEGORIES_NAMED)
            for word, count in largest.select("word", "failed").iter_rows():
                yield f"all {count:,} rows that it judges where {name} is {literal(word)}"
            if whole.height:
                return

    def __repr__(self) -> str:
        failed = {name: count for name, count in self.counts.items() if count}
        lines = [f"{len(failed)} of {len(self.counts)} rules fail in {self.rows:,} rows."]
        lines += [f"{count:>9,}  {name}" for name, count in failed.items()]
        return "\n".join([*lines, *(f"Warning: {warning}" for warning in self.warnings)])
