"""The work folder: the journal, and a copy of the table. It holds data only, never code or the name of any."""

import json
from pathlib import Path
from typing import Any

from fixfirst.engines.cluster import mapper_for
from fixfirst.errors import FixfirstError, WorkError
from fixfirst.journal import Journal
from fixfirst.journal.store import FILE
from fixfirst.loop.job import Job
from fixfirst.loop.settings import Settings
from fixfirst.tables.locations import PathLike, located, overlaps
from fixfirst.tables.source import Source

INPUT = "input"


def begin(job: Job, folder: Path | None) -> Journal:
    """A journal for the job. A folder that holds this very job is resumed, so that a script can be run twice."""
    if folder is None:
        journal = Journal(None)
        journal.begin({}, lambda: None)
        return journal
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

    try:
        folder.mkdir(parents=True, exist_ok=True)
        journal = Journal(folder)
        journal.begin(stored, keep_table)
    except OSError as error:
        raise WorkError(f"Cannot keep work in {folder}: {error.strerror or error}. Name another folder.") from error
    if difference := _difference(journal.settings(), json.loads(json.dumps(stored))):
        raise WorkError(
            f"{folder} already holds work with {difference}. Go on with it through Loop.open or the other commands, "
            "or name a new folder."
        )
    return journal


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
    return Job(source, settings, rules), journal


def protect(folder: Path | None, path: PathLike) -> None:
    if folder is not None and any(overlaps(located(path), located(folder / own)) for own in (FILE, INPUT)):
        raise WorkError(f"{path} is part of the saved work in {folder}. Choose another name.")


def _difference(old: dict[str, Any], new: dict[str, Any]) -> str | None:
    if old["table"] != new["table"]:
        return "another table"
    if old["rules"] != new["rules"]:
        return "other rules"
    words = {"schema": "target, task or roles", "loss": "model", "estimator": "model"}
    differing = [words.get(name, name) for name, value in new["settings"].items() if old["settings"][name] != value]
    return f"other settings ({differing[0]})" if differing else None
