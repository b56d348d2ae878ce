"""Learning the faults in a table's text from the answers."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from fixfirst.answers import Answers
from fixfirst.channels.text.cases import find_cases
from fixfirst.channels.text.columns import Checked, as_number, checked_columns, is_gap
from fixfirst.channels.text.dependencies import learn_polls
from fixfirst.channels.text.misplacements import Move, Split, learn_misplacements
from fixfirst.channels.text.misspellings import Spelling, learn_misspellings
from fixfirst.channels.text.offers import Offers, ValueFaults
from fixfirst.channels.text.polls import Settled
from fixfirst.channels.text.rewrites import Formats, learn_rewrites
from fixfirst.channels.text.synonyms import Synonyms, learn_synonyms, variants_in
from fixfirst.channels.text.table import Table
from fixfirst.channels.text.trust import Outcome, Trust
from fixfirst.channels.text.weigher import Reader, Weigher
from fixfirst.engines.base import Engine
from fixfirst.inference.text.repairs import TextRepairs
from fixfirst.patterns import Decisions
from fixfirst.tables.schema import Block, Schema


class TextEvidence:
    """A table to learn from. What it shows by itself is worked out when an answer first calls for it, and kept."""

    def __init__(self, schema: Schema, sample: Block, engine: Engine, check: tuple[str, ...]) -> None:
        self.table = Table(schema, sample, engine)
        self.check = check

    def learn(self, answers: Answers, decisions: Decisions) -> TextRepairs:
        """With a target, only faults that an answer shows are looked for. Without one, the rest guide the review."""
        table, unprompted = self.table, self.table.schema.target is None
        if not unprompted and not any(answers.changed(column.name).any() for column in table.columns):
            return TextRepairs(table.schema, {}, ())
        checked = checked_columns(answers, table.columns)
        readers = {name: Reader(kinds) for name, kinds in self._kinds(checked, unprompted).items()}
        weighers = {name: Weigher(readers[name], checked[name], Trust.of([]), decisions) for name in checked}

        # Texts are settled on their own first, so that the variants of a value can vote together.
        trust = Trust.of(_outcomes({name: w for name, w in weighers.items() if w.reader.kinds}, []))
        weighers = {name: replace(weigher, trust=trust) for name, weigher in weighers.items()}
        numbers = {column.name for column in table.columns if column.role == "number"}
        if unprompted:
            disputed = [name for name in weighers if name not in numbers or not _rescaled(checked[name])]
        else:  # numbers are then mended by value, from the whole row
            disputed = [name for name, weigher in weighers.items() if name not in numbers and _unexplained(weigher)]
        polls = learn_polls(table, disputed, checked, cache(lambda name: self._settled(name, weighers[name])))

        features = {name: column for name, column in checked.items() if name != table.schema.target}
        moves = learn_misplacements(table.vocabulary, features, numbers)
        needed = {
            *(name for found in polls.values() for p in found for name in p.columns),
            *(n for m in moves for n in m.columns),
        }
        weighers = {
            name: replace(weigher, polls=polls.get(name, ()))
            for name, weigher in weighers.items()
            if weigher.reader.kinds or name in needed
        }
        if needed:
            trust = Trust.of(_outcomes(weighers, moves))
            weighers = {name: replace(weigher, trust=trust) for name, weigher in weighers.items()}
        return TextRepairs(table.schema, weighers, moves, table)

    def _kinds(self, checked: Mapping[str, Checked], unprompted: bool) -> dict[str, list[ValueFaults]]:
        table, kinds = self.table, {name: list[ValueFaults]() for name in checked}
        written = [column for column in table.columns if not column.numeric]
        if not unprompted and not any(checked[column.name].fixes for column in written):
            return kinds
        vocabularies = {column.name: table.vocabulary(column.name) for column in written}
        variants = {name: table.kept(_variants, name) for name in vocabularies}
        shown = unprompted or any(seen in variants[name] for name in variants for seen, _ in checked[name].fixes)
        learned: list[Mapping[str, ValueFaults]] = [
            learn_synonyms(written, vocabularies, checked, table.schema.target),
            {name: Synonyms(offers) for name, offers in variants.items() if offers and shown},
            learn_rewrites({name: table.kept(_formats, name) for name in vocabularies}, checked),
            learn_misspellings({n: table.kept(_spelling, n) for n in vocabularies}, checked, unprompted=unprompted),
        ]
        for by_column in learned:
            for name, kind in by_column.items():
                kinds[name].append(kind)
        return kinds

    def _settled(self, name: str, weigher: Weigher) -> Settled:
        vocabulary = self.table.vocabulary(name)
        weigher.reader.prepare(vocabulary.values)
        return Settled(vocabulary, {text: new for text in vocabulary.values if (new := weigher.settle(text)) != text})


def _variants(table: Table, name: str) -> Offers:
    return variants_in(table.schema[name], table.vocabulary(name))


def _formats(table: Table, name: str) -> Formats:
    return Formats(table.schema[name], table.vocabulary(name), modelled=table.schema.target is not None)


def _spelling(table: Table, name: str) -> Spelling:
    return Spelling(table.schema[name], table.vocabulary(name), numbers_too=table.schema.target is None)


def _unexplained(weigher: Weigher) -> bool:
    return any(truth and (is_gap(seen) or weigher.settle(seen) != truth) for seen, truth in weigher.checked.fixes)


def _rescaled(checked: Checked) -> bool:
    """Are most corrections one change of unit, sign or offset? That exact map is better than any vote."""
    pairs = [(seen, truth) for seen, truth in (map(as_number, fix) for fix in checked.fixes) if seen and truth]
    maps = Counter(found for a, b in pairs if a != b for found in (f"times {b / a:.3g}", f"plus {b - a:.6g}"))
    return max(maps.values(), default=0) > max(2, len(pairs) / 2)


def _outcomes(weighers: Mapping[str, Weigher], moves: Sequence[Move | Split]) -> Iterator[Outcome]:
    cells = {}
    for name, weigher in weighers.items():
        places = {"": 0}
        codes = [places.setdefault(text, len(places)) for text in weigher.checked.seen]
        cells[name] = list(places), np.array(codes, np.int64)
    for name, cases, rows, which in find_cases(cells, weighers, moves):
        truths = weighers[name].checked.truth
        answered = Counter((case, truths[row]) for row, case in zip(rows.tolist(), which.tolist(), strict=True))
        for (case, truth), count in answered.items():
            if truth is not None:
                yield from weighers[name].outcomes(cases[case], truth, count)
