"""Edits that are not answers yet. They are kept in the work folder, since a browser forgets them with the port."""

import hashlib
import threading
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, NonNegativeInt, ValidationError

from fixfirst.errors import WorkError
from fixfirst.tables.write import atomic


class Choice(BaseModel):
    text: str | None = None
    unsure: bool = False  # the cell is to be left unchecked


Draft = dict[NonNegativeInt, Choice]  # by the column's position


class _Stored(BaseModel):
    format: Literal[1] = 1
    rows: dict[int, Draft] = {}


class Drafts:
    def __init__(self, folder: Path, by: str | None) -> None:
        """Each reviewer has a file. A name may hold any character, so the file goes by its hash."""
        path = folder / ("drafts.json" if by is None else f"drafts-{hashlib.sha256(by.encode()).hexdigest()[:12]}.json")
        self.edition = 0
        self._path, self._lock = path, threading.Lock()
        try:
            self._stored = _Stored.model_validate_json(path.read_bytes()) if path.exists() else _Stored()
        except (OSError, ValidationError) as error:
            raise WorkError(
                f"{path} cannot be read: it is damaged, or from a later version of fixfirst. It holds only edits that "
                "were not saved as answers. Remove it to go on without them."
            ) from error

    def to_json(self) -> dict[str, object]:
        return dict(self._stored.model_dump(mode="json")["rows"])

    def put(self, row: int, draft: Draft | None) -> None:
        with self._lock:
            rows = {number: kept for number, kept in (self._stored.rows | {row: draft or {}}).items() if kept}
            if rows != self._stored.rows:
                with atomic(self._path) as partial:
                    partial.write_text(_Stored(rows=rows).model_dump_json(), encoding="utf-8")
                self._stored, self.edition = _Stored(rows=rows), self.edition + 1
