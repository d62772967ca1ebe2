"""What outlives a process: a SQL registry, and the files that it names."""

from pathlib import Path

from betaline.store.catalog import Catalog
from betaline.store.database import Database
from betaline.store.files import Files
from betaline.store.registry import Registry


class Store:
    """Opening a store creates it, or brings it up to date."""

    def __init__(self, folder: Path) -> None:
        self.files = Files(folder)
        self.database = Database(folder / "registry.sqlite3")
        self.registry = Registry(self.database)
        self.catalog = Catalog(self.database)

    def check(self) -> None:
        self.database.check()
        self.files.check()

    def close(self) -> None:
        self.database.close()
