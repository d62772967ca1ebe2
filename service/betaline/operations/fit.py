"""Fit a model and store it as the next version of its name."""

import hashlib
from dataclasses import asdict, replace
from time import perf_counter

import orjson

from betaline.engine.training import train
from betaline.errors import Fault, InvalidInputError
from betaline.operations.answers import Answer
from betaline.operations.describe import model_answer
from betaline.operations.documents import document_of
from betaline.operations.frames import frame_sha256, training_frame
from betaline.operations.recipes import make_recipe, requested_formula, requested_options
from betaline.operations.saving import save
from betaline.operations.services import Services
from betaline.operations.sources import Sources
from betaline.schemas.common import TableRequest
from betaline.schemas.models import FitRequest


def fit(services: Services, request: FitRequest, idempotency_key: str | None = None) -> Answer:
    started = perf_counter()
    formula, formula_text = requested_formula(request)
    options = requested_options(request)
    with Sources(services, request) as sources:
        table = sources.table("data")
        recipe = make_recipe(request, formula, options, table)
        frame = training_frame(table, recipe)
    del table  # the text of a large file need not outlive its numbers
    data_sha256 = frame_sha256(frame)
    fingerprint = _fingerprint(request, data_sha256)
    read = perf_counter()
    if idempotency_key and (earlier := services.store.registry.replayed(request.name, idempotency_key, fingerprint)):
        return model_answer(
            services.open(earlier), timings={"read": read - started, "fit": 0, "store": 0}, replayed=True
        )

    model = train(recipe, frame)
    model = replace(model, notices=(*sources.notices, *model.notices))
    if request.strict and model.notices:
        faults = [Fault(f"{notice.code}: {notice.message}", "strict") for notice in model.notices]
        codes = ", ".join(dict.fromkeys(notice.code for notice in model.notices))
        raise InvalidInputError("strict_warnings", f"Nothing was stored, as the fit has warnings: {codes}.", faults)
    fitted = perf_counter()

    document = document_of(
        model,
        name=request.name,
        formula=model.encoding.formula if options.select else formula_text,
        description=request.description,
        tags=request.tags,
        data_sha256=data_sha256,
        reading={name: asdict(reading) for name, reading in sources.readings.items()},
    )
    keep = services.settings.keep_data if request.keep_data is None else request.keep_data
    stored, replayed = save(services, document, model, frame if keep else None, idempotency_key, fingerprint)
    timings = {"read": read - started, "fit": fitted - read, "store": perf_counter() - fitted}
    return model_answer(stored, timings=timings, replayed=replayed)


def _fingerprint(request: FitRequest, data_sha256: str) -> str:
    """What makes two requests the same fit. Defaults are left out, so that a new field does not change it."""
    fields = request.model_dump(exclude={"data", *TableRequest.model_fields}, exclude_defaults=True)
    fields["positive_class"] = str(request.positive_class)
    return hashlib.sha256(orjson.dumps([fields, data_sha256], option=orjson.OPT_SORT_KEYS)).hexdigest()
