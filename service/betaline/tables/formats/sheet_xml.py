"""The cells that calamine reports as empty, though they are not: errors, formulas never run, and merged ones."""

import re
import zipfile
from dataclasses import dataclass, field
from io import BytesIO
from typing import IO, NamedTuple
from xml.etree import ElementTree

_CELL_NAME = re.compile(r"([A-Z]{1,3})([0-9]{1,7})")
_ERROR_OR_FORMULA = re.compile(rb"""t=["']e["']|[<:]f[ >/]""")
_ERROR_OR_NO_RESULT = re.compile(rb"""t=["']e["']|(?:[/:]f>|[<:]f\b[^<>]*/>)(?!<(?:\w+:)?v>[^<])""")
_XLSXWRITER_CALC_ID = "124519"

CellRange = tuple[tuple[int, int], tuple[int, int]]  # the row and column of two corners, from 0
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"


class Place(NamedTuple):
    name: str  # such as B6
    line: int  # from 1
    position: int  # from 0


@dataclass
class Voids:
    errors: list[Place] = field(default_factory=list)
    uncalculated: list[Place] = field(default_factory=list)
    merged: list[CellRange] = field(default_factory=list)  # of ods alone


def find_voids(file: IO[bytes], kind: str, sheet: str) -> Voids:
    """Raises KeyError or ParseError if the workbook's parts are not in order. The binary kinds are not searched."""
    if kind == "ods":
        return _ods_voids(file, sheet)
    return _xlsx_voids(file, sheet) if kind == "xlsx" else Voids()


def _ods_voids(file: IO[bytes], sheet: str) -> Voids:
    with zipfile.ZipFile(file) as archive:
        content = archive.read("content.xml")
    voids = Voids()
    if b"-spanned" not in content and b'value-type="error"' not in content:
        return voids

    def count(element: ElementTree.Element, what: str) -> int:
        return int(element.get(f"{_ODS_TABLE}number-{what}", "1"))

    tables = {
        each.get(f"{_ODS_TABLE}name"): each for each in ElementTree.fromstring(content).iter(f"{_ODS_TABLE}table")
    }
    top = 0
    for row in tables[sheet].iter(f"{_ODS_TABLE}table-row"):
        left = 0
        for cell in row:
            corner = (top + count(cell, "rows-spanned") - 1, left + count(cell, "columns-spanned") - 1)
            if corner != (top, left):
                voids.merged.append(((top, left), corner))
            if cell.get(_ODS_TYPE) == "error":
                voids.errors.append(Place(f"R{top + 1}C{left + 1}", top + 1, left))
            left += count(cell, "columns-repeated")
        top += count(row, "rows-repeated")
    return voids


def _xlsx_voids(file: IO[bytes], sheet: str) -> Voids:
    with zipfile.ZipFile(file) as archive:
        workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        content = archive.read(_sheet_path(archive, workbook, sheet))
    is_stale = any(map(_awaits_calculation, workbook.iterfind("{*}calcPr")))
    voids = Voids()
    if not (_ERROR_OR_FORMULA if is_stale else _ERROR_OR_NO_RESULT).search(content):
        return voids
    for _, element in ElementTree.iterparse(BytesIO(content)):
        tag = element.tag.rpartition("}")[2]
        if tag == "row":
            element.clear()
        elif tag == "c" and (element.get("t") == "e" or element.find("{*}f") is not None):
            if (place := _place(element.get("r", ""))) is None:
                continue
            result = element.findtext("{*}v")
            if element.get("t") == "e":
                voids.errors.append(place)
                continue
            has_result = result or (result is not None and element.get("t") == "str") or element.get("t") == "inlineStr"
            if not has_result or (is_stale and result == "0"):
                voids.uncalculated.append(place)
    return voids


def _awaits_calculation(settings: ElementTree.Element) -> bool:
    """XlsxWriter saves 0 for each formula that it is given no value for, and leaves the rest to the spreadsheet."""
    is_manual = settings.get("calcOnSave") == "0" and settings.get("calcId") == _XLSXWRITER_CALC_ID
    return is_manual or settings.get("fullCalcOnLoad") in ("1", "true")


def _sheet_path(archive: zipfile.ZipFile, workbook: ElementTree.Element, sheet: str) -> str:
    entry = {each.get("name"): each for each in workbook.iterfind("{*}sheets/{*}sheet")}[sheet]
    link = {key.rpartition("}")[2]: value for key, value in entry.items()}["id"]
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {each.get("Id"): each.get("Target", "") for each in links}[link]
    path = "xl/" + target.removeprefix("/").removeprefix("xl/")
    return {name.lower(): name for name in archive.namelist()}[path.lower()]


def _place(name: str) -> Place | None:
    if (match := _CELL_NAME.fullmatch(name)) is None:
        return None
    column = sum((ord(letter) - ord("A") + 1) * 26**at for at, letter in enumerate(reversed(match[1])))
    return Place(name, int(match[2]), column - 1)
