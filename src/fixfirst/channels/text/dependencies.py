"""Which dependencies to vote within, and their polls."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fixfirst.arrays import Floats, Ints
from fixfirst.channels.text.columns import Checked
from fixfirst.channels.text.polls import Options, Poll, Settled
from fixfirst.channels.text.sources import Ballots, Gathering, find_gathering, weigh_sources
from fixfirst.channels.text.table import Table
from fixfirst.evidence.dependencies import Dependency

LEAST_STRENGTH = 0.5
FEW_LEVELS, FIRM_STRENGTH = 0.3, 0.9  # where any two rows agree this often, the strength that is asked for
MOST_KEYS = 3
MARGIN = 0.08  # a key is used if it is within this of the column's best
FEWEST_EXEMPT, MOST_LEVELS = 8, 200  # rows of a level, and levels of a column, that can mark an exception
MOST_WORDS = 12
AUTHORITY = 0.9  # the accuracy of a source whose silence may mean something


def learn_polls(
    table: Table, names: Sequence[str], checked: Mapping[str, Checked], settled: Callable[[str], Settled]
) -> dict[str, list[Poll]]:
    """The polls of the named columns, best first."""
    if not names:
        return {}
    polls: dict[str, list[Poll]] = {}
    gathering = table.kept(find_gathering)
    if gathering and (reported := tuple(c for c in gathering.columns if c in names and not _sound(checked[c]))):
        polls = _sourced_polls(table, gathering._replace(columns=reported), checked, settled)
    disputed = set(polls)
    for name in (name for name in names if name not in disputed):
        keys = [key for key in table.kept(_keys).get(name, []) if key not in disputed]
        polls[name] = [_poll(table, key, name, checked, settled) for key in keys]
    return {name: polls[name] for name in names if polls[name]}


def _keys(table: Table) -> dict[str, list[str]]:
    def flaw(dependency: Dependency) -> float:
        luck = 4 / (dependency.coverage * table.block.height)
        return 1 - dependency.strength + 0.15 * (1 - dependency.coverage) + luck

    def firm(dependency: Dependency) -> bool:
        """With a target, a column of a few levels is better predicted from its whole row than from a loose key."""
        few = table.schema.target is not None and dependency.chance > FEW_LEVELS
        return dependency.strength >= (FIRM_STRENGTH if few else LEAST_STRENGTH)

    best: dict[str, list[Dependency]] = {}
    for dependency in sorted(filter(firm, table.dependencies), key=flaw):
        found = best.setdefault(dependency.column, [])
        if len(found) < MOST_KEYS and (not found or flaw(dependency) <= flaw(found[0]) + MARGIN):
            found.append(dependency)
    return {name: [dependency.key for dependency in found] for name, found in best.items()}


def _pairs(table: Table, key: str, name: str) -> tuple[Ints, Ints, Ints]:
    """The distinct pairs of codes in two columns, and their counts."""
    size = len(table.vocabulary(name).values)
    pairs, counts = np.unique(table.filled(key).astype(np.int64) * size + table.filled(name), return_counts=True)
    return pairs // size, pairs % size, counts


def _options(keys: Settled, cells: Settled, key_codes: Ints, codes: Ints, counts: Ints) -> tuple[Options, Ints]:
    """The options, and the option that each pair of codes is a vote for; -1 if none."""
    groups, values, size = keys.recoded[key_codes], cells.recoded[codes], len(cells.values)
    voting, places = (groups > 0) & (values > 0), np.full(len(groups), -1)
    options, places[voting] = np.unique(groups[voting] * size + values[voting], return_inverse=True)
    gaps = np.bincount(groups, counts * (values == 0), len(keys.values)).astype(np.float64)
    votes = np.bincount(places[voting], counts[voting], len(options)).astype(np.float64)
    return Options(options // size, options % size, votes, gaps), places


def _told(keys: Settled, key: Checked, column: Checked) -> dict[int, list[str]]:
    told: dict[int, list[str]] = {}
    for seen, true_key, truth in zip(key.seen, key.truth, column.truth, strict=True):
        if truth and (group := keys.code(seen if true_key is None else true_key)):
            told.setdefault(group, []).append(truth)
    return told


def _poll(table: Table, key: str, name: str, checked: Mapping[str, Checked], settled: Callable[[str], Settled]) -> Poll:
    keys, cells = settled(key), settled(name)
    options, _ = _options(keys, cells, *table.kept(_pairs, key, name))
    exempt = table.kept(_exemption, key, name)
    if exempt:  # unless the answers show that it is the rows that are wrong
        rows = zip(checked[exempt[0]].seen, checked[name].seen, checked[name].truth, strict=True)
        wrong = [truth not in (None, seen) for level, seen, truth in rows if level in exempt[1]]
        exempt = None if 2 * sum(wrong) > len(wrong) else exempt
    return Poll(key, name, keys, cells, options, _told(keys, checked[key], checked[name]), exempt=exempt)


def _exemption(table: Table, key: str, name: str) -> tuple[str, frozenset[str]] | None:
    """Levels of a third column in which nearly every row dissents. Slips do not gather so; exceptions do."""
    groups, values, counts = table.kept(_pairs, key, name)
    order = np.argsort(counts * (values > 0), kind="stable")
    leaders = np.zeros(groups.max() + 1, np.int64)
    leaders[groups[order]] = values[order]
    keys, cells = table.filled(key), table.filled(name)
    dissenting = np.flatnonzero((keys > 0) & (cells > 0) & (cells != leaders[keys]))
    found = []
    for other in (c.name for c in table.columns if c.name not in (key, name, table.schema.target)):
        vocabulary = table.vocabulary(other)
        if len(dissenting) >= FEWEST_EXEMPT and len(vocabulary.values) <= MOST_LEVELS:
            rows = np.bincount(table.filled(other)[dissenting], minlength=len(vocabulary.values))
            levels = np.flatnonzero((rows >= FEWEST_EXEMPT) & (rows >= 0.9 * vocabulary.counts))
            if len(levels := levels[levels > 0]):
                found.append(
                    (int(rows[levels].sum()), -len(vocabulary.values), other, [vocabulary.values[at] for at in levels])
                )
    return (max(found)[2], frozenset(max(found)[3])) if found else None


def _sound(checked: Checked) -> bool:
    """Sources that differ cannot all be right about one thing. If the reviewer passes them all, they are no sources."""
    return len(checked.pairs) >= 5 and not checked.fixes


def _sourced_polls(
    table: Table, gathering: Gathering, checked: Mapping[str, Checked], settled: Callable[[str], Settled]
) -> dict[str, list[Poll]]:
    key, source, names = gathering
    keys, sources = settled(key), table.filled(source)
    polls, ballots, gaps = [], [], []
    for name in names:
        cells, told = _undressed(settled(name), checked[name]), _told(keys, checked[key], checked[name])
        options, places = _options(keys, cells, table.filled(key), table.filled(name), np.ones(len(sources), np.int64))
        voters = np.zeros((len(options.groups), sources.max() + 1), np.float32)
        voters[places[places >= 0], sources[places >= 0]] = 1
        truths = np.full(len(keys.values), -1)
        truths[list(told)] = [cells.code(values[-1]) for values in told.values()]
        truth = truths[options.groups]
        ballots.append(Ballots(options.groups, voters, truth >= 0, truth == options.values))
        polls.append(Poll(key, name, keys, cells, options, told, source))
        gaps.append(places < 0)
    scores, accuracy = weigh_sources(ballots)
    polls = [replace(p, source_scores=s + _misfits(p, checked[p.column])) for p, s in zip(polls, scores, strict=True)]
    groups = keys.recoded[table.filled(key)]
    silent = []
    for gap in gaps:
        speaks = np.bincount(sources, gap) < 0.3 * np.bincount(sources)
        best = np.zeros(len(keys.values))
        np.maximum.at(best, groups[~gap], accuracy[sources[~gap]])
        leads = accuracy[sources] > np.maximum(best[groups] - 0.02, AUTHORITY)
        silent.append(np.unique(groups[gap & (groups > 0) & speaks[sources] & leads]).tolist())
    return {p.column: [replace(p, silent=silences(p, at, polls))] for p, at in zip(polls, silent, strict=True)}


def _undressed(cells: Settled, checked: Checked) -> Settled:
    """A text that is written as no truth is, such as "9:15 (delayed)", votes for the column's value within it."""
    changes, tally = dict(cells.changes), cells.vocabulary.tally
    for text in tally:
        if (settled := changes.get(text, text)) and not checked.admits(settled):
            spans = [word.span() for word in re.finditer(r"\S+", settled)][:MOST_WORDS]
            parts = [settled[start:end] for at, (start, _) in enumerate(spans) for _, end in spans[at:]]
            changes[text] = next((part for part in parts if part in tally and checked.admits(part)), settled)
    return Settled(cells.vocabulary, changes)


def _misfits(poll: Poll, checked: Checked) -> Floats:
    """A penalty for options that are not written as any truth is. However good its source, such a text is not it."""
    values = [poll.cells.values[code] for code in poll.options.values.tolist()]
    return np.array([0.0 if checked.admits(text) else -10.0 for text in values])


def silences(poll: Poll, groups: list[int], polls: Sequence[Poll]) -> dict[int, tuple[str, str] | None]:
    """The groups in which a reliable source gives no value, each with the column and value this stands for, if any.

    A source may leave out what is the same as another of its cells, such as a delivery address that is the billing
    address. The other column is the one that the answers in such groups bear out most.
    """

    def leader(other: Poll, group: int) -> str:
        return next((value for value, _ in other.standing(group).chances), "")

    others = [other for other in polls if other is not poll]
    hits = [sum(leader(other, group) in poll.told.get(group, ()) for group in groups) for other in others]
    if 2 * max(hits, default=0) <= sum(group in poll.told for group in groups):
        return dict.fromkeys(groups)
    other = others[hits.index(max(hits))]
    return {group: (other.column, value) if (value := leader(other, group)) else None for group in groups}
