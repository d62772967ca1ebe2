"""What a zipped workbook would take in memory, worked out from its XML before it is opened.

A sheet is read as one rectangle, so a stray cell in a far corner costs as much as a full sheet. And each cell gets its
own copy of a text that the file holds once.
"""

import re
import zipfile
from contextlib import suppress
from dataclasses import dataclass, field
from xml.parsers import expat

from betaline.runtime.progress import checkpoint
from betaline.tables.context import Context
from betaline.tables.formats.archives import member_pieces

_BYTES_PER_CELL = 200
_COPIES_OF_TEXT = 3
_BINARY_GROWTH = 20
_CELL_NAME = re.compile(r"([A-Za-z]{1,8})([0-9]{1,12})")


def workbook_bytes(archive: zipfile.ZipFile, context: Context) -> int:
    if context.reading.format == "xlsb":
        return _BINARY_GROWTH * sum(entry.file_size for entry in archive.infolist())
    sheets = _OpenDocument() if context.reading.format == "ods" else _OfficeDocument()
    parts = [name for name in archive.namelist() if name.lower().endswith(".xml")]
    unpacked = 0
    for name in sorted(parts, key=lambda name: not name.lower().endswith("sharedstrings.xml")):
        parser = expat.ParserCreate()
        parser.StartElementHandler = sheets.start
        parser.CharacterDataHandler = sheets.text
        parser.buffer_text = True
        with suppress(expat.ExpatError):  # which the workbook's reader will name
            for piece in member_pieces(archive, name):
                checkpoint()
                context.check_unpacked(unpacked := unpacked + len(piece))
                parser.Parse(piece)
        sheets.end_sheet()
    return sheets.size


@dataclass
class _Sheets:
    size: int = 0
    row: int = 0
    column: int = 0
    filled_rows: int = 0
    filled_columns: int = 0

    def fill(self) -> None:
        self.filled_rows = max(self.filled_rows, self.row)
        self.filled_columns = max(self.filled_columns, self.column)

    def end_sheet(self) -> None:
        self.size += self.filled_rows * self.filled_columns * _BYTES_PER_CELL
        self.row = self.filled_rows = self.filled_columns = 0


@dataclass
class _OfficeDocument(_Sheets):
    """A row or a cell that does not name its place follows the one before."""

    shared_lengths: list[int] = field(default_factory=list)
    within: str = ""  # a shared text, a cell that holds the number of one, or neither

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        match tag.rpartition(":")[2]:
            case "c":
                self.within = "reference" if attributes.get("t") == "s" else ""
                self.column += 1
                if place := _CELL_NAME.fullmatch(attributes.get("r", "")):
                    self.column = sum((letter & 31) * 26**at for at, letter in enumerate(place[1].encode()[::-1]))
                    self.row = int(place[2])
            case "v" | "is":
                self.fill()
            case "row":
                self.row = _count(attributes.get("r"), self.row + 1)
                self.column = 0
            case "si":
                self.within = "shared"
                self.shared_lengths.append(0)

    def text(self, text: str) -> None:
        if self.within == "shared":
            self.shared_lengths[-1] += len(text)
        elif self.within == "reference" and 0 <= (number := _count(text, -1)) < len(self.shared_lengths):
            self.size += self.shared_lengths[number] * _COPIES_OF_TEXT
            return
        self.size += len(text) * _COPIES_OF_TEXT


@dataclass
class _OpenDocument(_Sheets):
    """Its rows and cells say how often they repeat."""

    repeats: int = 1  # of this row
    copies: int = 1  # of this cell

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "table:table":
            self.end_sheet()
        elif tag == "table:table-row":
            self.repeats = _count(attributes.get("table:number-rows-repeated"), 1)
            self.row += self.repeats
            self.column = 0
        elif tag.endswith("table-cell"):
            repeats = _count(attributes.get("table:number-columns-repeated"), 1)
            self.column += repeats
            is_filled = "office:value-type" in attributes
            self.copies = repeats * self.repeats * is_filled
            if is_filled:
                self.fill()

    def text(self, text: str) -> None:
        self.size += len(text.strip()) * self.copies * _COPIES_OF_TEXT


def _count(text: str | None, otherwise: int) -> int:
    return int(text) if text and text.strip().isdecimal() and len(text) < 20 else otherwise
