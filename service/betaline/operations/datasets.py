"""Upload, describe, list and delete datasets."""

from dataclasses import asdict
from typing import Any

from betaline.errors import invalid
from betaline.operations.answers import page
from betaline.operations.services import Services
from betaline.operations.sources import Sources
from betaline.schemas.common import Paging, Upload
from betaline.schemas.datasets import DatasetRequest
from betaline.store.catalog import Dataset
from betaline.tables.datasets import write_dataset


def put_dataset(services: Services, name: str, request: DatasetRequest) -> tuple[dict[str, Any], bool]:
    """The description, and whether the name is new."""
    if isinstance(request.data, str):
        raise invalid("invalid_request", "`data` must be a table here, not the name of one.", field="data")
    files, options = services.store.files, request.read_options(services.settings.max_dataset_bytes)
    key = files.new_key("datasets")
    with Sources(services, request) as sources, files.writing(key) as path:
        upload = request.data.file if isinstance(request.data, Upload) else sources.table("data")
        written = write_dataset(upload, options, path)
        size = path.stat().st_size
    summary = {
        "rows": written.rows,
        "bytes": size,
        "columns": [asdict(column) for column in written.columns],
        "reading": {"data": asdict(written.reading)},
        "warnings": [asdict(notice) for notice in written.notices],
    }
    try:
        dataset, replaced = services.store.catalog.put(name, summary, key)
    except Exception:
        files.delete(key)
        raise
    files.delete(replaced)
    return _describe(dataset), replaced is None


def get_dataset(services: Services, name: str) -> dict[str, Any]:
    return _describe(services.store.catalog.get(name))


def list_datasets(services: Services, paging: Paging) -> dict[str, Any]:
    described = map(_describe, services.store.catalog.page(paging.cursor or "", paging.limit + 1))
    items = [{key: dataset[key] for key in ("name", "created_at", "rows", "bytes")} for dataset in described]
    return page(items, paging.limit, "name")


def delete_dataset(services: Services, name: str) -> None:
    services.store.files.delete(services.store.catalog.remove(name))


def _describe(dataset: Dataset) -> dict[str, Any]:
    return {"name": dataset.name, "created_at": dataset.created_at, **dataset.summary}
