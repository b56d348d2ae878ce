"""A `.names` file, which describes the columns of the `.data` file beside it, as in C4.5 and the UCI repository.

    | a comment
    >50K, <=50K.
    age: continuous.
    sex: Female, Male.

The first entry lists the classes. They fill the table's last column, which the file leaves unnamed.
"""

import re
from pathlib import Path

from fixfirst.errors import TableError
from fixfirst.tables.locations import PathLike

ENDING = ".names"
CLASS = "class"


def read_names(path: PathLike) -> list[str]:
    if not str(path).lower().endswith(ENDING):
        raise TableError(f"The names are a list, one for each column, or a {ENDING} file; not {str(path)!r}.")
    try:
        text = Path(path).expanduser().read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise TableError(f"Cannot read {path}: {error.strerror or error}.") from None
    entries = [entry for entry in re.split(r"\.(?:\s+|$)", re.sub(r"\|.*", "", text)) if entry.strip()]
    columns = [entry.partition(":") for entry in entries[1:]]
    if not columns or not all(colon for _, colon, _ in columns):
        raise TableError(
            f"{path} does not list the classes and then each column as in 'age: continuous.'. Give the names "
            "themselves, as in --names age,sex,income."
        )
    return [*(name.strip() for name, _, _ in columns), CLASS]
