"""Unpack gzip and zip a piece at a time, so that the reader can stop at its limit."""

import bz2
import copy
import errno
import gzip
import lzma
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import PurePosixPath
from typing import IO

from betaline.errors import listing, quoted
from betaline.tables.context import Context

_PIECE = 2**20
_LZMA_PIECE = 2**12  # zipfile unpacks this many bytes in one go, and they can grow 7,000 times
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, struct.error, EOFError, RuntimeError, ValueError)


@contextmanager
def as_damaged_archive(context: Context) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, OverflowError, OSError) as error:
        # gzip and bzip2 report damage with no number, and a wild offset is an invalid seek. Any other is the disk's.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise context.error("unreadable_file", f"the archive is damaged or locked: {quoted(str(error))}.") from error


def gzip_pieces(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(gzip.GzipFile(fileobj=file, mode="rb").read, _PIECE), b"")


def member_pieces(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    entry = archive.getinfo(name)
    if entry.compress_type == zipfile.ZIP_BZIP2:
        # zipfile puts no bound on what a piece of bzip2 grows to. BZ2File does, and checks bzip2's own checksums.
        with archive.open(_as_stored(entry)) as packed, bz2.BZ2File(packed) as member:
            yield from iter(partial(member.read, _PIECE), b"")
        return
    with archive.open(entry) as plain:
        yield from iter(partial(plain.read, _LZMA_PIECE if entry.compress_type == zipfile.ZIP_LZMA else _PIECE), b"")


def _as_stored(entry: zipfile.ZipInfo) -> zipfile.ZipInfo:
    """An entry that opens as its packed bytes."""
    stored = copy.copy(entry)
    stored.compress_type = zipfile.ZIP_STORED
    stored.file_size = entry.compress_size
    del stored.CRC  # of the unpacked bytes
    return stored


def only_table(archive: zipfile.ZipFile, context: Context) -> str:
    def is_clutter(name: str) -> bool:
        path = PurePosixPath(name)
        return name.endswith("/") or "__MACOSX" in path.parts or path.name.lower().startswith((".", "readme", "licen"))

    names = [name for name in archive.namelist() if not is_clutter(name)]
    if len(names) != 1:
        raise context.error("ambiguous_archive", f"a zip must hold one table, but it holds {listing(names) or 'none'}.")
    return names[0]
