"""Rules that a dirty table nearly follows, written out with their support for a person to edit.

A suggestion that rejects a right value teaches people to ignore the rest, so each kind errs on the wide side: rare is
not wrong. Only what is surely a slip of the keyboard is given a repair; everything else flags.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import OSA

from fixfirst.arrays import Mask, lottery
from fixfirst.evidence.dependencies import find_dependencies
from fixfirst.evidence.spelling import MAX_EDITS, Correction, variants
from fixfirst.rules.cleaner import bind
from fixfirst.rules.constraints import Constraint
from fixfirst.rules.dependencies import comparable
from fixfirst.rules.entries import new_name, read_entries
from fixfirst.rules.formats import code_format
from fixfirst.rules.ranges import plausible_range
from fixfirst.rules.readings import junk
from fixfirst.rules.readings import words as words_of
from fixfirst.rules.sql import identifier, literal
from fixfirst.rules.view import Formula, View
from fixfirst.rules.vocabularies import word_counts
from fixfirst.rules.writing import document, entry_text
from fixfirst.tables.schema import ROW, Block, Column, Schema

FEWEST_VALUES = 20  # fewer support no rule
SAMPLE_ROWS = 50_000  # for formats and dependencies; ranges and vocabularies see every row, and so every rare value
EXAMPLES, EXAMPLE_WIDTH = 3, 40
MEANT = 0.01  # a word that fills this share of a number column is no accident

MAX_WORDS = 200  # a longer list is not read by anyone, and is seldom complete
MAX_SPELLINGS = 5_000
OPEN_ENDED = 0.02  # the share of rows with a value seen once, which is the chance that the next row has a new one
# Letters per edit. One near miss of a long word is a slip; a short word must be missed in several ways.
SHORT_WORD, LONG_WORD = 5, 7
SEVERAL = 3  # different misspellings, before any is repaired

LEAST_STRENGTH = 0.5  # one wrong cell in five leaves about 0.6
SURE_STRENGTH = 0.8
LEAST_COVERAGE = 0.5
MISTYPED = 0.8  # the share of dissenters that must be misspellings for the majority to be let repair them
SUBGROUP = 0.2  # dissenters who agree, and are this share of their group, are another kind of row and not an error

PREFACE = """\
# Suggested from {rows:,} rows. Read each entry: delete those that hold only by chance, and tighten those that you
# know better. A rule without `repair` only flags.
"""


@dataclass(frozen=True)
class _Draft:
    heading: str
    fields: dict[str, Any]
    notes: tuple[str, ...] = ()


def suggest(table: Block, schema: Schema) -> str:
    sample = table[np.sort(np.argsort(lottery(0, "suggest", np.arange(table.height)))[:SAMPLE_ROWS])]
    columns = [column for column in schema.columns if column.role not in ("ignored", "vector")]
    drafts = [draft for column in columns if (draft := _for_column(table, sample, column))]
    texts, taken = [], set[str]()
    for draft in [*drafts, *_dependencies(sample, columns)]:
        fields = draft.fields | {"name": new_name(draft.fields["name"], taken)}
        entries = read_entries(entry_text(draft.heading, fields), "A suggested rule")
        (constraint,) = bind(entries, schema, table)
        texts.append(entry_text(draft.heading, fields, [*_support(constraint, table, schema), *draft.notes]))
    return PREFACE.format(rows=table.height) + document(texts)


def _support(constraint: Constraint, table: Block, schema: Schema) -> Iterator[str]:
    verdicts = constraint.verdicts(View(table, constraint.reads))
    passed, judged = int(verdicts.sum()), verdicts.count()
    yield f"Holds in {passed:,} of {judged:,} rows ({1000 * passed // max(judged, 1) / 10:g}%)."
    names = [*sorted(constraint.reads - set(constraint.columns)), *constraint.columns]
    for title, mask in (("Passes", verdicts), ("Fails", ~verdicts)):
        rows = table.select(ROW, *names).filter(mask).head(1000).unique(names, keep="first", maintain_order=True)
        examples = [
            " with ".join(map(_shown, texts)) + f" (row {row})"
            for row, *texts in rows.head(EXAMPLES).select(ROW, *(schema[n].text() for n in names)).iter_rows()
        ]
        if examples:
            yield f"{title}: {', '.join(examples)}"


def _shown(text: str | None) -> str:
    return "nothing" if text is None else literal(text[:EXAMPLE_WIDTH] + "..." * (len(text) > EXAMPLE_WIDTH))


def _for_column(table: Block, sample: Block, column: Column) -> _Draft | None:
    name = identifier(column.name)
    words = View(sample)[Formula.of(column.name, words_of(column))].drop_nulls()
    if len(words) < FEWEST_VALUES:
        return None
    if column.role == "number":
        return _range(table, column)
    if column.role == "date":
        check = f"timestamp({name}) IS NOT NULL"
        return _Draft("rule", {"name": f"{column.name} is a date", "when": f"{name} IS NOT NULL", "check": check})
    if column.role == "category" and not column.numeric and (draft := _vocabulary(column, word_counts(table, column))):
        return draft
    if not column.numeric and (pattern := code_format(words)):
        check = f"regexp_like({name}, {literal(pattern)})"
        return _Draft("rule", {"name": f"{column.name} has its usual format", "check": check})
    return None


def _range(table: Block, column: Column) -> _Draft | None:
    values = table.select(column.values()).to_series().drop_nulls().to_numpy()
    if len(values) < FEWEST_VALUES or not (bounds := plausible_range(values)):
        return None
    name = identifier(column.name)
    words = word_counts(
        table.select(ROW, column.name).filter(View(table, [column.name])[junk(column, "number")]), column
    )
    meant = [literal(word) for word, count in words.items() if count >= max(FEWEST_VALUES, MEANT * table.height)]
    fields = {
        "name": f"{column.name} is in range",
        "when": f"{name} NOT IN ({', '.join(meant)})" if meant else None,
        "check": f"{name} BETWEEN {literal(bounds[0])} AND {literal(bounds[1])}",
    }
    return _Draft("rule", fields, ("If the words in `when` mean no value, list them in a [[map]].",) if meant else ())


def _vocabulary(column: Column, counts: dict[str, int]) -> _Draft | None:
    if len(counts) > MAX_SPELLINGS:
        return None
    suspects = variants(counts)
    slips = _slips(suspects, counts)
    values = sorted(counts.keys() - slips.keys())
    if len(values) > MAX_WORDS or sum(counts[word] == 1 for word in values) > OPEN_ENDED * sum(counts.values()):
        return None
    alike = [f"{literal(word)} (like {literal(suspects[word].word)})" for word in values if word in suspects]
    notes = [f"Rare, and kept; delete any that is a slip: {', '.join(alike)}"] if alike else []
    repair = _are_slips(slips)
    if slips and not repair:
        moves = (f"{literal(word)} becomes {literal(meant.word)}" for word, meant in sorted(slips.items()))
        notes.append(f"List any that is right. With `repair = true`, {', '.join(moves)}.")
    fields = {"name": f"{column.name} is a known value", "column": column.name, "values": values, "repair": repair}
    return _Draft("vocabulary", fields, tuple(notes))


def _slips(suspects: dict[str, Correction], counts: dict[str, int]) -> dict[str, Correction]:
    """Where people mistype, most rare values are near misses. Elsewhere a near miss is chance, as Iraq is of Iran."""
    unexplained = sum(count <= 2 for word, count in counts.items() if word not in suspects)
    misses = Counter(meant.word for meant in suspects.values())

    def is_slip(word: str, meant: Correction) -> bool:
        if meant.kind == "style":
            return len(word) >= SHORT_WORD or misses[meant.word] > 1  # mW is not MW
        if meant.kind == "spelling" and counts[word] > 2 and misses[meant.word] == 1:
            return False  # accidents vary; the same miss again and again is a value, as Gambia is beside Zambia
        letters = len(meant.word) / max(meant.edits, 1)
        company = misses[meant.word] > 1 or (len(suspects) >= 3 and letters >= SHORT_WORD)
        return len(suspects) >= unexplained and (company or letters >= LONG_WORD)

    return {word: meant for word, meant in suspects.items() if is_slip(word, meant)}


def _are_slips(slips: dict[str, Correction]) -> bool:
    """Is it beyond doubt that the column is mistyped? Any one near miss may be a name, and so may several of one word.

    Names differ by a letter changed or added (Maria, Mario, Marian). Swapped letters and a wrong case count for more.
    """
    if all(meant.kind == "style" for meant in slips.values()):
        return bool(slips)
    misses = Counter(meant.word for meant in slips.values())
    fumbled = {
        meant.word for word, meant in slips.items() if meant.kind == "style" or sorted(word) == sorted(meant.word)
    }
    return any(count >= (SEVERAL if word in fumbled else 2 * SEVERAL) for word, count in misses.items())


def _dependencies(sample: Block, columns: list[Column]) -> Iterator[_Draft]:
    """For each column the one key that settles it best: weaker keys would only add their right exceptions."""
    view = View(sample, [column.name for column in columns])
    values = pl.DataFrame({column.name: view[comparable(column)] for column in columns})
    levels = {column.name: (column.drop_nulls().n_unique(), at) for at, column in enumerate(values)}
    candidates = find_dependencies(values, values.columns, LEAST_STRENGTH)
    pairs = {(found.key, found.column) for found in candidates}
    settled = set()
    for found in candidates:
        if found.column in settled or found.coverage < LEAST_COVERAGE:
            continue
        dissent = _dissent(values.select(key=found.key, value=pl.col(found.column).cast(pl.String)).drop_nulls())
        votes = dissent["votes"].to_numpy()
        if votes @ dissent["subgroup"].to_numpy() > votes.sum() / 3:
            continue
        # A true exception looks like an error if it is frequent or a mere yes or no, unless its value is foreign.
        doubtful = found.strength < SURE_STRENGTH or levels[found.column][0] == 2
        if doubtful and votes @ dissent["foreign"].to_numpy() < votes.sum() / 3:
            continue
        slips = _misspelled(dissent) & dissent["foreign"].to_numpy()
        mistyped = bool(votes @ slips > MISTYPED * votes.sum())
        varied = dissent["value"].filter(slips).n_unique() >= 2 * SEVERAL
        if (found.column, found.key) in pairs and levels[found.key] > levels[found.column] and not mistyped:
            continue  # of two columns that settle each other, the one with more values has the wrong ones
        settled.add(found.column)
        name = f"{found.column} follows from {found.key}"
        repair = mistyped and varied
        draft = _Draft("dependency", {"name": name, "given": [found.key], "column": found.column, "repair": repair})
        yield draft if repair else replace(draft, notes=("With `repair = true`, each group's majority wins.",))


def _misspelled(dissent: pl.DataFrame) -> Mask:
    usual = dissent["usual"]
    edits = process.cpdist(dissent["value"].to_list(), usual.to_list(), scorer=OSA.distance)
    close = edits <= np.maximum(MAX_EDITS, usual.str.len_chars().to_numpy() / 4)
    return np.asarray(close & usual.str.contains(r"\p{L}{4}").to_numpy())


def _dissent(pairs: pl.DataFrame) -> pl.DataFrame:
    """The values that differ from their group's `usual` one, with their `votes`.

    Each may form a `subgroup`, and may be `foreign`: usual in no group.
    """
    votes = pl.col("votes")
    counted = pairs.group_by("key", "value").len("votes").sort("votes", "value", descending=[True, False])
    grouped = counted.with_columns(
        usual=pl.col("value").first().over("key"),
        subgroup=((votes >= SUBGROUP * votes.sum()) & ((votes > 1) | (votes == votes.max()))).over("key"),
    )
    foreign = ~pl.col("value").is_in(grouped["usual"].implode())
    return grouped.with_columns(foreign=foreign).filter(pl.col("value") != pl.col("usual"))
