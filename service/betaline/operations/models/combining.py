"""Store the product of several models as a version of its own."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from betaline.datasets.frames import scoring_frame
from betaline.datasets.kept import Kept
from betaline.datasets.rows import Sent, kept_frames, open_rows
from betaline.engine.diagnostics.drift import Baseline, is_banded_by_level, measure_baseline
from betaline.engine.diagnostics.drift_bands import Intervals
from betaline.engine.formula.grammar import parse_formula
from betaline.engine.formula.syntax import Variable
from betaline.engine.models.combination import combine, usual_target
from betaline.engine.models.model import Model
from betaline.errors import ConflictError, InvalidInputError, NotFoundError, Notice, TooLargeError, invalid
from betaline.operations.answers import Answer
from betaline.operations.descriptions import model_answer
from betaline.operations.documents import document_of, parts_from
from betaline.operations.models.baselines import baseline_document, training_baseline
from betaline.operations.models.saving import save
from betaline.operations.services import Services, StoredModel
from betaline.schemas.combinations import CombinationRequest
from betaline.schemas.documents import MOST_PARTS, FitDocument, OriginDocument
from betaline.schemas.monitoring import DriftRequest

_ROWS_UNAVAILABLE = (ConflictError, InvalidInputError, NotFoundError, TooLargeError)


@np.errstate(all="ignore")
def combine_models(services: Services, request: CombinationRequest, idempotency_key: str | None = None) -> Answer:
    stored = [services.load(ref) for ref in request.multiply]
    copies = [copy for each in stored for copy in each.document.multiply or [_copy(each)]]
    if len(copies) > MOST_PARTS:
        detail = f"The product would have {len(copies)} parts, and the most is {MOST_PARTS}."
        raise invalid("not_combinable", detail, field="multiply")
    parts = parts_from(copies)
    inherited = [each.document.target for each in stored if each.document.multiply]
    target = request.target or next(iter(inherited), None) or usual_target([model for _, model in parts])
    model = combine(parts, _parsed(target), request.power)
    baseline = _baseline(services, model, stored)
    if baseline is None:
        message = "The parts' training rows are not at hand, so a request for drift needs its own `baseline`."
        model = replace(model, notices=(Notice("no_baseline", message),))
    document = document_of(
        model,
        formula=model.encoding.formula,
        multiply=copies,
        baseline=baseline and baseline_document(baseline),
        **request.model_dump(include={"name", "description", "tags"}),
    )
    fingerprint = hashlib.sha256(request.model_dump_json(exclude_unset=True).encode()).hexdigest()
    idempotency = idempotency_key, idempotency_key and fingerprint
    saved, replayed = save(services, document, model, "model.combine", idempotency=idempotency)
    return model_answer(saved, replayed=replayed)


def _copy(stored: StoredModel) -> FitDocument:
    origin = OriginDocument(model=stored.version.ref, created_at=stored.version.created_at)
    own = {name: getattr(stored.document, name) for name in FitDocument.model_fields}
    return FitDocument.model_validate(own | {"origin": origin, "baseline": None})


def _parsed(target: str) -> Variable:
    try:
        return parse_formula(f"{target} ~ 1").target
    except InvalidInputError as error:
        raise invalid(error.code, f"`target` is not a formula's left side. {error.detail}", field="target") from None


def _baseline(services: Services, model: Model, parts: Sequence[StoredModel]) -> Baseline | None:
    """The book is the rows of the part that was fitted to the most: those it kept, or else its source dataset's."""
    parts = sorted(parts, key=lambda part: -part.document.rows_used)
    book = parts[0]
    if all(book.model.needs.types.get(name, set()) >= types for name, types in model.needs.types.items()):
        with suppress(*_ROWS_UNAVAILABLE):
            return measure_baseline(model, kept_frames(services, Kept(book)))
    if (source := book.document.source) is not None:
        request, where = DriftRequest.model_validate({"data": source.dataset}), book.model.recipe.where
        with suppress(*_ROWS_UNAVAILABLE), open_rows(services, Sent(request, model.recipe.na_values)) as rows:
            frames = rows.for_scoring([model], where).frames(partial(scoring_frame, model=model, where=where))
            return measure_baseline(model, frames)
    return _baseline_of_inputs(services, model, parts)


def _baseline_of_inputs(services: Services, model: Model, parts: Sequence[StoredModel]) -> Baseline | None:
    """Each input's counts from the first part that has them. No row has every input, so none has a prediction."""
    found = {}
    for part in reversed(parts):
        with suppress(*_ROWS_UNAVAILABLE):
            own = training_baseline(services, part)
            names = part.model.encoding.input_named
            for name, kind, *counted in zip(names, is_banded_by_level(part.model), own.bands, own.counts, strict=False):
                found[name, kind] = counted
    wanted = list(zip(model.encoding.input_named, is_banded_by_level(model), strict=False))
    if not wanted or not all(key in found for key in wanted):
        return None
    bands, counts = zip(*(found[key] for key in wanted), strict=True)
    return Baseline([*bands, Intervals([], None)], [*counts, np.array([0, 0, max(each.sum() for each in counts)])])
