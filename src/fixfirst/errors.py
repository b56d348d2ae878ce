"""Errors that a user can mend. Each message is one paragraph: the cause, and the way out."""

import re

DATABASES = "postgres(?:ql)?|mysql|mariadb|mssql|oracle|redshift|snowflake"
# Up to the last @, since people leave one unescaped in a password. Digits and then the end of a host are a port.
PASSWORD = re.compile(
    rf"(?i)((?:{DATABASES})(?:\+\w+)?:/+[^:/\s\[]*):(?!\d+(?:/[^\s@]*)?(?:\?\w+=|\s|$))(\S*|[^@\n]*)@"
)
_PARAMETER = re.compile(rf"(?i)((?:{DATABASES})\S*[?&]\w*password=)[^&\s]*")


def without_passwords(text: str) -> str:
    """The text, with the password taken out of each database's URL."""
    return _PARAMETER.sub(r"\1***", PASSWORD.sub(r"\1@", text))


class FixfirstError(ValueError):
    """The base of every error that fixfirst raises for a mistake in the input. It is a `ValueError`.

    Examples
    --------
    >>> try:
    ...     fixfirst.Loop(dirty, target="no such column")
    ... except fixfirst.FixfirstError as error:
    ...     print(error)
    """

    def __init__(self, *parts: object) -> None:
        super().__init__(*(without_passwords(part) if isinstance(part, str) else part for part in parts))


class TableError(FixfirstError):
    """A table cannot be read, written or used as asked."""


class RuleError(FixfirstError):
    """A rule file is badly written, or its rules undo each other."""


class AnswerError(FixfirstError):
    """A batch of answers, or a cleaner's reply, cannot be taken. Nothing was saved."""


class WorkError(FixfirstError):
    """The settings or the work folder do not allow what was asked."""
