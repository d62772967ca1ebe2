"""Fit a model and store it as the next version of its name."""

import hashlib
from dataclasses import asdict, replace
from functools import partial
from time import perf_counter

import orjson
import pyarrow as pa

from betaline.datasets.keeping import NOT_KEPT, Keeper
from betaline.datasets.provenance import provenance_of
from betaline.datasets.rows import Sent, open_rows
from betaline.datasets.served.view import ServedRows
from betaline.datasets.sources import open_served
from betaline.datasets.stored import OpenDataset
from betaline.datasets.training import training_rows
from betaline.engine.data.dataset import Dataset
from betaline.engine.models.model import Model
from betaline.operations.answers import Answer, refuse_warnings
from betaline.operations.descriptions import model_answer
from betaline.operations.documents import document_of
from betaline.operations.jobs import Ticket
from betaline.operations.models.recipes import make_recipe, requested_formula, requested_method, with_flags_declared
from betaline.operations.models.refit import UnnamedEventRefit
from betaline.operations.models.saving import save
from betaline.operations.services import Services
from betaline.runtime.progress import stage
from betaline.schemas.common import TableRequest, Upload
from betaline.schemas.documents import ProvenanceDocument
from betaline.schemas.models import FitRequest
from betaline.store.registry import FilesGoneError
from betaline.store.served import SERVED
from betaline.tables.context import ReadOptions
from betaline.tables.table import Table

_MANY_CELLS = 2**20


def check_fit(services: Services, request: FitRequest) -> FitRequest:
    """Make the checks that need no rows, so that a bad request is refused before it becomes a job."""
    requested_formula(request)
    requested_method(request)
    if isinstance(request.data, str) and request.data.startswith(SERVED):
        open_served(services, request.data, "data", ReadOptions())
    elif isinstance(request.data, str):
        services.store.catalog.get(request.data)
    return request


def fit(
    services: Services, request: FitRequest, idempotency_key: str | None = None, ticket: Ticket | None = None
) -> Answer:
    started = perf_counter()
    store = services.store
    formula, formula_text = requested_formula(request)
    method = requested_method(request)
    stage(0.15)
    with open_rows(services, Sent(request)) as sent:
        table, dataset, origin = sent.table, sent.dataset, sent.origin
        formula, formula_text = with_flags_declared(formula, formula_text, table, dataset)
        own = dataset.own_columns if isinstance(dataset, ServedRows) else ()  # no new row comes with its prediction
        recipe = make_recipe(request, formula, method, table, partial(_head, table, dataset), own)
        rows = training_rows(sent, recipe)
    notices, readings = sent.notices, sent.readings
    if isinstance(request.data, Upload) and table.context.reading.format == "csv":
        request.data.file.close()  # its cells have been copied out, and the fit needs the room
    # The text of a large file need not outlive its numbers.
    table.context.all_text = None
    is_large_text = table.context.reading.format == "csv" and table.rows * len(table.names) >= _MANY_CELLS
    del table, sent
    if is_large_text:
        pa.default_memory_pool().release_unused()
    keep = rows.keeping(request.keep_data)
    # Only a key ever looks at the fingerprint. Without one, the rows can be hashed during the fit.
    fingerprint = _fingerprint(request, rows.identity()) if idempotency_key else None
    read = perf_counter()
    if fingerprint and (earlier := store.registry.replayed(request.name, idempotency_key, fingerprint)):
        if ticket is not None:
            ticket.succeed_alone({"model": earlier.ref})
        return model_answer(
            services.open(earlier), timings={"read": read - started, "fit": 0, "store": 0}, replayed=True
        )

    with Keeper(store, rows) as keeper:
        writing = keeper.keep(None if isinstance(dataset, ServedRows) else dataset) if keep else None
        data_sha256 = keeper.hash(is_kept=keep)
        stage(0.9)
        model = rows.train()
        model = replace(model, notices=tuple(dict.fromkeys((*notices, *model.notices))))
        if model.classes and isinstance(request, UnnamedEventRefit):
            model = replace(model, classes=replace(model.classes, named=False))
        if request.strict:
            refuse_warnings(model.notices, "fit", request.allow)
        fitted = perf_counter()

        stage(0.99, pace=0.5)
        document = document_of(
            model,
            name=request.name,
            formula=model.encoding.formula if model.steps else formula_text,
            description=request.description,
            tags=request.tags,
            data_sha256=data_sha256(),
            source=origin,
            provenance=dataset and _provenance(model, rows.partitions(), dataset),
            reading={name: asdict(reading) for name, reading in readings.items()},
        )
        save_with = partial(
            save, services, document, model, "model.fit", idempotency=(idempotency_key, fingerprint), ticket=ticket
        )
        kept = NOT_KEPT if writing is None else writing.result()
        try:
            stored, replayed = save_with(kept)
        except FilesGoneError:  # the dataset changed during the fit, so the model needs a copy after all
            store.files.delete(kept.key)
            stored, replayed = save_with(keeper.keep(None).result())
    timings = {"read": read - started, "fit": fitted - read, "store": perf_counter() - fitted}
    return model_answer(stored, timings=timings, replayed=replayed)


def _provenance(model: Model, rows: Dataset, dataset: OpenDataset) -> ProvenanceDocument:
    return dataset.provenance if isinstance(dataset, ServedRows) else provenance_of(model, rows, dataset)


def _head(table: Table, dataset: OpenDataset | None) -> Table:
    return table if dataset is None else dataset.stored.whole(dataset.groups[:1])


def _fingerprint(request: FitRequest, rows: str) -> str:
    """What makes two requests the same fit. Defaults are left out, so that a new field does not change it."""
    fields = request.model_dump(exclude={"data", *TableRequest.model_fields}, exclude_defaults=True)
    fields["positive_class"] = str(request.positive_class)
    return hashlib.sha256(orjson.dumps([fields, rows], option=orjson.OPT_SORT_KEYS)).hexdigest()
