"""Channels that hold their candidates in a table, by text."""

import copy
from collections.abc import Sequence
from typing import Self

from fixfirst.channels.text.base import Candidate, CellChannel
from fixfirst.priors.vocabulary import SHARED, Vocabulary


class Lookup(CellChannel):
    def __init__(self, column: str, vocabulary: Vocabulary) -> None:
        self.column, self._tally = column, vocabulary.tally
        self.known: dict[str, list[Candidate]] = {}

    def for_texts(self, texts: Sequence[str]) -> dict[str, list[Candidate]]:
        return {text: self.known[text] for text in texts if text in self.known}

    def shareable(self) -> Self:
        """A text that enough rows hold is kept with its candidate, since those rows then hold that too."""
        channel = copy.copy(self)
        channel._tally = {}
        channel.known = {
            text: [candidate._replace(fault=candidate.fault.of(channel)) for candidate in candidates]
            for text, candidates in self.known.items()
            if self._tally.get(text, 0) >= SHARED
        }
        return channel
