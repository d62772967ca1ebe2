"""The cells of an xlsx sheet that calamine reports as empty, though they are not: errors, and formulas never run."""

import re
import zipfile
from dataclasses import dataclass, field
from io import BytesIO
from typing import IO, NamedTuple
from xml.etree import ElementTree

_CELL_NAME = re.compile(r"([A-Z]{1,3})([0-9]{1,7})")
_ERROR_OR_FORMULA = re.compile(rb"""t=["']e["']|[<:]f[ >/]""")
_ERROR_OR_NO_RESULT = re.compile(rb"""t=["']e["']|(?:[/:]f>|[<:]f\b[^<>]*/>)(?!<(?:\w+:)?v>[^<])""")


class Place(NamedTuple):
    name: str  # such as B6
    line: int  # from 1
    position: int  # from 0


@dataclass
class Voids:
    errors: list[Place] = field(default_factory=list)
    uncalculated: list[Place] = field(default_factory=list)


def find_voids(file: IO[bytes], sheet: str) -> Voids:
    """Raises KeyError or ParseError if the workbook's parts are not in order."""
    with zipfile.ZipFile(file) as archive:
        workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        content = archive.read(_sheet_path(archive, workbook, sheet))
    is_stale = any(each.get("fullCalcOnLoad") in ("1", "true") for each in workbook.iterfind("{*}calcPr"))
    voids = Voids()
    if not (_ERROR_OR_FORMULA if is_stale else _ERROR_OR_NO_RESULT).search(content):
        return voids
    results: dict[Place, str] = {}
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
            elif result or (result is not None and element.get("t") == "str") or element.get("t") == "inlineStr":
                results[place] = result or ""
            else:
                voids.uncalculated.append(place)
    # XlsxWriter saves 0 for every formula, and asks the spreadsheet to calculate them on opening.
    if is_stale and set(results.values()) == {"0"}:
        voids.uncalculated += results
    return voids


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
