"""Errors that a user can mend. Each message is one paragraph: the cause, and the way out."""


class FixfirstError(ValueError):
    """Base of every error that fixfirst raises on purpose."""


class TableError(FixfirstError):
    """A table cannot be read, written or used as asked."""


class RuleError(FixfirstError):
    """A rule file is badly written, or its rules undo each other."""


class AnswerError(FixfirstError):
    """A batch of answers, or a cleaner's reply, cannot be taken. Nothing was saved."""


class WorkError(FixfirstError):
    """The settings or the work folder do not allow what was asked."""
