"""The work folder: the journal, and a copy of the table. It holds data only, never code or the name of any."""

import json
import shlex
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from fixfirst.engines.cluster import mapper_for
from fixfirst.errors import FixfirstError, WorkError
from fixfirst.journal import Journal
from fixfirst.journal.store import FILE
from fixfirst.loop.job import Job
from fixfirst.loop.settings import Settings
from fixfirst.loop.testing import digest
from fixfirst.tables import store
from fixfirst.tables.addresses import Address, is_database
from fixfirst.tables.cells import text_cells
from fixfirst.tables.dates import SERIAL
from fixfirst.tables.durations import SECONDS
from fixfirst.tables.locations import PathLike, located, overlaps
from fixfirst.tables.roles import with_spellings
from fixfirst.tables.schema import Block, Column
from fixfirst.tables.source import Source

INPUT = "input"
CALLS = "calls.sqlite"  # the record of a language model's paid calls
TEST = Path(INPUT, "test.parquet")
EMBEDDINGS = "embeddings.sqlite"  # a cache


def begin(job: Job, folder: Path | None, engine: Any) -> tuple[Job, Journal]:
    """A journal for the job. A folder that holds this very job is resumed, so that a script can be run twice."""
    if folder is None:
        journal = Journal(None)
        journal.begin({}, lambda: None)
        return job, journal
    if is_database(folder):
        raise WorkError("Work is kept in a folder, not in a database. Give the name of a folder.")
    stored = {
        "table": job.source.fingerprint,
        "rules": None if job.rules is None else job.rules.to_toml(),
        "settings": job.settings.to_json(),
    }
    if (folder / INPUT).exists() and not (folder / FILE).exists():
        raise WorkError(
            f"{folder / INPUT} exists, and fixfirst would keep its copy of the table there. Name a new folder."
        )

    def keep_table() -> None:
        (folder / INPUT).mkdir(exist_ok=True)
        job.source.save(folder / INPUT)
        if job.test is not None:
            job.test.write_parquet(folder / TEST)

    try:
        folder.mkdir(parents=True, exist_ok=True)
        journal = Journal(folder)
        journal.begin(stored, keep_table)
    except OSError as error:
        raise WorkError(f"Cannot keep work in {folder}: {error.strerror or error}. Name another folder.") from error
    old, new = journal.settings(), json.loads(json.dumps(stored))
    job.cache = folder / EMBEDDINGS
    if old == new:
        return job, journal
    begun = resume(folder, engine)[0]
    if difference := _difference(begun, job, old["rules"] == new["rules"], folder):
        aim = "no target" if begun.schema.target is None else f"the target {begun.schema.target!r}"
        raise WorkError(
            f"{folder} already holds work with {difference}: it was begun on {begun.source.name}, with {aim}. Go on "
            f"with it by `fixfirst review {shlex.quote(str(folder))}` or Loop.open({str(folder)!r}), or name a new "
            "folder (--dir)."
        )
    return begun.given(job.code), journal


def read(folder: Path) -> tuple[Journal, Settings, str | None, str]:
    """The journal, the settings, the text of the rules and the table's fingerprint."""
    journal = Journal.open(folder)
    try:
        stored = journal.settings()
        return journal, Settings.from_json(stored["settings"]), stored["rules"], stored["table"]
    except FixfirstError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise WorkError(f"The settings in {folder / FILE} are damaged. Restore the folder from a copy.") from error


def resume(folder: Path, engine: Any) -> tuple[Job, Journal]:
    journal, settings, text, fingerprint = read(folder)
    rules = None
    if text is not None:
        from fixfirst.rules import Rules

        rules = Rules.parse(text)
    source = Source.restore(folder / INPUT).on(mapper_for(engine))
    if source.fingerprint != fingerprint:
        raise WorkError(
            f"The table in {folder / INPUT} is not the one that was reviewed, so the answers would land on other "
            "rows. Restore the folder from a copy, or carry the answers to a new folder with `start --from`."
        )
    job = Job(source, settings, rules, test=_test(folder, settings), cache=folder / EMBEDDINGS)
    if source.origin.version == 1:  # whose settings have no spellings
        columns = with_spellings({column.name: column for column in job.schema.columns}, job.sample)
        job.settings = replace(settings, schema=replace(job.schema, columns=tuple(columns.values())))
    return job, journal


def _test(folder: Path, settings: Settings) -> Block | None:
    if settings.test is None:
        return None
    with suppress(OSError, pl.exceptions.PolarsError):
        if digest(test := pl.read_parquet(folder / TEST, glob=False)) == settings.test:
            return test
    raise WorkError(f"The test table {folder / TEST} is missing or has changed. Restore the folder from a copy.")


def protect(folder: Path | None, path: PathLike) -> None:
    """Refuse a path in the saved work of this folder, or of any other."""
    output = Address.of(path).place if is_database(path) else located(path)
    others = [parent for parent in Path(output).parents if (parent / FILE).is_file()]
    for work in filter(None, (folder, *others)):
        if any(overlaps(output, located(work / own)) for own in (FILE, INPUT, CALLS, EMBEDDINGS)):
            raise WorkError(f"{path} is part of the saved work in {work}. Choose another name.")


def _difference(old: Job, new: Job, same_rules: bool, folder: Path) -> str | None:
    early, reread = old.source.origin.version == 1, old.source.fingerprint != new.source.fingerprint
    if reread and not (early and _read_otherwise(old.source, new.source, folder)):
        return "another table"
    if not same_rules:
        return "other rules"
    alike = all(_alike(*pair, early, reread) for pair in zip(old.schema.columns, new.schema.columns, strict=False))
    if not alike or (old.schema.target, old.schema.task) != (new.schema.target, new.schema.task):
        return "other settings (target, task or roles)"
    before, now = old.settings.to_json(), new.settings.to_json()
    if old.schema.names != new.schema.names and len(old.settings.check) == len(old.schema.names):
        before["check"] = tuple(new.schema.names)
    differing = [k for k in now | before if k not in ("schema", "channels") and before.get(k) != now.get(k)]
    words = {"loss": "model", "estimator": "model", "trees": "model", "ungrouped": "groups"}
    return f"other settings ({words.get(differing[0], differing[0])})" if differing else None


def _alike(old: Column, new: Column, early: bool, reread: bool) -> bool:
    """A folder of version 1 keeps its roles where inference has since learned more, or is given other rows."""
    if not early or "ignored" in (old.role, new.role):
        return old == new or (early and old.role == new.role)
    learned = new.role == "vector" or new.unit == SECONDS or new.date_format == SERIAL or new.name.startswith("__")
    return reread or learned or old.role == new.role


def _read_otherwise(old: Source, new: Source, folder: Path) -> bool:
    """Is it the same table? Version 1 kept spaces after commas, took totals for rows, and rounded some numbers."""
    file, begun = Path(new.origin.location or ""), (folder / INPUT / store.FACTS).stat().st_mtime
    if old.name != new.name or old.files or new.files or old.pandas is not None or not file.is_file():
        return False
    if file.stat().st_mtime > begun:
        return False
    if old.names != new.names[: len(old.names)] and not new.origin.layout.subheaders:
        return False
    before, now = (
        [text_cells(column).str.strip_chars().fill_null("").str.join("\x1f").item() for column in source.frame()]
        for source in (old, new)
    )
    return sum(cells in earlier for earlier, cells in zip(before, now, strict=False)) > len(before) / 2
