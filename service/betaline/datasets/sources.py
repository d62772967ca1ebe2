"""Open the tables of a request, however they were sent."""

import hashlib
from collections.abc import Collection
from contextlib import ExitStack, nullcontext
from contextvars import ContextVar
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any

from betaline.datasets.access import DataAccess
from betaline.datasets.served.files import FileReader, open_record
from betaline.datasets.served.view import ServedRows, losses, served_rows
from betaline.datasets.stored import OpenDataset, open_dataset
from betaline.errors import ConflictError, InvalidInputError, NotFoundError, Notice, invalid, quoted
from betaline.schemas.common import TableRequest, Upload, is_several
from betaline.schemas.documents import SourceDocument
from betaline.store.catalog import dataset_sha256
from betaline.store.served import SERVED, Kind, Record
from betaline.tables.context import Context, Reading, ReadLimits, ReadOptions
from betaline.tables.files import read_file
from betaline.tables.formats.json_tables import json_table
from betaline.tables.formats.packing import PackedTable
from betaline.tables.table import Table

_MOST_HELD_OPEN = 16

# A record grows all the time, so a request that opens it twice is given the same moment of it.
_open_record: ContextVar[tuple[Record, FileReader] | None] = ContextVar("open_record", default=None)


def names_a_dataset(source: Any) -> bool:
    return isinstance(source, str) or (is_several(source) and any(isinstance(item, str) for item in source))


def read_options(
    access: DataAccess, request: TableRequest, na_values: tuple[str, ...], table: str = "data"
) -> ReadOptions:
    return _with_markers(request.read_options(access.read_limits, table), na_values)


def current_record(
    access: DataAccess, name: str, kinds: Collection[Kind] = ("rows", "outcomes")
) -> tuple[Record, FileReader]:
    """What a model has served, including all that this worker has answered."""
    access.recorder.flush()
    return open_record(access.store, name, kinds)


def open_served(access: DataAccess, name: str, field: str, options: ReadOptions) -> ServedRows:
    """For a `name` such as `served:scorecard`."""
    name = name.removeprefix(SERVED)
    if "@" in name:
        detail = f"`{field}` takes a model's name after {SERVED}, not a version. Choose one with where=version == 3."
        raise invalid("invalid_request", detail, field=field)
    opened = _open_record.get()
    record, reader = opened if opened and opened[0].name == name else current_record(access, name)
    if not record.rows:
        is_on = record.recording is not None and record.recording.enabled
        advice = "" if is_on else f" Turn recording on with PUT /v1/models/{name}/recording."
        raise invalid("no_rows", f"The record of {quoted(name)} holds no rows.{advice}", field=field)
    return served_rows(record, reader, field, options)


def _with_markers(options: ReadOptions, na_values: tuple[str, ...]) -> ReadOptions:
    return replace(options, na_values=(*options.na_values, *na_values)) if na_values else options


class SentSources(ExitStack):
    """The tables that a request holds itself, which need no store. Remembers how each was read."""

    def __init__(self, limits: ReadLimits, request: TableRequest, na_values: tuple[str, ...] = ()) -> None:
        """`na_values` are a model's codes for missing, which are added to those of the request."""
        super().__init__()
        self._limits = limits
        self._request = request
        self._na_values = na_values
        self._contexts: list[Context] = []

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> bool | None:
        """Add advice on encodings to an error, since a name that is not found may only have been misread."""
        if isinstance(error, InvalidInputError) and not error.detail.isascii():
            advice = next((context.encoding_advice for context in self._contexts if context.encoding_assumed), "")
            if advice not in error.detail:
                error.detail += f" {advice}"
        return super().__exit__(kind, error, traceback)

    @property
    def notices(self) -> list[Notice]:
        return [notice for context in self._contexts for notice in context.notices]

    @property
    def readings(self) -> dict[str, Reading]:
        return {
            context.name: context.reading
            for context in self._contexts
            if (context.from_file and not context.options.as_file) or context.reading.format != "json"
        }

    def table(self, field: str) -> Table:
        tables = self.tables(field)
        if len(tables) > 1:
            raise invalid("repeated_field", f"`{field}` takes one table, not {len(tables)}.", field=field)
        return tables[0]

    def tables(self, field: str) -> list[Table]:
        """Several files, or the names of several datasets, may share a field."""
        source = getattr(self._request, field)
        if not is_several(source):
            return [self._open(source, field)]
        names = [f"{field}[{number}]" for number in range(1, len(source) + 1)] if len(source) > 1 else [field]
        return [self._open(item, name) for item, name in zip(source, names, strict=True)]

    def _open(self, source: Any, name: str) -> Table:
        options = _with_markers(self._request.read_options(self._limits, name), self._na_values)
        if isinstance(source, Upload):
            source.file.seek(0)
            table = read_file(source.file, name, replace(options, charset=source.charset))
            table.file_name = source.name and PureWindowsPath(source.name).name
        elif isinstance(source, str):
            table = self._dataset(source, name, options)
            table.file_name = source
        elif isinstance(source, Table):
            table = source
        elif isinstance(source, PackedTable):
            table = source.table(Context(name, options))
        else:
            table = json_table(source, Context(name, options))
        self._contexts.append(table.context)
        return table

    def _dataset(self, name: str, field: str, options: ReadOptions) -> Table:
        raise NotFoundError("dataset_not_found", f"There is no dataset {quoted(name)}: only a server stores datasets.")


class Sources(SentSources):
    """Also opens stored datasets. One stays open, even if it is replaced, until this closes."""

    def __init__(self, access: DataAccess, request: TableRequest, na_values: tuple[str, ...] = ()) -> None:
        super().__init__(access.read_limits, request, na_values)
        self._access = access
        self.dataset: OpenDataset | None = None  # the last one read
        self.origin: SourceDocument | None = None  # its name and digest

    def _dataset(self, name: str, field: str, options: ReadOptions) -> Table:
        if name.startswith(SERVED):
            return self._served(name, field, options)
        store = self._access.store
        parts = store.catalog.get(name)
        self.dataset = dataset = open_dataset(store, parts, field, options)
        self.origin = SourceDocument(dataset=name, sha256=dataset_sha256(parts))
        if len(parts) > _MOST_HELD_OPEN:
            return dataset.stored.whole(dataset.groups)
        try:
            files = {part.data_key: self.enter_context(dataset.stored.open(part.data_key)) for part in parts}
        except ConflictError:
            if store.catalog.get(name) != parts:  # replaced meanwhile
                return self._dataset(name, field, options)
            raise
        return replace(dataset.stored, open=lambda key: nullcontext(files[key])).whole(dataset.groups)

    def _served(self, name: str, field: str, options: ReadOptions) -> Table:
        self.dataset = rows = open_served(self._access, name, field, options)
        self.callback(_open_record.reset, _open_record.set((rows.record, rows.join.reader)))
        self.origin = SourceDocument(dataset=name, sha256=hashlib.sha256(rows.identity.encode()).hexdigest())
        table = rows.stored.whole(rows.groups)
        table.context.notices += losses(rows.record.name, self._access.recorder.rows_lost(rows.record.recording))
        return table
