"""Hashes of the keys of stored row groups, kept in memory so that new rows can be appended without reading old ones."""

import threading
from collections import OrderedDict
from collections.abc import Hashable

from betaline.datasets.keys import Hashes

_ENTRY_BYTES = 1000


class KeyHashes:
    """Files never change, so an entry never goes stale. Those that were used longest ago make room for others."""

    def __init__(self, most_bytes: int) -> None:
        self._room = most_bytes
        self._entries: OrderedDict[Hashable, Hashes] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, name: Hashable) -> Hashes | None:
        with self._lock:
            if name in self._entries:
                self._entries.move_to_end(name)
            return self._entries.get(name)

    def put(self, name: Hashable, hashes: Hashes) -> None:
        with self._lock:
            if name not in self._entries:
                self._entries[name] = hashes
                self._room -= hashes.nbytes + _ENTRY_BYTES
            while self._room < 0 and self._entries:
                self._room += self._entries.popitem(last=False)[1].nbytes + _ENTRY_BYTES
