"""Work that goes on from earlier work: its table has the earlier repairs, and its folder a copy of that work."""

import shutil
from collections.abc import Callable
from pathlib import Path

from fixfirst.errors import WorkError
from fixfirst.journal import Journal
from fixfirst.journal.store import FILE
from fixfirst.loop import folder
from fixfirst.loop.job import Job
from fixfirst.tables.write import partial_name

EARLIER = Path(folder.INPUT, "earlier")


def earlier_work(dir: Path | None) -> Path | None:
    return dir / EARLIER if dir is not None and (dir / EARLIER / FILE).is_file() else None


def begin_after(job: Job, journal: Journal, dir: Path, begin: Callable[[Path], object]) -> None:
    """Call `begin` on a new folder, and put a copy of this work in it. The folder takes its name when it is whole."""
    if earlier_work(dir) is not None:
        begin(dir)  # which resumes the same work, and refuses any other
        return
    if dir.exists() and (not dir.is_dir() or any(dir.iterdir())):
        raise WorkError(f"{dir} exists and is not empty. Name a new folder for the review of the drifted rows.")
    stage = dir.absolute().with_name(partial_name(dir.absolute().name))
    try:
        begin(stage)
        journal.copy_to(folder.begin(job, stage / EARLIER, None)[1])
        if (before := earlier_work(journal.folder)) is not None:
            shutil.copytree(before, stage / EARLIER / EARLIER)
        stage.replace(dir)
    finally:
        shutil.rmtree(stage, ignore_errors=True)
