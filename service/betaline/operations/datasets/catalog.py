"""Upload, describe, list and delete datasets."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any

from betaline.datasets.layout import check_same_columns
from betaline.datasets.parts import joined_column, write_part
from betaline.datasets.sources import Sources
from betaline.datasets.stored import joined_layout, open_dataset
from betaline.errors import ConflictError, DatasetFileError, InvalidInputError, NotFoundError, UnavailableError, invalid
from betaline.operations.answers import page
from betaline.operations.services import Services
from betaline.schemas.common import Paging, Upload
from betaline.schemas.datasets import DatasetRequest
from betaline.store import Store
from betaline.store.catalog import Part, dataset_sha256, numbered_parts
from betaline.tables.context import ReadOptions
from betaline.tables.formats.arrow import ROWS_PER_GROUP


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
    store.retire(name, replaced)
    return describe_dataset(parts), not replaced


def _check_part(new: Part, dataset: list[Part]) -> None:
    check_same_columns(joined_layout([new]), [joined_layout([part]) for part in dataset if part != new])
    joined_layout(dataset)


def get_dataset(services: Services, name: str) -> dict[str, Any]:
    parts = services.store.catalog.get(name)
    described = describe_dataset(parts)
    if len(described["parts"]) == 1 < len(parts):
        _count_levels(services, parts, described["columns"])
    return described


def _count_levels(services: Services, segments: list[Part], columns: list[dict[str, Any]]) -> None:
    """The segments of a part share levels, so their counts do not add up. A part that takes new rows is small."""
    if sum(each.summary["rows"] for each in segments) > 2 * ROWS_PER_GROUP:
        return
    dataset = open_dataset(services.store, segments, "data", ReadOptions())
    table = dataset.stored.whole(dataset.groups)
    for column in columns:
        if column["type"] == "category" and column["levels"] is None:
            with suppress(InvalidInputError, ConflictError):
                column["levels"] = len(table.column(column["name"]).labels().labels)


def list_datasets(services: Services, paging: Paging) -> dict[str, Any]:
    found = services.store.catalog.page(paging.cursor or "", paging.limit + 1)
    return page([_summarize(parts) for parts in found], paging.limit, "name")


def delete_dataset(services: Services, name: str, number: int | None = None) -> None:
    services.store.erase(name, services.store.catalog.remove(name, number))


def unless_deleted(store: Store, error: Exception) -> Exception:
    """The error or, if it comes from a file that its dataset has since let go of, the answer that it stands for."""
    with suppress(UnavailableError):
        if isinstance(error, DatasetFileError) and error.key.startswith("served/"):
            detail = "Served rows were erased or moved while this request was reading them. Try again."
            return error if store.has_file(error.key) else UnavailableError("dataset_busy", detail)
        if isinstance(error, DatasetFileError) and not store.catalog.has_file(error.key):
            detail = "The dataset was deleted, or replaced long ago, while this request was reading it."
            return NotFoundError("dataset_not_found", detail)
    return error


def _summarize(parts: list[Part]) -> dict[str, Any]:
    sizes = {key: sum(part.summary[key] for part in parts) for key in ("rows", "bytes")}
    return {"name": parts[0].name, "created_at": max(part.created_at for part in parts), **sizes}


def describe_dataset(parts: list[Part]) -> dict[str, Any]:
    by_name: dict[str, list[tuple[int, dict[str, Any]]]] = {}
    for part in parts:
        for column in part.summary["columns"]:
            by_name.setdefault(column["name"], []).append((part.summary["rows"], column))
    warnings = {tuple(notice.values()): notice for part in parts for notice in part.summary["notices"]}
    numbered = numbered_parts(parts)
    rows = {number: sum(each.summary["rows"] for each in segments) for number, segments in numbered.items()}
    readings = {
        "data" if len(numbered) == 1 else f"part {number}": segments[0].summary["reading"] | {"rows": rows[number]}
        for number, segments in numbered.items()
    }
    return _summarize(parts) | {
        "sha256": dataset_sha256(parts),
        "parts": [{"number": number, "rows": count} for number, count in rows.items()],
        "columns": [
            joined_column(columns, sum(part.summary["rows"] for part in parts)) for columns in by_name.values()
        ],
        "reading": readings,
        "warnings": list(warnings.values())[:20],
        **({"model": scored_by} if (scored_by := _scored_by(parts)) else {}),
    }


def _scored_by(parts: list[Part]) -> str | None:
    """The version whose scoring job wrote every one of these files."""
    refs = {part.summary.get("model") for part in parts}
    return refs.pop() if len(refs) == 1 else None
