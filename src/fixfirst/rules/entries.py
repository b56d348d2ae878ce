"""The entries of a rule file, and the reading that reports all of a file's mistakes at once."""

import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from difflib import get_close_matches
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from fixfirst.errors import RuleError
from fixfirst.rules.formulas import try_alone
from fixfirst.rules.sql import columns_in, literal, parse, renamed
from fixfirst.tables.names import matching

VERSION = 1
MAX_MISTAKES = 100  # as many as anyone reads


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _text(value: object) -> object:
    """TOML lets a number, a date or a truth go without quotes."""
    return (
        literal(value).lower() if isinstance(value, int | float) else str(value) if isinstance(value, date) else value
    )


def _condition(text: str) -> str:
    try_alone(text, is_condition=True)
    return text


def _expression(text: str) -> str:
    try_alone(text, is_condition=False)
    return text


Text = Annotated[str, BeforeValidator(_text)]
Texts = Annotated[list[Text], BeforeValidator(_listed)]
Condition = Annotated[str, AfterValidator(_condition)]
Expressions = Annotated[list[Annotated[Text, AfterValidator(_expression)]], BeforeValidator(_listed)]


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)
    heading: ClassVar[str]

    name: str = ""
    when: Condition | None = None

    def default_name(self) -> str:
        raise NotImplementedError

    def mentions(self) -> list[str]:
        """The columns that it names."""
        fields = self.model_dump(exclude_none=True)
        repairs = fields["repair"] if isinstance(fields.get("repair"), dict) else {}
        texts = [fields[key] for key in ("when", "check") if key in fields] + [t for c in repairs.values() for t in c]
        named = [name for key in ("column", "given", "columns", "using") for name in _listed(fields.get(key, []))]
        return list(dict.fromkeys([*named, *repairs, *(name for text in texts for name in columns_in(parse(text)))]))

    def among(self, columns: Sequence[str]) -> Self:
        """With the names that it uses as these columns spell them, in case and spacing."""
        names = {old: new for old, new in matching(self.mentions(), columns).items() if old != new}
        if not names:
            return self
        fields = self.model_dump(exclude_none=True)
        for key, value in fields.items():
            if key in ("when", "check"):
                fields[key] = renamed(value, names)
            elif key == "column":
                fields[key] = names.get(value, value)
            elif key in ("given", "columns", "using"):
                fields[key] = [names.get(name, name) for name in value]
            elif key == "repair" and isinstance(value, dict):
                fields[key] = {names.get(name, name): [renamed(text, names) for text in value[name]] for name in value}
        return self.model_copy(update=fields)

    @property
    def learns(self) -> bool:
        """Does it need the table to know what is wrong?"""
        return False


class MapEntry(Entry):
    heading = "map"

    column: str
    values: dict[str, Text] = {}
    missing: Texts = []

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.values and not self.missing:
            raise ValueError("it needs `values` or `missing`")
        return self

    def default_name(self) -> str:
        return f"{self.column} is mapped"


class VocabularyEntry(Entry):
    heading = "vocabulary"

    column: str
    values: Annotated[Texts, Field(min_length=1)] | None = None
    abbreviations: dict[str, Text] = {}
    repair: bool = True
    otherwise: Literal["blank", "keep"] = "keep"

    @model_validator(mode="after")
    def _abbreviates_values(self) -> Self:
        if self.values and (strays := set(self.abbreviations.values()) - set(self.values)):
            raise ValueError(f"an abbreviation stands for {literal(min(strays))}, which is not among the `values`")
        return self

    def default_name(self) -> str:
        return f"{self.column} is spelled right"

    @property
    def learns(self) -> bool:
        return self.values is None


class RuleEntry(Entry):
    heading = "rule"

    check: Condition
    repair: dict[str, Expressions] = {}
    otherwise: Literal["blank", "keep"] = "blank"

    def default_name(self) -> str:
        return f"{self.check} when {self.when}" if self.when else self.check


class DependencyEntry(Entry):
    heading = "dependency"

    given: Annotated[Texts, Field(min_length=1)]
    column: str
    values: dict[str, Text] = {}
    agreement: Annotated[float, Field(ge=0, lt=1)] = 0.5
    repair: bool = True

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len({*self.given, self.column}) <= len(self.given):
            raise ValueError("`given` and `column` name a column twice")
        if self.values and len(self.given) > 1:
            raise ValueError("`values` needs a single column in `given`; put the others in `when`")
        return self

    def default_name(self) -> str:
        return f"{self.column} follows from {' and '.join(self.given)}"

    @property
    def learns(self) -> bool:
        return True


class ImputeEntry(Entry):
    heading = "impute"

    columns: Texts | None = None
    using: Annotated[Texts, Field(min_length=1)] | None = None
    neighbours: Annotated[int, Field(ge=1, le=1000)] = 10

    def default_name(self) -> str:
        return f"impute {', '.join(self.columns)}" if self.columns else "impute"


# In the order in which they run: spelling is settled before a rule can blank a cell for being misspelled.
KINDS: dict[str, type[Entry]] = {
    kind.heading: kind for kind in (MapEntry, VocabularyEntry, RuleEntry, DependencyEntry, ImputeEntry)
}


def refuse(mistakes: Sequence[str], lead: str) -> None:
    """Raise one error for all the mistakes, if there are any."""
    if mistakes:
        lines = "".join(f"\n- {mistake}" for mistake in mistakes[:MAX_MISTAKES])
        raise RuleError(f"{lead} ({len(mistakes)} mistake{'s' * (len(mistakes) > 1)}):{lines}")


def read_entries(text: str, origin: str) -> tuple[Entry, ...]:
    if not text.strip():  # as a failed copy leaves it, and every table would pass
        raise RuleError(f"{origin} is empty. Write a rule in it, or draft some with `fixfirst rules suggest`.")
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = " Put a regular expression between '''three single quotes'''." if "\\" in str(error) else ""
        raise RuleError(f"{origin} is not valid TOML: {error}.{hint}") from None
    except RecursionError:
        raise RuleError(f"{origin} nests its arrays or tables too deeply to be a rule file.") from None
    if (version := document.pop("version", VERSION)) != VERSION:
        raise RuleError(f"{origin} has version {version!r}; this fixfirst reads version {VERSION}. Upgrade fixfirst.")
    mistakes = [f"`{key}` is not a kind of entry; {_hint(key, KINDS)}" for key in document if key not in KINDS]
    entries, names = [], Counter[str]()
    for heading, kind in KINDS.items():
        for number, fields in enumerate(_listed(document.get(heading, [])), 1):
            name = fields.get("name") if isinstance(fields, dict) else None
            if name and isinstance(name, str):
                names[name] += 1
            try:
                entries.append(kind.model_validate(fields))
            except ValidationError as error:
                place = f'{heading} "{name}"' if name else f"{heading} {number}"
                mistakes += [f"{place}: {mistake}" for mistake in _explained(error, kind)]
    mistakes += [f'{count} entries are named "{name}"; give each its own' for name, count in names.items() if count > 1]
    refuse(mistakes, f"{origin} cannot be used")
    taken = set(names)
    return tuple(e if e.name else e.model_copy(update={"name": new_name(e.default_name(), taken)}) for e in entries)


def new_name(wanted: str, taken: set[str]) -> str:
    """The name, numbered if another entry has it. It is added to `taken`."""
    name, number = wanted, 1
    while name in taken:
        number += 1
        name = f"{wanted} ({number})"
    taken.add(name)
    return name


def _hint(word: str, known: Mapping[str, object]) -> str:
    close = get_close_matches(word, known, n=1)
    return f"did you mean `{close[0]}`?" if close else f"use {', '.join(f'`{name}`' for name in known)}"


def _explained(error: ValidationError, kind: type[Entry]) -> Iterator[str]:
    for problem in error.errors():
        key = ".".join(part for part in problem["loc"] if isinstance(part, str))
        if problem["type"] == "extra_forbidden":
            yield f"`{key}` is not a key of [[{kind.heading}]]; {_hint(key, kind.model_fields)}"
        elif problem["type"] == "missing":
            yield f"`{key}` is missing"
        elif problem["type"] == "value_error":
            reason = problem["ctx"]["error"]
            yield f"in `{key}` ({str(problem['input'])[:80]}), {reason}" if key else str(reason)
        elif problem["type"] == "model_type":
            yield f"it must be a table, under the heading [[{kind.heading}]]"
        elif key == "repair" and kind is RuleEntry:
            yield '`repair` must name a column, as in repair.age = ["-age"]'
        else:
            yield f"`{key}` {problem['msg'].removeprefix('Input ').replace('dictionary', 'table')}"
