"""Checks on the files that a command is asked to write, made before the long work begins."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fixfirst.errors import WorkError
from fixfirst.tables.addresses import Address, is_database

if TYPE_CHECKING:
    from fixfirst.loop import Applied, Loop
    from fixfirst.tables.source import Source

Output = str | Path | None  # None: not asked for


def check_outputs(
    owner: Loop | Applied | Source, tables: Sequence[Output] = (), others: Sequence[Output] = (), batch: bool = False
) -> None:
    """Each has a folder to go in and a name of its own, and none is the table that was read or the saved work."""
    from fixfirst.tables.write import file_format

    taken: set[Path | str] = set()
    for output in filter(None, (*tables, *others)):
        if is_database(output) and (batch or output not in tables):
            raise WorkError("Only a table of results can be written to a database. Give the name of a file.")
        owner.protect(output, batch=batch)
        path = Path(output)
        if is_database(output):
            if (address := Address.of(output)).place + str(address.table) in taken:
                raise WorkError(f"The table {address.table!r} is named for two results. Give each its own.")
            taken.add(address.place + str(address.table))
            continue
        if output in tables and path.suffix:
            file_format(output)
        if "://" not in str(output) and not path.parent.is_dir():
            raise WorkError(f"Cannot write {path}: there is no folder {path.parent}. Make it, or name another file.")
        if path.resolve() in taken:
            raise WorkError(f"{path} is named for two results. Give each its own file.")
        taken.add(path.resolve())


def check_new_rule_file(path: Path | None, force: bool) -> None:
    """Rule files are edited by hand, so unlike other results they cannot be made again."""
    if path is not None and path.exists() and not force:
        raise WorkError(f"{path} exists, and may hold your own edits. Name another file, or replace it with --force.")
