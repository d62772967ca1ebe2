"""A large upload in memory, as a file."""

import io
from typing import IO, Any

import numpy as np

from betaline.runtime.allowance import Claim


class MemoryFile(io.BufferedIOBase):
    """As `BytesIO`, for bytes that are only appended, and of which there are at most about `capacity`.

    numpy asks for huge pages, which fill six times as fast. Room that is never written to takes no memory.
    """

    def __init__(self, capacity: int) -> None:
        self._room = np.empty(capacity, np.uint8)
        self._size = 0
        self._position = 0

    def getbuffer(self) -> memoryview:
        """A view of the bytes, which stays valid after the file is closed."""
        return self._room[: self._size].data.toreadonly()

    def write(self, piece: Any) -> int:
        end = self._size + len(piece)
        if end > len(self._room):
            self._room = np.resize(self._room, 2 * end)
        self._room.data[self._size : end] = piece
        self._size = self._position = end
        return len(piece)

    def read(self, size: int | None = -1) -> bytes:
        end = self._size if size is None or size < 0 else self._position + size
        piece = bytes(self.getbuffer()[self._position : end])
        self._position += len(piece)
        return piece

    def read1(self, size: int = -1) -> bytes:
        return self.read(size)

    def peek(self, size: int = 0) -> bytes:
        """Without it, `readline` would go a byte at a time."""
        return bytes(self.getbuffer()[self._position : self._position + io.DEFAULT_BUFFER_SIZE])

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_SET and offset < 0:
            raise ValueError(f"negative seek value {offset}")
        self._position = max(offset + (0, self._position, self._size)[whence], 0)
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def close(self) -> None:
        self._room = np.empty(0, np.uint8)
        self._size = 0
        super().close()


def whole_content(file: IO[bytes]) -> bytes:
    """It counts wherever it lies, or a request would pass its limit only when a busy server had spooled it to disk."""
    Claim().add(file.seek(0, io.SEEK_END))
    if isinstance(file, io.BytesIO):
        return file.getvalue()  # which makes no copy
    file.seek(0)
    return file.read()
