"""A copy of a workbook in which only the repaired cells and the dropped rows differ.

The XML is edited in place. A library that loads and saves the workbook would lose the saved values of its formulas,
and whatever it does not model, such as charts.
"""

import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timedelta
from html import escape
from pathlib import Path

import numpy as np
import polars as pl

from fixfirst.arrays import Ints
from fixfirst.tables.cells import TRUTH, text_cells, typed
from fixfirst.tables.dates import DAY_ZERO
from fixfirst.tables.layout import Place
from fixfirst.tables.patches import Edit
from fixfirst.tables.references import BROKEN, FORMULA, Deletion, tidied, unshared
from fixfirst.tables.sheet_xml import (
    CELL,
    NS,
    ROW,
    Package,
    attributes,
    cell_at,
    cell_name,
    links_part,
    merged_ranges,
    split_sheet,
)
from fixfirst.tables.workbook import DAY_ZERO_1904, shown_code
from fixfirst.tables.xlsx import DIGITS, check_length

Texts = dict[int, dict[int, str | None]]  # by the sheet's row and column
_TEMPORAL: dict[str, tuple[pl.DataType, ...]] = {
    "date": (pl.Datetime("us"),),
    "time": (pl.Time(), pl.Duration("us")),
    "duration": (pl.Duration("us"),),
}
_TYPES = "[Content_Types].xml"
_PLAIN = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml"
_AFTER_CALCULATION = (
    "oleSize|customWorkbookViews|pivotCaches|smartTag|webPublish|fileRecoveryPr|extLst|/(?:\\w+:)?workbook>"
)


def write_edited(
    raw: bytes, place: Place, table: pl.DataFrame, edits: Mapping[str, Edit], drop: Ints, path: Path
) -> None:
    """`table` is what was read at that place of the workbook."""
    package = Package(raw)
    rows = np.setdiff1d(np.arange(table.height + len(place.blanks)) + place.first, place.blanks)
    columns, deletion = dict(zip(table.columns, place.columns, strict=True)), Deletion(place.sheet, [])
    texts: Texts = defaultdict(dict)
    for name, edit in edits.items():
        for row, text in zip(rows[edit.at.to_numpy()].tolist(), edit.texts, strict=True):
            texts[row][columns[name]] = text
    deletion.rows.extend(np.unique(rows[drop]).tolist())
    parts: dict[str, str | None] = {}  # None: left out
    if texts or deletion.rows:
        xml = _unmerge(unshared(package.sheet(place.sheet)), texts, deletion, table, rows, place)
        parts[package.sheets[place.sheet]] = _with_texts(package, xml, texts, place)
        if deletion.rows:
            _delete(package, parts, deletion)
        _forget_strings(package, parts, xml)
        _change(package, parts, package.main, _recalculated)
        _leave_out(package, parts, "calcChain")  # a cache of which cells have formulas
    if path.suffix.lower() == ".xlsx" and "macroEnabled" in package.text(_TYPES):
        _leave_out(package, parts, "vbaProject")
        _change(package, parts, _TYPES, lambda xml: re.sub(r'[^"]*macroEnabled.main\+xml', _PLAIN, xml))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in package.archive.namelist():
            if (content := parts[name] if name in parts else package.archive.read(name)) is not None:
                archive.writestr(name, content)


def _change(package: Package, parts: dict[str, str | None], name: str, change: Callable[[str], str]) -> None:
    parts[name] = change(parts.get(name) or package.text(name))


def _leave_out(package: Package, parts: dict[str, str | None], kind: str) -> None:
    parts.update(dict.fromkeys(package.related(package.main, kind)))
    for index in (_TYPES, links_part(package.main)):
        _change(
            package, parts, index, lambda xml: re.sub(rf"<{NS}(?:Override|Relationship)\s[^>]*{kind}[^>]*/>", "", xml)
        )


def _recalculated(xml: str) -> str:
    """Formulas still hold the values of before the repairs, so ask for them to be worked out on opening."""
    xml, found = re.subn(rf"(<{NS}calcPr\b)", r'\1 fullCalcOnLoad="1"', re.sub(r'\sfullCalcOnLoad="\w+"', "", xml))
    follower = re.search(rf"<{NS}(?:{_AFTER_CALCULATION})", xml)
    if found or follower is None:
        return xml
    return f'{xml[: follower.start()]}<{_prefix(xml, "sheets")}calcPr fullCalcOnLoad="1"/>{xml[follower.start() :]}'


def _prefix(xml: str, tag: str) -> str:
    found = re.search(rf"<({NS}){tag}\b", xml)
    return found[1] if found else ""


def _unmerge(xml: str, texts: Texts, deletion: Deletion, table: pl.DataFrame, rows: Ints, place: Place) -> str:
    """Rows that shared a cell each get their own, if one of them changes or goes."""
    dropped, names = set(deletion.rows), dict(zip(place.columns, table.columns, strict=True))
    parted = set()
    for area, (down, across) in merged_ranges(xml).items():
        if any((row in dropped and len(down) > 1) or texts.get(row, {}).keys() & set(across) for row in down):
            parted.add(area)
            if across[0] in names and down[0] >= place.first:
                own = np.arange(*np.searchsorted(rows, (down[0] + 1, down.stop)))
                for row, text in zip(rows[own].tolist(), text_cells(table[names[across[0]]].gather(own)), strict=True):
                    texts[row].setdefault(across[0], text)
    before, data, after = split_sheet(xml)
    after = re.sub(rf'<{NS}mergeCell\s+ref="([^"]*)"\s*/>', lambda tag: "" if tag[1] in parted else tag[0], after)
    return before + data + tidied(after)


def _with_texts(package: Package, xml: str, texts: Texts, place: Place) -> str:
    """A new value takes the type of its column if it can, and keeps its cell's format if that shows such a type."""
    cells = package.cells(xml).filter(pl.col("row") >= place.first).drop_nulls("kind")
    counts = cells.group_by("column", "kind", "style").len().sort("len", "kind", "style")
    usual = {column: (kind, style) for column, kind, style, _ in counts.iter_rows()}
    ns = _prefix(xml, "sheetData")

    def cell(row: int, column: int, old: str) -> str:
        text, (kind, style) = texts[row][column], usual.get(column, ("text", 0))
        own = int(attributes(old.partition(">")[0]).get("s", 0)) if old else style
        start = f'<{ns}c r="{cell_name(row, column)}"'
        if not text:
            return f'{start} s="{own}"/>'
        if kind == "truth" and text.lower() in TRUTH:
            return f'{start} s="{own}" t="b"><{ns}v>{int(TRUTH[text.lower()])}</{ns}v></{ns}c>'
        if (number := _number(text, kind, package.formats[style][1], package.from_1904)) is not None:
            shows, code = package.formats[own]
            fits = shows == kind and code != "@" and (kind != "code" or own == style)
            return f'{start} s="{own if fits else style}"><{ns}v>{number}</{ns}v></{ns}c>'
        check_length(text, row, column)
        coded = re.sub(r"[\0-\b\v-\x1f\ufffe\uffff]|_(?=x[\dA-Fa-f]{4}_)", lambda c: f"_x{ord(c[0]):04X}_", text)
        inline = f'<{ns}is><{ns}t xml:space="preserve">{escape(coded, quote=False)}</{ns}t></{ns}is>'
        return f'{start} s="{own}" t="inlineStr">{inline}</{ns}c>'

    before, data, after = split_sheet(xml)
    lines = {int(match[1].split('"')[1]): match for match in ROW.finditer(data)}
    written = {row: match[0] for row, match in lines.items()}
    for row, new in texts.items():
        head, inner = (lines[row][1], lines[row][2] or "") if row in lines else (f' r="{row}"', "")
        olds = {cell_at(old.split('"')[1])[1]: old for old in re.findall(CELL, inner)}
        olds |= {column: cell(row, column, olds.get(column, "")) for column in new}
        head = re.sub(r'\sspans="[^"]*"', "", head)
        written[row] = f"<{ns}row{head}>{''.join(olds[column] for column in sorted(olds))}</{ns}row>"
    return before + "".join(written[row] for row in sorted(written)) + after


def _number(text: str, kind: str, format: str, from_1904: bool) -> str | None:
    """What a cell of this kind stores, if it can hold the text."""
    if kind == "code":
        digits = re.sub(r"\D", "", text).lstrip("0") or "0"
        return digits if len(digits) <= DIGITS and shown_code(digits, format) == text else None
    if kind == "number":
        plain = re.fullmatch(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][+-]?\d\d?)?", text, re.ASCII)
        return text if plain else None
    for dtype in _TEMPORAL.get(kind, ()):
        if (values := typed(pl.Series([text]), dtype)) is not None and values.count():
            value = values.cast(pl.Duration("us")).item() if dtype == pl.Time else values.item()
            if isinstance(value, datetime):
                value -= DAY_ZERO_1904 if from_1904 else DAY_ZERO
                if value.days < 61:  # where a sheet's calendar is wrong, or has not begun
                    return None
            return repr(value / timedelta(days=1))
    return None


def _delete(package: Package, parts: dict[str, str | None], deletion: Deletion) -> None:
    own = package.sheets[deletion.sheet]

    def renumbered(row: re.Match[str]) -> str:
        if (number := deletion.area(row[1].split('"')[1])) == BROKEN:
            return ""
        return re.sub(rf'(<{NS}(?:c|row) r="[A-Z]*)\d+', rf"\g<1>{number}", row[0])

    def in_sheet(xml: str, ours: bool) -> str:
        before, data, after = split_sheet(deletion.in_formulas(unshared(xml), ours))
        # A formula that used a deleted cell keeps its value, where a spreadsheet would show an error.
        data = FORMULA.sub(
            lambda f: "" if BROKEN in (f[3] or "") else deletion.in_ranges(f[0]) if ours and f[2] else f[0], data
        )
        return (
            re.sub(rf"<{NS}dimension\b[^>]*>", lambda tag: deletion.in_ranges(tag[0]), before)
            + ROW.sub(renumbered, data)
            + deletion.in_ranges(after)
            if ours
            else before + data + after
        )

    def in_pivot(xml: str) -> str:
        def source(tag: re.Match[str]) -> str:
            return deletion.in_ranges(tag[0]) if attributes(tag[0]).get("sheet") == deletion.sheet else tag[0]

        return re.sub(rf"<{NS}worksheetSource\b[^>]*>", source, xml)

    for name, part in package.sheets.items():
        if part == own:
            parts[part] = in_sheet(parts[part] or "", ours=True)
        elif f"{deletion.sheet[-1]}!" in (xml := package.text(part)) or re.search("(?:'|&apos;)!", xml):
            parts[part] = in_sheet(package.sheet(name), ours=False)
    for part in (package.main, *_named(package, r"charts/[^/]*\.xml")):
        _change(package, parts, part, lambda xml: deletion.in_formulas(xml, own=False))
    for part in _named(package, r"pivotCacheDefinition\d*\.xml"):
        _change(package, parts, part, in_pivot)
    for part in (part for kind in ("table", "comments", "threadedComment") for part in package.related(own, kind)):
        _change(package, parts, part, lambda xml: deletion.in_ranges(deletion.in_formulas(xml, own=True)))
    for part in package.related(own, "vmlDrawing"):
        _change(package, parts, part, deletion.in_notes)


def _named(package: Package, ending: str) -> Iterable[str]:
    return (name for name in package.archive.namelist() if re.search(ending + "$", name))


def _forget_strings(package: Package, parts: dict[str, str | None], old: str) -> None:
    """Text is stored apart from its cells, and that of a dropped row must not stay in the file unseen."""

    def used(xml: str) -> set[str]:
        return set(re.findall(rf"""\st=["']s["'][^>]*>\s*<{NS}v>(\d+)""", xml))

    gone = used(old).difference(*(used(parts.get(part) or package.text(part)) for part in package.sheets.values()))
    places = map(str, range(2**31))

    def item(match: re.Match[str]) -> str:
        return f"<{match[1]}si><{match[1]}t></{match[1]}t></{match[1]}si>" if next(places) in gone else match[0]

    for part in package.related(package.main, "sharedStrings") if gone else ():
        _change(package, parts, part, lambda xml: re.sub(rf"(?s)<({NS})si\b(?:\s*/>|.*?</\1si>)", item, xml))
