"""Fit a model and store it as the next version of its name."""

import hashlib
from contextlib import nullcontext
from dataclasses import asdict, replace
from time import perf_counter

import orjson

from betaline.engine.numerics.progress import stage
from betaline.errors import Fault, InvalidInputError
from betaline.operations.answers import Answer
from betaline.operations.describe import model_answer
from betaline.operations.documents import document_of
from betaline.operations.jobs import Ticket
from betaline.operations.recipes import make_recipe, requested_formula, requested_method
from betaline.operations.saving import save
from betaline.operations.services import Services
from betaline.operations.sources import Sources
from betaline.operations.training_rows import training_rows
from betaline.schemas.common import TableRequest
from betaline.schemas.models import FitRequest


def check_fit(services: Services, request: FitRequest) -> FitRequest:
    """Whatever can be refused before a job is made."""
    requested_formula(request)
    requested_method(request)
    if isinstance(request.data, str):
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
    with Sources(services, request) as sources:
        table = sources.table("data")
        rows = training_rows(services, make_recipe(request, formula, method, table), table, sources.dataset)
    del table  # the text of a large file need not outlive its numbers
    keep = rows.keeping(request.keep_data)
    fingerprint = _fingerprint(request, rows.identity)
    read = perf_counter()
    if idempotency_key and (earlier := store.registry.replayed(request.name, idempotency_key, fingerprint)):
        if ticket is not None:
            ticket.succeed_alone({"model": earlier.ref})
        return model_answer(
            services.open(earlier), timings={"read": read - started, "fit": 0, "store": 0}, replayed=True
        )

    stage(0.9)
    model = rows.train()
    model = replace(model, notices=tuple(dict.fromkeys((*sources.notices, *model.notices))))
    if request.strict and model.notices:
        faults = [Fault(f"{notice.code}: {notice.message}", "strict") for notice in model.notices]
        codes = ", ".join(dict.fromkeys(notice.code for notice in model.notices))
        raise InvalidInputError("strict_warnings", f"Nothing was stored, as the fit has warnings: {codes}.", faults)
    fitted = perf_counter()

    stage(0.99, pace=0.5)
    data_key = store.new_key("training") if keep else None
    with store.staging(data_key):
        with nullcontext() if data_key is None else store.files.writing(data_key) as path:
            data_sha256 = rows.finish(path)
        document = document_of(
            model,
            name=request.name,
            formula=model.encoding.formula if model.steps else formula_text,
            description=request.description,
            tags=request.tags,
            data_sha256=data_sha256,
            source=sources.origin,
            reading={name: asdict(reading) for name, reading in sources.readings.items()},
        )
    stored, replayed = save(services, document, model, "model.fit", data_key, (idempotency_key, fingerprint), ticket)
    timings = {"read": read - started, "fit": fitted - read, "store": perf_counter() - fitted}
    return model_answer(stored, timings=timings, replayed=replayed)


def _fingerprint(request: FitRequest, rows: str) -> str:
    """What makes two requests the same fit. Defaults are left out, so that a new field does not change it."""
    fields = request.model_dump(exclude={"data", *TableRequest.model_fields}, exclude_defaults=True)
    fields["positive_class"] = str(request.positive_class)
    return hashlib.sha256(orjson.dumps([fields, rows], option=orjson.OPT_SORT_KEYS)).hexdigest()
