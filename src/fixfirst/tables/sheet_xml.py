"""The parts of an xlsx file (ECMA-376), and what a sheet's XML says of each cell."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from functools import cached_property
from html import unescape
from itertools import count
from typing import Literal

import polars as pl

Kind = Literal["number", "date", "time", "duration", "code"]  # what a format shows a number as; a code has zeros added

NS = r"(?:\w+:)?"  # some writers give every tag a prefix
CELL = rf"(?s)<{NS}c(?:\s[^>]*?)?(?:/>|>.*?</{NS}c>)"
ROW = re.compile(rf"<{NS}row\b([^>]*?)(?:/>|>(.*?)</{NS}row>)", re.DOTALL)
_CHUNK = 1 << 23
_BUILT_IN = {
    **dict.fromkeys((*range(14, 18), 22, *range(27, 32), 36, *range(50, 59)), "yyyy"),
    **dict.fromkeys((*range(18, 22), *range(32, 36), 45, 47), "h"),
    46: "[h]",
    49: "@",
}


def tags(xml: str, name: str) -> Iterator[dict[str, str]]:
    """The attributes of each element with this name, without their prefixes."""
    for tag in re.finditer(rf"""<{NS}{name}\b((?:[^>"']|"[^"]*"|'[^']*')*)>""", xml):
        yield attributes(tag[1])


def attributes(text: str) -> dict[str, str]:
    return {key: unescape(value[1:-1]) for key, value in re.findall(r"""(\w+)=("[^"]*"|'[^']*')""", text)}


def column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * int(26**place) for place, letter in enumerate(reversed(letters.upper())))


def cell_name(row: int, column: int) -> str:
    letters = ""
    while column:
        column, rest = divmod(column - 1, 26)
        letters = chr(65 + rest) + letters
    return f"{letters}{row}"


def cell_at(name: str) -> tuple[int, int]:
    letters = name.rstrip("0123456789")
    return int(name[len(letters) :]), column_number(letters)


def split_sheet(xml: str) -> tuple[str, str, str]:
    """What comes before the rows, the rows, and what comes after."""
    opening, closing = re.search(rf"<{NS}sheetData\s*>", xml), xml.rfind("sheetData>")
    if opening is None:
        return xml, "", ""
    end = xml.rindex("</", 0, closing)
    return xml[: opening.end()], xml[opening.end() : end], xml[end:]


def merged_ranges(xml: str) -> dict[str, tuple[range, range]]:
    """The rows and the columns of each."""
    names = [merge["ref"] for merge in tags(xml[xml.rfind("sheetData>") :], "mergeCell")]
    corners = {name: (*cell_at(name.split(":")[0]), *cell_at(name.split(":")[-1])) for name in names}
    return {name: (range(top, low + 1), range(left, right + 1)) for name, (top, left, low, right) in corners.items()}


class Package:
    """A workbook's archive."""

    def __init__(self, raw: bytes) -> None:
        self.archive = zipfile.ZipFile(io.BytesIO(raw))

    @cached_property
    def main(self) -> str:
        return self.related("", "officeDocument")[0]

    def text(self, part: str) -> str:
        return self.archive.read(part).decode()

    def links(self, part: str) -> dict[str, tuple[str, str]]:
        """The type and the part that each of a part's relationships leads to."""
        folder = posixpath.dirname(part)
        if (name := links_part(part)) not in self.archive.NameToInfo:
            return {}
        return {
            link["Id"]: (link["Type"], posixpath.normpath(posixpath.join("/", folder, link["Target"])).lstrip("/"))
            for link in tags(self.text(name), "Relationship")
        }

    def related(self, part: str, kind: str) -> list[str]:
        targets = (target for type, target in self.links(part).values() if type.endswith("/" + kind))
        return [target for target in targets if target in self.archive.NameToInfo]

    @cached_property
    def sheets(self) -> dict[str, str]:
        """Each sheet's part, by name."""
        links = self.links(self.main)
        return {tag["name"]: links[tag["id"]][1] for tag in tags(self.text(self.main), "sheet") if tag["id"] in links}

    @property
    def visible(self) -> list[str]:
        return [tag["name"] for tag in tags(self.text(self.main), "sheet") if tag.get("state", "visible") == "visible"]

    @cached_property
    def from_1904(self) -> bool:
        return any(tag.get("date1904") in ("1", "true") for tag in tags(self.text(self.main), "workbookPr"))

    @cached_property
    def formats(self) -> list[tuple[Kind, str]]:
        """The number format of each style, with its kind."""
        xml = "".join(map(self.text, self.related(self.main, "styles")))
        own = re.search(rf"(?s)<{NS}numFmts\b.*?</{NS}numFmts>", xml)
        codes = _BUILT_IN | {int(tag["numFmtId"]): tag["formatCode"] for tag in tags(own[0] if own else "", "numFmt")}
        styles = re.search(rf"(?s)<{NS}cellXfs\b.*?</{NS}cellXfs>", xml)
        used = [codes.get(int(tag.get("numFmtId", 0)), "") for tag in tags(styles[0] if styles else "", "xf")]
        return [(_kind(code), re.sub(r'[\\"]', "", code.split(";")[0])) for code in used or [""]]

    def sheet(self, name: str) -> str:
        """The XML, in which every row and cell has its address: a writer may leave out those that follow on."""
        before, data, after = split_sheet(xml := self.text(self.sheets[name]))
        if not pl.Series([data]).str.contains(rf'<{NS}(?:c|row)(?:[/>\t\r\n]| (?:[^r]|r[^=]|r=[^"]))').item():
            return xml
        last = 0

        def addressed(row: re.Match[str]) -> str:
            nonlocal last
            last, columns = int(attributes(row[1]).get("r", last + 1)), count(1)

            def tag(match: re.Match[str]) -> str:
                nonlocal columns
                given = attributes(match[3]).get("r")
                if match[2] == "c" and given:
                    columns = count(cell_at(given)[1])
                address = cell_name(last, next(columns)) if match[2] == "c" else last
                return f'{match[1]} r="{address}"' + re.sub(r"""\sr=["']\w*["']""", "", match[3])

            return re.sub(rf"(<{NS}(c|row))\b([^>]*>)", tag, row[0])

        return before + ROW.sub(addressed, data) + after

    def cells(self, xml: str) -> pl.DataFrame:
        """Each cell that holds something: `row`, `column`, `style`, `formula`, `kind`, and its saved `value`.

        The kind is a `Kind`, or "text", "truth", "error", or null for a formula with no saved value.
        """
        frames, start, end = list[pl.DataFrame](), xml.find("sheetData"), xml.rfind("sheetData")
        while start < end or not frames:
            close = re.compile(rf"</{NS}row>").search(xml, start + _CHUNK, end)
            stop = close.end() if close else end
            frames.append(_cells(xml[start:stop], [kind for kind, _ in self.formats]))
            start = stop
        return pl.concat(frames)


def links_part(part: str) -> str:
    return posixpath.join(posixpath.dirname(part), "_rels", posixpath.basename(part) + ".rels")


def _kind(code: str) -> Kind:
    first = code.split(";")[0]
    if re.fullmatch(r'0(?:[\\"]?[- /]"?0|0)*0', first):
        return "code"
    bare = re.sub(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]|general|am/pm', "", first.lower())
    if "[" in bare:
        return "duration"
    return (
        "date"
        if re.search("[yd]", bare)
        else "time"
        if re.search("[hs]", bare)
        else "date"
        if "m" in bare
        else "number"
    )


def _cells(xml: str, kinds: list[Kind]) -> pl.DataFrame:
    cell, value, type = pl.col("cell").str, pl.col("value"), pl.col("type")
    found = pl.Series("cell", [xml]).str.extract_all(CELL).explode().drop_nulls().to_frame()
    address = cell.splitn('"', 3).struct.field("field_1").str
    cells = found.select(
        row=address.strip_chars_start("ABCDEFGHIJKLMNOPQRSTUVWXYZ").cast(pl.Int32),
        letters=address.strip_chars_end("0123456789"),
        style=cell.extract(r"""^[^>]*\ss=["'](\d+)""").cast(pl.Int32).fill_null(0),
        type=cell.extract(r"""^[^>]*\st=["'](\w+)""").fill_null("n"),
        value=cell.extract(r">([^<]+)</(?:\w+:)?v>"),
        formula=cell.contains(rf"<{NS}f[\s/>]"),
    )
    shown = pl.col("style").replace_strict(range(len(kinds)), kinds, default="number", return_dtype=pl.String)
    own = type.replace_strict({"b": "truth", "e": "error", "d": "text"}, default="text")
    saved = value.is_not_null() | type.is_in(["str", "inlineStr"])
    letters = cells["letters"].unique()
    return cells.filter(saved | pl.col("formula")).select(
        "row",
        pl.col("letters")
        .replace_strict(letters, [column_number(name) for name in letters], return_dtype=pl.Int32)
        .alias("column"),
        "style",
        "formula",
        "value",
        kind=pl.when(saved).then(pl.when(type == "n").then(shown).otherwise(own)),
    )
