"""Turn recording on or off, read the served rows, and erase them."""

from typing import Any

import numpy as np
import pyarrow as pa

from betaline.datasets.served.cells import TYPES
from betaline.datasets.served.files import KEY
from betaline.datasets.served.ids import NO_ID, keys_of_texts
from betaline.datasets.served.joining import Join
from betaline.datasets.served.upkeep import Upkeep
from betaline.datasets.served.view import losses, served_rows
from betaline.datasets.sources import current_record
from betaline.errors import invalid
from betaline.operations.answers import Answer, Outline
from betaline.operations.datasets.downloads import DatasetDownload
from betaline.operations.services import Services
from betaline.schemas.datasets import RowRange
from betaline.schemas.served import Erasure, RecordingRequest
from betaline.store.database import timestamp
from betaline.store.served import SERVED, Recording
from betaline.tables.context import ReadOptions
from betaline.tables.writing import ResultTable


def set_recording(services: Services, name: str, request: RecordingRequest) -> dict[str, Any]:
    setting: dict[str, Any] = request.model_dump(include={"enabled", "days"}, exclude_none=True)
    if request.id is not None:
        setting["id_column"] = request.id or None
    services.store.records.configure(name, setting)
    return get_recording(services, name)


def get_recording(services: Services, name: str) -> dict[str, Any]:
    record, reader = current_record(services, name)
    recording = record.recording or Recording(name)
    matches = Join(record, reader).matches()
    without_id = sum(file.summary["without_id"] for file in record.rows)
    with_outcome = int(np.count_nonzero(matches.sources >= 0))
    lost = services.recorder.rows_lost(record.recording)
    return {
        "name": name,
        "enabled": recording.enabled,
        "days": int(recording.days) if recording.days == int(recording.days) else recording.days,
        "id": recording.id_column,
        "rows": len(matches.counts),
        "rows_without_id": without_id,
        "outcomes": matches.outcome_ids,
        "with_outcome": with_outcome,
        "pending": int(np.count_nonzero(matches.counts)) - without_id - with_outcome,
        "rows_lost": lost,
        "oldest": min((timestamp(file.summary["oldest"]) for file in record.rows), default=None),
        "newest": max((timestamp(file.summary["newest"]) for file in record.rows), default=None),
        "files": len(record.files),
        "bytes": sum(file.summary["bytes"] for file in record.files),
        "warnings": losses(name, lost),
    }


def download_served(services: Services, name: str, wanted: RowRange, *, as_json: bool) -> DatasetDownload | Answer:
    """An `Answer` if there are no rows, which a dataset never lacks."""
    record, reader = current_record(services, name)
    rows = served_rows(record, reader, "data", ReadOptions(limits=services.read_limits), as_sent=True)
    lost = services.recorder.rows_lost(record.recording)
    facts = {"rows_lost": lost, "warnings": losses(name, lost)}
    if record.rows:
        return DatasetDownload.of_open(services, rows, wanted, as_json=as_json, facts=facts)
    table = ResultTable({column: pa.nulls(0, TYPES[kind]) for column, kind in rows.stored.layout.types.items()})
    document = {"rows": table, "next_offset": None, **facts}
    return Answer(
        lambda: document, lambda: table, losses(name, lost), outline=lambda: Outline.of_records(document, "rows")
    )


def erase_served(services: Services, name: str, request: Erasure, unsplit: str | None = None) -> dict[str, Any]:
    """`unsplit` is the query's `id` before its commas parted it. If the record has that very id, it is meant."""
    store = services.store
    if request.all == (request.id is not None):
        store.records.get(name)
        detail = "Give either the `id` whose rows are to be erased, or `all=true` to erase every one."
        raise invalid("ambiguous_deletion", detail, field="id")
    services.recorder.flush()
    if request.id is not None:
        keys = keys_of_texts([unsplit] if unsplit and _has_id(services, name, unsplit) else request.id)
        return {"name": name, **Upkeep(store).erase(name, keys[keys != NO_ID])}
    record = store.records.clear(name)
    store.erase(SERVED + name, [file.data_key for file in record.files])
    rows, outcomes = (sum(file.rows for file in files) for files in (record.rows, record.outcomes))
    return {"name": name, "rows": rows, "outcomes": outcomes}


def _has_id(services: Services, name: str, text: str) -> bool:
    record, reader = current_record(services, name)
    (key,) = keys_of_texts([text])
    return any((group[KEY].to_numpy() == key).any() for group in reader.groups(record.files, {KEY: "int64"}))
