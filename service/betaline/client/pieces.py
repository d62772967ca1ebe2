"""A large upload that stays in the memory of the caller's own columns."""

import io
from collections.abc import Iterator
from typing import Any

_PIECE_BYTES = 2**20


class Pieces:
    """A file that keeps a view of all that is written to it, and copies nothing."""

    closed = False

    def __init__(self) -> None:
        self._views: list[memoryview] = []

    def write(self, content: Any) -> None:
        self._views.append(memoryview(content).cast("B"))

    def __len__(self) -> int:
        return sum(map(len, self._views))

    def __bytes__(self) -> bytes:
        return b"".join(self._views)

    def __iter__(self) -> Iterator[bytes]:
        """Short views are joined and long ones cut, so that each piece is worth a write and fits in the cache."""
        held: list[memoryview] = []
        size = 0
        for view in self._views:
            for start in range(0, len(view), _PIECE_BYTES):
                held.append(view[start : start + _PIECE_BYTES])
                size += len(held[-1])
                if size >= _PIECE_BYTES // 4:
                    yield b"".join(held)
                    held, size = [], 0
        yield b"".join(held)


class PiecesReader:
    """As much of a file as httpx needs: it finds the length by seeking, and then reads from the start."""

    def __init__(self, pieces: Pieces) -> None:
        self._pieces = pieces
        self._unread = iter(pieces)

    def tell(self) -> int:
        return 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._unread = iter(self._pieces)
        return len(self._pieces) if whence == io.SEEK_END else offset

    def read(self, _size: int = -1) -> bytes:
        """The next piece, whatever its size. httpx asks for 64 KiB, at which its own overhead would double the time."""
        return next(self._unread, b"")
