"""Open the tables of a request, however they were sent."""

from contextlib import ExitStack
from pathlib import PureWindowsPath
from typing import Any

from betaline.errors import ConflictError, Notice, invalid, quoted
from betaline.operations.services import Services
from betaline.schemas.common import TableRequest, Upload
from betaline.tables.context import Context, Reading
from betaline.tables.datasets import read_dataset
from betaline.tables.files import read_file
from betaline.tables.json_tables import json_table
from betaline.tables.packing import PackedTable
from betaline.tables.table import Table


class Sources(ExitStack):
    """Remembers how each table was read. A stored dataset stays open, even if it is replaced, until this closes."""

    def __init__(self, services: Services, request: TableRequest) -> None:
        super().__init__()
        self._services = services
        self._request = request
        self._options = request.read_options(services.settings.max_unpacked_bytes)
        self._contexts: list[Context] = []

    @property
    def notices(self) -> list[Notice]:
        return [notice for context in self._contexts for notice in context.notices]

    @property
    def readings(self) -> dict[str, Reading]:
        return {
            context.name: context.reading
            for context in self._contexts
            if context.from_file or context.reading.format != "json"
        }

    def table(self, field: str) -> Table:
        tables = self.tables(field)
        if len(tables) > 1:
            raise invalid("repeated_field", f"`{field}` takes one table, not {len(tables)}.", field=field)
        return tables[0]

    def tables(self, field: str) -> list[Table]:
        """Several files, or the names of several datasets, may share a field."""
        source = getattr(self._request, field)
        if not (isinstance(source, list) and source and all(isinstance(item, Upload | str) for item in source)):
            return [self._open(source, field)]
        names = [f"{field}[{number}]" for number in range(1, len(source) + 1)] if len(source) > 1 else [field]
        return [self._open(item, name) for item, name in zip(source, names, strict=True)]

    def _open(self, source: Any, name: str) -> Table:
        if isinstance(source, Upload):
            source.file.seek(0)
            table = read_file(source.file, name, self._options)
            table.file_name = source.name and PureWindowsPath(source.name).name
        elif isinstance(source, str):
            table = self._dataset(source, name)
            table.file_name = source
        elif isinstance(source, PackedTable):
            table = source.table(Context(name, self._options))
        else:
            table = json_table(source, Context(name, self._options))
        self._contexts.append(table.context)
        return table

    def _dataset(self, dataset_name: str, field: str) -> Table:
        store = self._services.store
        dataset = store.catalog.get(dataset_name)
        try:
            return read_dataset(self.enter_context(store.files.open(dataset.data_key)), field, self._options)
        except OSError as error:
            if store.catalog.get(dataset_name).data_key != dataset.data_key:  # replaced meanwhile
                return self._dataset(dataset_name, field)
            detail = f"The file of dataset {quoted(dataset_name)} is missing. Upload it again."
            raise ConflictError("dataset_damaged", detail) from error
