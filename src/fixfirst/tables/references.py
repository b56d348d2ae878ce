"""References to cells in a workbook's XML, moved as a spreadsheet moves them when rows are deleted."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from html import escape, unescape

from fixfirst.tables.sheet_xml import CELL, NS, attributes, cell_at, cell_name, column_number

BROKEN = "#REF!"
FORMULA = re.compile(rf"<({NS}f)\b([^>]*?)(?:/>|>([^<]*)</{NS}f>)")

_AREA = r"\$?[A-Z]{1,3}\$?\d+(?::\$?[A-Z]{1,3}\$?\d+)?|\$?\d+:\$?\d+|\$?[A-Z]{1,3}:\$?[A-Z]{1,3}"
_REFERENCE = re.compile(  # after text, other workbooks and the columns of named tables, which all stay
    rf""""[^"]*"|\[\d+\][\w.]*![\w$:]+|\[[^\]]*\]|(?<![\w.!$])(('(?:[^']|'')+'|[\w.]+)!)?({_AREA})(?![\w(!\[])"""
)
_FORMULAS = re.compile(rf"(<{NS}(?:f|formula[12]?|definedName|calculatedColumnFormula)(?:\s[^>]*)?(?<!/)>)([^<]+)")
_ATTACHED = (
    "mergeCell|hyperlink|comment|threadedComment|conditionalFormatting|dataValidation|ignoredError|sortCondition"
)


def _rewritten(formula: str, move: Callable[[str | None, str], str]) -> str:
    """`move` is given each reference's sheet, if it names one, and its area."""

    def reference(match: re.Match[str]) -> str:
        sheet = match[2] and (match[2][1:-1].replace("''", "'") if match[2][0] == "'" else match[2])
        return (match[1] or "") + move(sheet, match[3]) if match[3] else match[0]

    return escape(_REFERENCE.sub(reference, unescape(formula)), quote=False)


def unshared(xml: str) -> str:
    """A formula that was filled down is stored once, in its first cell. Give each cell its own."""
    firsts: dict[str, tuple[str, int, int]] = {}

    def own(cell: re.Match[str]) -> str:
        if not (formula := FORMULA.search(cell[0])) or (how := attributes(formula[2])).get("t") != "shared":
            return cell[0]
        row, column = cell_at(attributes(cell[0].partition(">")[0])["r"])
        text, top, left = firsts.setdefault(how["si"], (formula[3] or "", row, column))

        def step(part: re.Match[str]) -> str:
            if part[0].isdecimal():
                return str(int(part[0]) + row - top)
            return part[0] if part[0][0] == "$" else cell_name(1, column_number(part[0]) + column - left)[:-1]

        text = _rewritten(text, lambda _, area: re.sub(r"\$?(?:[A-Z]+|\d+)", step, area))
        return cell[0].replace(formula[0], f"<{formula[1]}>{text}</{formula[1]}>")

    return re.sub(CELL, own, xml) if 't="shared"' in xml else xml


@dataclass(frozen=True)
class Deletion:
    sheet: str
    rows: list[int]  # in order

    def area(self, area: str) -> str:
        """Where a cell or a range comes to be; BROKEN if all of it is deleted."""
        if not (ends := [int(row) for row in re.findall(r"\d+", area)]):
            return area
        top, low = min(ends) - bisect_left(self.rows, min(ends)), max(ends) - bisect_right(self.rows, max(ends))
        moved = iter((top, low))
        return BROKEN if low < top else re.sub(r"\d+", lambda _: str(next(moved)), area)

    def in_formulas(self, xml: str, own: bool) -> str:
        """`own`: the XML is the sheet's, so a reference need not name it."""

        def move(sheet: str | None, area: str) -> str:
            return self.area(area) if (sheet.casefold() == self.sheet.casefold() if sheet else own) else area

        return _FORMULAS.sub(lambda match: match[1] + _rewritten(match[2], move), xml)

    def in_ranges(self, xml: str) -> str:
        """Move what is attached to the sheet's cells: filters, links, notes, formats. It goes if all its cells do."""

        def areas(match: re.Match[str]) -> str:
            return match[1] + (" ".join(a for a in map(self.area, match[2].split()) if a != BROKEN) or BROKEN)

        xml = re.sub(r'((?<=\s)(?:ref|sqref)="|<\w+:sqref>)([A-Z\d$: ]+)(?=["<])', areas, xml)
        xml = re.sub(rf'(?s)<({NS}(?:{_ATTACHED}))\s[^>]*ref="{BROKEN}"[^>]*?(?:/>|>.*?</\1>)', "", xml)
        xml = re.sub(r"(?s)<(\w+:(?:conditionalFormatting|dataValidation|sparkline))\b[^>]*>.*?</\1>", _whole, xml)
        return tidied(xml.replace(f'ref="{BROKEN}"', 'ref="A1"'))

    def in_notes(self, xml: str) -> str:
        """The boxes of notes, which count rows from 0."""

        def box(shape: re.Match[str]) -> str:
            if not (row := re.search(r"(:Row>)(\d+)", shape[0])):
                return shape[0]
            moved = self.area(str(int(row[2]) + 1))
            return "" if moved == BROKEN else shape[0].replace(row[0], f"{row[1]}{int(moved) - 1}")

        return re.sub(r"(?s)<(\w+:shape)\s.*?</\1>", box, xml)


def _whole(element: re.Match[str]) -> str:
    return "" if f"sqref>{BROKEN}" in element[0] else element[0]


def tidied(xml: str) -> str:
    """A list may not be empty, and need not give its length."""
    xml = re.sub(rf"<({NS}(?:{_ATTACHED})s)\b[^>]*>\s*</\1>", "", xml)
    return re.sub(rf'(<{NS}(?:{_ATTACHED})s\b[^>]*?)\scount="\d+"', r"\1", xml)
