"""Upload, describe, list and delete datasets."""

import hashlib
from dataclasses import asdict, replace
from functools import partial
from math import inf
from pathlib import Path
from typing import IO, Any

import numpy as np

from betaline.engine.numerics.arrays import Ints
from betaline.errors import invalid
from betaline.operations.answers import Answer, Outline, check_result_size, page
from betaline.operations.frames import row_filter, rows_where
from betaline.operations.row_groups import OpenDataset, joined_layout, open_dataset
from betaline.operations.services import Services
from betaline.operations.sources import Sources
from betaline.schemas.common import Paging, Upload
from betaline.schemas.datasets import DatasetRequest, RowRange
from betaline.store.catalog import Part, dataset_sha256
from betaline.store.files import Files
from betaline.tables.context import ReadOptions
from betaline.tables.datasets import write_dataset
from betaline.tables.layout import check_same_columns
from betaline.tables.table import Table
from betaline.tables.writing import ResultTable

_JSON_ROWS = 1000


def write_part(files: Files, key: str, upload: IO[bytes] | Table, options: ReadOptions) -> dict[str, Any]:
    """Returns the summary that the registry keeps."""
    with files.writing(key) as path:
        return asdict(write_dataset(upload, options, path)) | file_facts(path)


def file_facts(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        return {"bytes": path.stat().st_size, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}


def put_dataset(
    services: Services, name: str, request: DatasetRequest, number: int | None = None
) -> tuple[dict[str, Any], bool]:
    """The whole dataset or, with `number`, one part. Returns the description, and whether nothing was replaced."""
    if isinstance(request.data, str):
        raise invalid("invalid_request", "`data` must be a table here, not the name of one.", field="data")
    store, largest = services.store, services.settings.max_dataset_bytes
    on_disk = replace(
        services.read_limits, max_unpacked_bytes=largest, unpacked_setting="max_dataset_bytes", max_rows=inf
    )
    key = store.new_key("datasets")
    with Sources(services, request) as sources:
        upload = request.data.file if isinstance(request.data, Upload) else sources.table("data")
        charset = request.data.charset if isinstance(request.data, Upload) else None
        summary = write_part(store.files, key, upload, replace(request.read_options(on_disk), charset=charset))
        part = Part(name, 1 if number is None else number, summary, key)
    with store.staging(key):
        if number is None:
            parts, replaced = [part], store.catalog.put(name, [part])
        else:
            parts, replaced = store.catalog.put_part(part, partial(_check_part, part))
    store.retire(replaced)
    return describe_dataset(parts), not replaced


def _check_part(new: Part, dataset: list[Part]) -> None:
    check_same_columns(joined_layout([new]), [joined_layout([part]) for part in dataset if part.number != new.number])
    joined_layout(dataset)


def get_dataset(services: Services, name: str) -> dict[str, Any]:
    return describe_dataset(services.store.catalog.get(name))


def read_rows(services: Services, name: str, wanted: RowRange, *, as_json: bool) -> Answer:
    dataset = open_dataset(
        services.store, services.store.catalog.get(name), "data", ReadOptions(limits=services.read_limits)
    )
    total = sum(group.rows for group in dataset.groups)
    where = row_filter(wanted.where)
    passing = range(total) if where is None else np.flatnonzero(rows_where(dataset.stored.whole(dataset.groups), where))
    stop = wanted.offset + (wanted.limit or (_JSON_ROWS if as_json else total))
    chosen = passing[wanted.offset : stop]
    check_result_size(len(chosen) * len(dataset.stored.layout.types), services.settings, as_json=as_json)
    table = _rows_at(dataset, np.asarray(chosen, dtype=np.int64))
    document: dict[str, Any] = {"rows": table, "next_offset": stop if stop < len(passing) else None}
    document |= {} if where is None else {"filtered": total - len(passing)}
    return Answer(lambda: document, lambda: table, outline=partial(Outline.of_records, document, "rows"))


def _rows_at(dataset: OpenDataset, positions: Ints) -> ResultTable:
    """`positions` rise. Only the row groups that hold them are read."""
    starts = np.array([group.first_row - 1 for group in dataset.groups])
    homes = np.searchsorted(starts, positions, "right") - 1
    needed, within = np.unique(homes, return_inverse=True)
    groups = [dataset.groups[at] for at in needed.tolist()] or dataset.groups[-1:]
    starts_as_read = np.cumsum([0, *(group.rows for group in groups)])
    as_read = positions - starts[homes] + starts_as_read[within]
    stored = dataset.stored.whole(groups)
    return ResultTable({name: stored.column(name).arrow().take(as_read) for name in stored.names})


def list_datasets(services: Services, paging: Paging) -> dict[str, Any]:
    found = services.store.catalog.page(paging.cursor or "", paging.limit + 1)
    return page([_summarize(parts) for parts in found], paging.limit, "name")


def delete_dataset(services: Services, name: str, number: int | None = None) -> None:
    services.store.release(services.store.catalog.remove(name, number))


def _summarize(parts: list[Part]) -> dict[str, Any]:
    sizes = {key: sum(part.summary[key] for part in parts) for key in ("rows", "bytes")}
    return {"name": parts[0].name, "created_at": max(part.created_at for part in parts), **sizes}


def describe_dataset(parts: list[Part]) -> dict[str, Any]:
    by_name: dict[str, list[tuple[int, dict[str, Any]]]] = {}
    for part in parts:
        for column in part.summary["columns"]:
            by_name.setdefault(column["name"], []).append((part.summary["rows"], column))
    warnings = {tuple(notice.values()): notice for part in parts for notice in part.summary["notices"]}
    fields = ["data"] if len(parts) == 1 else [f"part {part.number}" for part in parts]
    return _summarize(parts) | {
        "sha256": dataset_sha256(parts),
        "parts": [{"number": part.number, "rows": part.summary["rows"]} for part in parts],
        "columns": [
            joined_column(columns, sum(part.summary["rows"] for part in parts)) for columns in by_name.values()
        ],
        "reading": {field: part.summary["reading"] for field, part in zip(fields, parts, strict=True)},
        "warnings": list(warnings.values())[:20],
    }


def joined_column(parts: list[tuple[int, dict[str, Any]]], total_rows: int) -> dict[str, Any]:
    """From the rows and the summary of each part that has the column. Levels are unknown for several."""
    first, *others = filled = [column for rows, column in parts if column["missing"] < rows] or [parts[0][1]]
    joined = first | {"missing": total_rows - sum(rows - column["missing"] for rows, column in parts)}
    if not others:
        return joined
    alike = all(column["type"] == first["type"] for column in others)
    ranged = alike and all(column["min"] is not None for column in filled)
    return joined | {
        "type": first["type"] if alike else "category",
        "min": min(column["min"] for column in filled) if ranged else None,
        "max": max(column["max"] for column in filled) if ranged else None,
        "levels": None,
        "problem": next(filter(None, (column["problem"] for column in filled)), None),
    }
