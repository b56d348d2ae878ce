"""Recognising files that must not be written to, wherever they have moved: the input, and a reviewer's batch."""

import os
import re
from hashlib import file_digest
from pathlib import Path
from typing import NamedTuple

from fixfirst.errors import FixfirstError
from fixfirst.tables.locations import PathLike, is_url, overlaps
from fixfirst.tables.read import WORKBOOKS, read_table
from fixfirst.tables.schema import ANSWER, ROW


class Identity(NamedTuple):
    size: int
    digest: str


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def relative_place(location: str | None, folder: Path) -> str | None:
    """The way from the folder to the input, which stays the same when a folder around both is renamed or copied."""
    try:
        return None if location is None or is_url(location) else Path(os.path.relpath(location, folder)).as_posix()
    except ValueError:  # another drive
        return None


def input_at(output: str, places: list[str], identity: Identity | None) -> str | None:
    """The input, if the output would overwrite or join it. It is looked for at its known places, the first its own."""
    if found := next((place for place in places if overlaps(output, place)), None):
        return found
    if not places or is_url(output) or is_url(places[0]):
        return None
    path, name = Path(output), Path(places[0]).name
    present = [Path(place) for place in places if Path(place).exists()]
    if not present and (moved := next((p for p in (path, *path.parents) if p.name == name and p.exists()), None)):
        return str(moved)
    # An export with no changes has the input's bytes too, so these alone do not tell while the input is in its place.
    if not path.is_file() or (present and path.name != name):
        return None
    if identity is None and present and present[0].is_file():
        identity = Identity(present[0].stat().st_size, digest_of(present[0]))
    return output if identity and path.stat().st_size == identity.size and digest_of(path) == identity.digest else None


def is_batch(path: PathLike) -> bool:
    """Is there a file with the columns of a batch, under whatever name and in whatever encoding?"""
    if not (file := Path(path).expanduser()).is_file():
        return False
    try:
        if file.suffix.lower() in WORKBOOKS:
            names = read_table(file, header=True).columns
        else:
            with file.open("rb") as stream:
                lines = stream.read(1 << 20).replace(b"\0", b"").splitlines()[:5]
            names = re.findall(r"\w+", b" ".join(lines).decode("ascii", "ignore"))
    except FixfirstError, OSError:
        return False
    return ROW in names and (ANSWER in names or "_key" in names)
