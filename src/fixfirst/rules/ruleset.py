"""`Rules`: a rule file, and what can be done with it on a whole table."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fixfirst.errors import RuleError
from fixfirst.patterns import Pattern
from fixfirst.rules.cleaner import Cleaner, bind
from fixfirst.rules.entries import Entry, new_name, read_entries
from fixfirst.rules.findings import Findings
from fixfirst.rules.suggestions import suggest
from fixfirst.rules.writing import comment, document, entry_text
from fixfirst.tables.roles import infer_schema
from fixfirst.tables.schema import ROW, Block, Schema
from fixfirst.tables.source import Source
from fixfirst.tables.write import atomic

MAX_BYTES = 10_000_000
ROLE_ROWS = 5_000  # enough to tell numbers from words
CHECK_ROWS = 1_000_000  # per block; a check keeps only bits, so it can afford fewer and larger steps
SCHEMA_OPTIONS = ("target", "id", "ignore", "roles", "dayfirst", "decimal")
CHANGE = pl.Schema({"row": pl.Int64, "column": pl.String, "old": pl.String, "new": pl.String, "source": pl.String})


@dataclass(frozen=True)
class Rules:
    """A rule file: checks and repairs that you know in advance. Make one with `load`, `parse` or `suggest`.

    Examples
    --------
    >>> rules = fixfirst.Rules.parse('[[rule]]\\ncheck = "income >= 1000"\\nrepair.income = ["income * 1000"]')
    """

    text: str = field(repr=False)
    entries: tuple[Entry, ...] = field(repr=False, compare=False)

    @classmethod
    def parse(cls, text: str, origin: str = "The rule file") -> Rules:
        """Rules from the text of a rule file. One `RuleError` lists every mistake in it.

        Parameters
        ----------
        text : str
            TOML.
        origin : str
            What to call the text in an error.

        Examples
        --------
        >>> assert fixfirst.Rules.parse(rules.to_toml()) == rules
        """
        return cls(text, read_entries(text, origin))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Rules:
        """Rules from a file. One `RuleError` lists every mistake in it.

        Parameters
        ----------
        path : path
            A TOML file.

        Examples
        --------
        >>> learned = fixfirst.Rules.load("learned.toml")
        """
        file = Path(path).expanduser()
        try:
            if file.stat().st_size > MAX_BYTES:
                raise RuleError(f"{path} is over {MAX_BYTES // 10**6} MB, too large for a rule file. Is it the table?")
            return cls.parse(file.read_text(encoding="utf-8-sig"), str(path))
        except OSError as error:
            raise RuleError(f"Cannot read the rule file {path}: {error.strerror or error}.") from None
        except UnicodeDecodeError:
            raise RuleError(f"{path} is not UTF-8 text, which TOML must be. Save it again as UTF-8.") from None

    @classmethod
    def from_patterns(cls, patterns: Iterable[Pattern]) -> Rules:
        """Learned patterns as rules. A rejected one is left out, and one that no rule can express becomes a comment.

        Parameters
        ----------
        patterns : list of Pattern
            From `Loop.patterns`.

        Examples
        --------
        >>> learned = fixfirst.Rules.from_patterns([pattern])
        """
        texts, taken = [], set[str]()
        for pattern in patterns:
            if pattern.decision == "rejected":
                continue
            if not (piece := pattern.to_rule() or {}):
                texts.append(comment(f"Left out, since no rule can say it: {pattern.sentence}"))
            for heading, entries in piece.items():
                for fields in entries:
                    name = new_name(fields.get("name") or pattern.key, taken)
                    texts.append(entry_text(heading, {"name": name, **fields} | {"name": name}, [pattern.sentence]))
        return cls.parse(document(texts), "The rules made from the patterns")

    @classmethod
    def suggest(cls, table: Any, **options: Any) -> Rules:
        """A draft to edit: the ranges, vocabularies, formats and dependencies that nearly all rows follow.

        Parameters
        ----------
        table, **options
            As in `check`.

        Examples
        --------
        >>> draft = fixfirst.Rules.suggest(dirty)
        """
        source, _, schema = _open(table, **options)
        return cls.parse(suggest(_whole(source), schema))

    @property
    def names(self) -> list[str]:
        return [entry.name for entry in self.entries]

    def to_toml(self) -> str:
        """The text of the rule file, comments included.

        Examples
        --------
        >>> print(rules.to_toml())
        """
        return self.text

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Rules({', '.join(map(repr, self.names))})"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the rule file, comments included.

        Parameters
        ----------
        path : path
            A file of that name is replaced.

        Examples
        --------
        >>> rules.save("rules.toml")
        """
        with atomic(path) as partial:
            partial.write_text(self.text, encoding="utf-8")

    def cleaner(self, sample: Block, schema: Schema) -> Cleaner:
        """The rules fitted on a sample of a table's cells, to be applied block by block."""
        return Cleaner.fit(self._for(schema), sample, schema)

    def check(self, table: Any, **options: Any) -> Findings:
        """Find which cells fail which rules. Nothing is repaired.

        Parameters
        ----------
        table : frame, path or URL
            It is never changed.
        **options
            Those of `read_table`; and `target` (which imputation then leaves out), `id`, `ignore`, `roles`, `dayfirst`
            and `decimal`, as for a `Loop`.

        Returns
        -------
        Findings
            With `ok`; `rows`, the number checked; `counts`, the failing rows for each rule; `cells`, a frame of `row`,
            `column`, `value` and `rule`; and `warnings`, signs that a rule is wrong and not the table.

        Examples
        --------
        >>> assert not rules.check(dirty).ok
        """
        source, sample, schema = _open(table, block_rows=CHECK_ROWS, **options)
        whole = _whole(source) if self._learns else None
        return Findings.of(source, schema, bind(self._for(schema), schema, sample, whole))

    def repair(self, table: Any, **options: Any) -> Any:
        """The table with the rules' repairs, as the kind of frame that went in. Other cells keep their exact value.

        Parameters
        ----------
        table, **options
            As in `check`.

        Examples
        --------
        >>> assert rules.check(rules.repair(dirty)).ok
        """
        source, cleaner = self._fit(table, options)
        return source.frame(patches=pl.concat(cleaner.repair(part.load()) for part in source.parts))

    def changes(self, table: Any, **options: Any) -> Any:
        """What `repair` does: `row`, `column`, `old`, `new`, and as `source` the last rule that changed the cell.

        Parameters
        ----------
        table, **options
            As in `check`.

        Examples
        --------
        >>> changes = rules.changes(dirty)
        """
        source, cleaner = self._fit(table, options)
        found = [pl.DataFrame(schema=CHANGE)]
        for block in (part.load() for part in source.parts):
            for (name,), patches in cleaner.repair(block).partition_by("column", as_dict=True).items():
                both = patches.join(block.select(ROW, old=cleaner.schema[str(name)].text()), on=ROW)
                found.append(both.rename({ROW: "row", "value": "new"}).select(CHANGE.names()))
        return source.native(pl.concat(found).sort("row", "column"))

    def export(self, table: Any, path: str | os.PathLike[str], **options: Any) -> None:
        """Write the repaired table block by block.

        Parameters
        ----------
        table, **options
            As in `check`.
        path : path or URL
            A file, or a database as URL?table=NAME.

        Examples
        --------
        >>> rules.export("dirty.csv", "repaired.csv")
        """
        source, cleaner = self._fit(table, options)
        source.export(path, cleaner.repair)

    @property
    def _learns(self) -> bool:
        """A majority needs every group, and a sample would miss the small ones."""
        return any(entry.learns for entry in self.entries)

    def _for(self, schema: Schema) -> list[Entry]:
        return [entry.among(schema.names) for entry in self.entries]

    def _fit(self, table: Any, options: Mapping[str, Any]) -> tuple[Source, Cleaner]:
        source, _, schema = _open(table, **options)
        return source, self.cleaner(_whole(source) if self._learns else source.sample(), schema)


def _open(table: Any, **options: Any) -> tuple[Source, Block, Schema]:
    meanings = {name: options.pop(name) for name in SCHEMA_OPTIONS if name in options}
    source = Source.open(table, **options)
    sample = source.take(np.unique(np.linspace(0, source.height - 1, ROLE_ROWS).astype(np.int64)))
    meanings.setdefault("decimal", source.origin.layout.decimal)
    return source, sample, infer_schema(sample, **meanings)


def _whole(source: Source) -> Block:
    return pl.concat(part.load() for part in source.parts)
