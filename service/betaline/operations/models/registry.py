"""List, promote, export and delete stored models."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from betaline.engine.models.as_sql import model_as_sql
from betaline.engine.models.points import PointScale
from betaline.engine.models.predict import PredictionOptions
from betaline.errors import ConflictError, TooLargeError, invalid, quoted
from betaline.operations.answers import Answer, page
from betaline.operations.descriptions import summarize
from betaline.operations.models.baselines import baseline_document, training_baseline
from betaline.operations.services import Services, StoredModel
from betaline.schemas.audit import AuditQuery
from betaline.schemas.common import Paging
from betaline.schemas.documents import OriginDocument
from betaline.schemas.exports import ExportOptions
from betaline.schemas.models import AliasRequest
from betaline.store.registry import LATEST
from betaline.store.served import SERVED


def list_models(services: Services, paging: Paging) -> dict[str, Any]:
    found = services.store.registry.latest_versions(paging.cursor or "", paging.limit + 1)
    return page([summarize(version) for version in found], paging.limit, "name")


def list_versions(services: Services, name: str, paging: Paging) -> dict[str, Any]:
    found = services.store.registry.versions_of(name, _number_in(paging.cursor or "0"), paging.limit + 1)
    return page([summarize(version) for version in found], paging.limit, "version")


def delete_model(services: Services, ref: str, *, every_version: bool) -> None:
    if every_version == ("@" in ref):
        services.store.registry.resolve(ref)
        advice = "Drop the version or `all`." if every_version else f"Add ?all=true, or name one, as in {ref}@1."
        detail = f"It is not clear whether {quoted(ref)} means every version. {advice}"
        raise invalid("ambiguous_deletion", detail, field="all")
    removed, served = services.store.registry.remove(ref, every_version=every_version)
    services.forget({version.artifact_key for version in removed})
    for version in removed:
        services.store.files.delete(version.artifact_key, version.data_key)
    services.store.release(key for version in removed for key in version.shared_files)
    if served is not None:
        services.store.erase(SERVED + removed[0].name, served)


def set_alias(services: Services, name: str, alias: str, request: AliasRequest) -> dict[str, Any]:
    if alias == LATEST:
        raise invalid("invalid_request", "`latest` is reserved for the latest version.", field="alias")
    previous = services.store.registry.set_alias(name, alias, request.version, request.replaces)
    return {"name": name, "alias": alias, "version": request.version, "previous_version": previous}


def export_model(services: Services, ref: str, options: ExportOptions, *, as_sql: bool) -> Answer:
    stored = services.load(ref)
    keys = options.id or []
    if not as_sql and (given := list(options.model_dump(exclude_none=True))):
        raise invalid("option_not_applicable", f"`{given[0]}` needs format=sql.", field=given[0])
    for name in {"prediction", *["points"] * (options.points is not None)}.intersection(map(str.lower, keys)):
        raise invalid("invalid_request", f"`id` cannot be `{name}`, which is the result's own name.", field="id")
    scale = None if options.points is None else PointScale(**dict(options.points))
    asked = PredictionOptions(points=scale, adverse=options.adverse)
    table = [name for name in (options.table_schema, options.table or "rows") if name is not None]
    document = partial(_exported, services, stored)
    return Answer(document, model=stored.version.ref, text=lambda: model_as_sql(stored.model, table, keys, asked))


@np.errstate(all="ignore")
def _exported(services: Services, stored: StoredModel) -> dict[str, Any]:
    """The document, with where it came from and what drift needs. An imported one keeps its first origin."""
    origin = stored.document.origin or OriginDocument(model=stored.version.ref, created_at=stored.version.created_at)
    baseline = None
    with suppress(ConflictError, TooLargeError):
        baseline = baseline_document(training_baseline(services, stored))
    return stored.document.model_copy(update={"origin": origin, "baseline": baseline}).model_dump()


def list_changes(services: Services, query: AuditQuery) -> dict[str, Any]:
    before = _number_in(query.cursor) if query.cursor else None
    return page(services.store.trail.page(query.name, before, query.limit + 1), query.limit, "id")


def _number_in(cursor: str) -> int:
    if not (cursor.isascii() and cursor.isdigit() and len(cursor) < 10):
        raise invalid("invalid_request", "`cursor` must be the `next_cursor` of the page before.", field="cursor")
    return int(cursor)
