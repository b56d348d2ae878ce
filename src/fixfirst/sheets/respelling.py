"""Telling a reviewer's correction from a spreadsheet's respelling.

A spreadsheet that opens a CSV file turns whatever it can into a number, a date or a truth value, and writes it back in
its own way: 01234 as 1234, 1.10 as 1.1, a long id as 1.23457E+18, 2024-01-31 as 1/31/24. None of these is an answer.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple
from unicodedata import normalize

import polars as pl

from fixfirst.errors import AnswerError
from fixfirst.tables.dates import DAY_NUMBER, DAY_ZERO, parse_dates, read_dates
from fixfirst.tables.moments import MONTH_OF, formats, read_moment
from fixfirst.tables.numbers import read_amount, read_numbers
from fixfirst.tables.schema import Column
from fixfirst.tables.spreadsheets import restored

Texts = Sequence[str | None]

KEPT_DIGITS = 9  # a number that is cut to this many digits or more was cut by a cell's width, not by a reviewer
_SIGNS = re.compile(r"[$€£¥%]")
_HALF_DATE = re.compile(rf"\d\d?[-/]\d{{1,4}}|\d{{4}}-\d\d?|({'|'.join(MONTH_OF)})[- ]?\d+", re.IGNORECASE)


class Reading(NamedTuple):
    cells: list[str | None]
    respelled: dict[int, bool]  # by place: did it go from a stray spelling to the column's usual one?


def usual_shape(values: Sequence[str]) -> str | None:
    """The shape of most of the values."""
    return next((shape for shape, n in Counter(map(_shape, values)).most_common(1) if n > len(values) / 2), None)


def _shape(text: str) -> str:
    """Without what depends on the value: its sign, and how many digits and groups of thousands it has."""
    return re.sub(r"(?:,9)+", ",9", re.sub(r"\d+", "9", text.removeprefix("-")))


def answered(
    column: Column, sent: Texts, back: Texts, guarded: Sequence[bool], workbook: bool, shape: str | None
) -> Reading:
    """Each cell as it was sent if it has only been respelled, and otherwise the reviewer's text.

    A `guarded` cell went out and came back in a workbook's text cell, which nothing respells. `workbook`: the cells
    came back in a workbook, whose numbers have lost their currency signs.
    """
    typed = [
        new and normalize("NFC", restored(new)) if new != old else new for old, new in zip(sent, back, strict=True)
    ]
    cells = [old if _same_text(old or "", new or "") else new for old, new in zip(sent, typed, strict=True)]
    differing = [at for at, new in enumerate(cells) if new and new != sent[at] and not guarded[at]]
    if not differing:
        return Reading(cells, {})
    olds, news = [(sent[at] or "").strip() for at in differing], [(cells[at] or "").strip() for at in differing]
    habits = _Habits.of(column, olds, news, {len(old) for old in sent if old and old.isdecimal()}, workbook)
    # A program respells all cells of one look. If it left one alone, the change to another was typed.
    spared = {_look(old) for old, new in zip(sent, back, strict=True) if old and old == new and not workbook}
    respelled = {}
    for at, old, new, explained in zip(differing, olds, news, habits.respelled, strict=True):
        if not explained:
            cells[at] = habits.undone(column, new) or (new if sent[at] == old else cells[at])
        elif _look(old) not in spared or len(old) > KEPT_DIGITS or _number(old, column.decimal) is None:
            cells[at], respelled[at] = (
                sent[at],
                _shape(new) == shape != _shape(old) and _means_the_same(column, old, new),
            )
    return Reading(cells, respelled)


def _look(text: str) -> str:
    return re.sub("[1-9]", "9", text)


def _means_the_same(column: Column, old: str, new: str) -> bool:
    """To the table, where `1E5` may be a code, `1.00` a version and 03/04 either day."""
    if column.role in ("number", "date"):
        before, after = column.read(pl.Series([old, new]))
        return bool(before in (None, after))
    return old.lower() == new.lower() or bool(_time(old))


@dataclass(frozen=True)
class _Habits:
    """How the program that saved the file spells a column. None: it shows no such habit."""

    respelled: list[bool]  # the differences that the habits explain
    decimal: str | None
    dayfirst: bool | None
    code_width: int | None  # of codes that have lost their leading zeros

    @classmethod
    def of(cls, column: Column, olds: list[str], news: list[str], widths: set[int], workbook: bool) -> _Habits:
        """The habits that explain most of the differences; in a tie, the column's own."""
        pairs = list(zip(olds, news, strict=True))
        marks, orders = dict.fromkeys((column.decimal, ".", ",")), (bool(column.dayfirst), not column.dayfirst)
        by_mark = {mark: [_same_number(*pair, column.decimal, mark, workbook) for pair in pairs] for mark in marks}
        by_order = {order: _same_dates(column, olds, news, order) for order in orders}
        mark, order = max(marks, key=lambda m: sum(by_mark[m])), max(orders, key=lambda o: sum(by_order[o]))
        numbers, dates = by_mark[mark], by_order[order]
        stripped = any(same and re.fullmatch(r"0\d+", old) for old, same in zip(olds, numbers, strict=True))
        return cls(
            [
                number or date or _same_otherwise(*pair)
                for pair, number, date in zip(pairs, numbers, dates, strict=True)
            ],
            mark if any(numbers) else None,
            order if any(dates) else None,
            min(widths) if stripped and len(widths) == 1 else None,
        )

    def undone(self, column: Column, new: str) -> str | None:
        """A correction was respelled as its neighbours were. This is what was typed, if that can be told."""
        if column.role != "number" and re.fullmatch(r"\d[.,]\d+E\+\d\d", new):
            raise AnswerError(
                f"The correction {new!r} in {column.name!r} has lost its last digits to the spreadsheet. Type it again "
                "in a cell of the format Text, or review the batch as xlsx. Nothing was saved."
            )
        if self.code_width and new.isdecimal():
            return new.zfill(self.code_width)
        if column.role == "date" and self.dayfirst is not None:
            return column.spell(read_dates(pl.Series([new]), dayfirst=self.dayfirst)).to_list()[0] or None
        if column.role == "number" and self.decimal not in (None, column.decimal) and not _SIGNS.search(new):
            return column.spell(read_numbers(pl.Series([new]), str(self.decimal))).to_list()[0] or None
        return None


def _same_text(old: str, new: str) -> bool:
    """Line ends, accents' storage, characters that the file's encoding lacks, and padding that was added."""
    if old == new:
        return True
    if new != new.strip():
        old, new = old.strip(), new.strip()
    return _even(old) in (_even(new), _even(ungarbled(new))) or new == old.encode("cp1252", "replace").decode("cp1252")


def ungarbled(text: str) -> str:
    """A batch file is UTF-8, but a spreadsheet may open it as Windows-1252 and save ü as Ã¼."""
    try:
        raw = b"".join(letter.encode("latin-1" if letter <= "\xff" else "cp1252") for letter in text)
        return raw.decode("utf-8-sig")
    except UnicodeError:
        return text


def _even(text: str) -> str:
    return re.sub(r"\r\n?|_x000D_\n?", "\n", normalize("NFC", text))


def _number(text: str, mark: str) -> Decimal | None:
    """As a spreadsheet with this decimal mark reads it: 5% is 0.05."""
    amount = read_amount(text, mark)
    return None if amount is None or amount.unit is not None else amount.value.scaleb(-2 * (amount.symbol == "%"))


def _same_number(old: str, new: str, old_mark: str, new_mark: str, workbook: bool) -> bool:
    before, after = _number(old, old_mark), _number(new, new_mark)
    if before is None or after is None or re.match(r"0\d", new):  # no spreadsheet adds a leading zero
        return False
    if not workbook and _SIGNS.findall(old) not in ([], _SIGNS.findall(new)):  # and none drops a sign from CSV
        return False
    if before == after:
        return True
    if old.isdecimal() and "e" not in new.lower():
        after = after.normalize()  # a long id ends in zeros from its 16th digit on
        return len(old) > 15 and abs(before - after) < 10 ** (len(old) - 15) and after % 10 ** (len(old) - 15) == 0
    _, digits, exponent = after.as_tuple()
    cut = "e" in new.lower() or len(digits) >= KEPT_DIGITS or int(exponent) <= -KEPT_DIGITS
    if (
        cut
        and len(before.as_tuple().digits) > len(digits)
        and abs(before - after) <= Decimal(5).scaleb(int(exponent) - 1)
    ):
        return True
    return len(before.as_tuple().digits) > 15 and abs(before - after) <= abs(before).scaleb(-14)


def _same_dates(column: Column, olds: list[str], news: list[str], dayfirst: bool) -> list[bool]:
    old, new = pl.Series(olds), pl.Series(news)
    if column.role != "date":
        old = old.set(old.str.contains(DAY_NUMBER), None)
    meant, opened = read_dates(old, column.date_format, column.dayfirst), read_dates(old, dayfirst=dayfirst)
    saved = read_dates(new, dayfirst=dayfirst)
    same = [
        _same_date(a, after, text) or _same_date(b, after, text)
        for a, b, after, text in zip(meant, opened, saved, news, strict=True)
    ]
    if column.role == "date":
        # What comes back in the column's own spelling is read as the column reads it: so a day and month that were
        # swapped are a correction, and so is a stray spelling that was mended.
        usual, read = parse_dates(old, column.date_format).is_not_null(), column.read(new)
        for at in parse_dates(new, column.date_format).is_not_null().arg_true():
            same[at] = usual[at] and _same_date(meant[at], read[at], news[at])
    return same


def _same_date(before: datetime | None, after: datetime | None, new: str) -> bool:
    if before is None:
        return False
    if after is None:
        serial = _number(new, ".")
        return serial is not None and abs((before - DAY_ZERO) / timedelta(days=1) - float(serial)) < 1e-5
    year = "%Y" if re.search(r"\d{4}", new) else "%y"
    shown = f"{year} %j %H:%M" + (":%S" if new.count(":") > 1 else "")  # Excel drops the seconds
    return before.strftime(shown) == after.strftime(shown)


def _same_otherwise(old: str, new: str) -> bool:
    """Truth values, times of day, and what was never meant as a date: 3/4 and SEPT2."""
    if old.lower() == new.lower() in ("true", "false"):
        return new in ("TRUE", "FALSE", "true", "false")
    if (before := _time(old)) and (after := _time(new)):
        return before == after
    dated = re.fullmatch(r"\d\d?-[A-Za-z]{3}|[A-Za-z]{3}-\d\d|\d+[-/.]\d\d?[-/.]\d+", new)
    return bool(_HALF_DATE.fullmatch(old) and dated) and _figures(old) <= _figures(new)


def _time(text: str) -> tuple[int, ...] | None:
    text = re.sub(r"(?<=:\d\d)\.0+", "", text)
    clocks = (tuple(parts) for _, parts in formats(text) if all(part[0] in "%: " for part in parts))
    moment = next((read_moment(text, clock) for clock in clocks if clock[0] in ("%H", "%I")), None)
    return tuple(moment.get(field, 0) for field in "YmdHMS") if moment else None


def _figures(text: str) -> set[int]:
    words = re.findall(r"\d+|[a-z]+", text.lower())
    return {int(word) % 100 if word.isdecimal() else MONTH_OF.get(word[:3], -1) for word in words}
