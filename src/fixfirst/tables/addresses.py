"""The URL of a table in a database. This module is light enough for the command to import at its start."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import quote, unquote

from fixfirst.errors import DATABASES, PASSWORD, TableError

_SCHEME = re.compile(rf"(?i)(sqlite|{DATABASES})(?:\+\w+)?:(?:/|$)")


@dataclass(frozen=True)
class Address:
    dialect: Literal["postgresql", "sqlite"]
    place: str  # the URL with no password, or the path of an SQLite file
    table: str | None
    replace: bool
    secrets: dict[str, str] = field(repr=False)

    @classmethod
    def of(cls, location: object) -> Address:
        """From a URL, in which `table=NAME` and `replace=true` may stand among the database's own parameters."""
        url, secrets = str(location), {}
        # A password is cut out first, so that one with an unescaped @, / or ? reaches no parser that would quote it.
        if found := PASSWORD.match(url):
            url, secrets = f"{found[1]}@{url[found.end() :]}", {"password": unquote(found[2])}
        base, _, query = url.partition("?")
        scheme, _, rest = base.partition("://")
        options = {key: value for key, _, value in (pair.partition("=") for pair in query.split("&") if pair)}
        secrets |= {key: unquote(options.pop(key)) for key in list(options) if key.lower().endswith("password")}
        table, replace = unquote(options.pop("table", "")) or None, options.pop("replace", "").lower() == "true"
        dialect = scheme.lower().partition("+")[0]
        if dialect == "sqlite" and rest.startswith("/") and rest not in ("/", "/:memory:"):
            return cls("sqlite", Path(rest[1:]).expanduser().absolute().as_posix(), table, replace, {})
        if dialect in ("postgres", "postgresql"):
            own = "&".join(f"{key}={value}" for key, value in options.items())
            return cls("postgresql", f"postgresql://{rest}{'?' * bool(own)}{own}", table, replace, secrets)
        raise TableError(
            f"{base} is no database that fixfirst opens. Give postgresql://user@host/database, sqlite:///near.db or "
            "sqlite:////full/path.db."
        )

    @property
    def file(self) -> str | None:
        return self.place if self.dialect == "sqlite" else None


def is_database(location: object) -> bool:
    return _SCHEME.match(str(location)) is not None


def with_table(location: str | os.PathLike[str], table: str | None, replace: bool = False) -> str:
    """One string that says where a result goes, which is all that a writer takes."""
    url = os.fspath(location)
    options = ([] if table is None else [f"table={quote(table, safe='')}"]) + ["replace=true"] * replace
    if options and not is_database(url):
        raise TableError(
            f"A table is named or replaced only in a database, and {url} is a file. Give a database's URL."
        )
    return url + ("&" if "?" in PASSWORD.sub("", url) else "?") + "&".join(options) if options else url
