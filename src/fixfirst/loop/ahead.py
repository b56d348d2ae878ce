"""The next batch, drawn ahead by a process that has learned anyway, so that the one that hands it out need not learn.

It is a cache of JSON in the journal's file. It holds finished draws, so it cannot change a result: one that is missing,
damaged, out of date or from other versions is passed over, and the batch is drawn as usual.
"""

import json
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path

import polars as pl

from fixfirst.journal import Journal
from fixfirst.journal.events import Drawn
from fixfirst.journal.state import State
from fixfirst.proposals import PROPOSAL, Proposals


@dataclass(frozen=True, eq=False)
class Ahead:
    number: int  # of the round
    size: int | None  # as it would be asked for
    drawn: Drawn
    proposals: Proposals  # for those rows


def keep_ahead(journal: Journal, state: State, batches: list[Ahead]) -> None:
    lines = [[each.number, each.size, vars(each.drawn), each.proposals.rows()] for each in batches]
    journal.keep_latest(state.taught, json.dumps({"libraries": _versions(), "batches": lines}))


def kept_ahead(journal: Journal, state: State) -> list[Ahead]:
    with suppress(KeyError, TypeError, ValueError, pl.exceptions.PolarsError):
        if (text := journal.latest(state.taught)) and (kept := json.loads(text))["libraries"] == _versions():
            return [
                Ahead(number, size, Drawn(**drawn), pl.DataFrame(proposals, PROPOSAL, orient="row"))
                for number, size, drawn, proposals in kept["batches"]
            ]
    return []


@cache
def _versions() -> str:
    """Of every installed library, by the names of their metadata folders, which importlib.metadata is slow to read."""
    names = sorted({found.name for folder in sys.path for found in Path(folder).glob("*.dist-info")})
    return sha256(ascii([sys.version, names]).encode()).hexdigest()
