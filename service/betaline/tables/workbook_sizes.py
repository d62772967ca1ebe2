"""What a zipped workbook would take in memory, worked out from its XML before it is opened.

A sheet is read as one rectangle, so a stray cell in a far corner costs as much as a full sheet. And each cell gets its
own copy of a text that the file holds once.
"""

import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from xml.parsers import expat

import numpy as np

from betaline.tables.archives import member_pieces
from betaline.tables.context import Context, Ints

_BYTES_PER_CELL = 200
_COPIES_OF_TEXT = 3
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)([0-9]{1,12})"[^>]*(?<!/)>')
_UNNAMED_CELL = re.compile(rb"<(?:\w+:)?c(?=[\s/>])(?![^>]*\br=)")
_ROW = re.compile(rb'<(?:\w+:)?row\b(?:[^>]*?\br="([0-9]{1,12})")?')
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si[\s>]")
_USE_OF_TEXT = re.compile(rb't="s"[^<]*<(?:\w+:)?v>([0-9]{1,9})<')


def workbook_bytes(archive: zipfile.ZipFile, context: Context) -> int:
    def pieces(name: str) -> Iterator[bytes]:
        size = 0
        for piece in member_pieces(archive, name):
            context.check_unpacked(size := size + len(piece))
            yield piece

    if context.reading.format == "ods":
        return _OpenDocument().measure(pieces("content.xml"))
    parts = [name for name in archive.namelist() if name.lower().endswith(".xml")]
    texts = [name for name in parts if name.lower().endswith("sharedstrings.xml")]
    lengths = _text_lengths(pieces(texts[0]) if texts else iter(()))
    return int(lengths.sum()) + sum(_sheet_bytes(pieces(name), lengths) for name in parts if name not in texts)


def _text_lengths(pieces: Iterator[bytes]) -> Ints:
    """With their markup."""
    starts = []
    size = 0
    for piece in _whole_tags(pieces):
        starts.append(size + np.array([found.start() for found in _SHARED_TEXT.finditer(piece)], np.int64))
        size += len(piece)
    return np.diff(np.concatenate([*starts, [size, size]]))


def _sheet_bytes(pieces: Iterator[bytes], text_lengths: Ints) -> int:
    rows = columns = text = 0
    row = unnamed = 0
    for piece in _whole_tags(pieces):
        if found := _FILLED_CELL.findall(piece):
            letters, numbers = map(set, zip(*found, strict=True))
            widest = max(letters, key=lambda name: (len(name), name))[:8]
            columns = max(columns, sum((letter - 64) * 26**at for at, letter in enumerate(widest[::-1])))
            rows = max(rows, *map(int, numbers))
        if _UNNAMED_CELL.search(piece):  # each of which follows the cell before it
            rest_of_last_row, *others = _ROW.split(piece)
            unnamed += len(_UNNAMED_CELL.findall(rest_of_last_row))
            for number, cells in zip(others[::2], others[1::2], strict=True):
                columns = max(columns, unnamed)
                row = int(number) if number else row + 1
                unnamed = len(_UNNAMED_CELL.findall(cells))
        text += int(text_lengths.take(list(map(int, _USE_OF_TEXT.findall(piece))), mode="clip").sum())
    return max(rows, row) * max(columns, unnamed) * _BYTES_PER_CELL + text * _COPIES_OF_TEXT


def _whole_tags(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """So that no tag lies in two pieces."""
    rest = b""
    for piece in pieces:
        piece = rest + piece
        cut = piece.rfind(b"<", -1000)
        piece, rest = (piece, b"") if cut < 0 else (piece[:cut], piece[cut:])
        yield piece
    yield rest


@dataclass
class _OpenDocument:
    """Its rows and cells say how often they repeat."""

    size: int = 0
    rows: int = 0  # so far, in this sheet
    columns: int = 0  # so far, in this row
    repeats: int = 1  # of this row
    copies: int = 1  # of this cell
    filled_rows: int = 0
    filled_columns: int = 0

    def measure(self, pieces: Iterator[bytes]) -> int:
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._start
        parser.CharacterDataHandler = self._text
        with suppress(expat.ExpatError):  # which the workbook's reader will name
            for piece in pieces:
                parser.Parse(piece)
        self._end_sheet()
        return self.size

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "table:table":
            self._end_sheet()
        elif tag == "table:table-row":
            self.repeats = int(attributes.get("table:number-rows-repeated", 1))
            self.rows += self.repeats
            self.columns = 0
        elif tag.endswith("table-cell"):
            repeats = int(attributes.get("table:number-columns-repeated", 1))
            self.columns += repeats
            self.copies = repeats * self.repeats
            if "office:value-type" in attributes:
                self.filled_rows = self.rows
                self.filled_columns = max(self.filled_columns, self.columns)

    def _text(self, text: str) -> None:
        self.size += len(text.strip()) * self.copies * _COPIES_OF_TEXT

    def _end_sheet(self) -> None:
        self.size += self.filled_rows * self.filled_columns * _BYTES_PER_CELL
        self.rows = self.filled_rows = self.filled_columns = 0
