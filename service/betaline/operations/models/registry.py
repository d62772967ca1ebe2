"""List, promote, export and delete stored models."""

from typing import Any

from betaline.engine.models.as_sql import model_as_sql
from betaline.errors import invalid, quoted
from betaline.operations.answers import Answer, page
from betaline.operations.descriptions import summarize
from betaline.operations.services import Services
from betaline.schemas.audit import AuditQuery
from betaline.schemas.common import Paging
from betaline.schemas.exports import ExportOptions
from betaline.schemas.models import AliasRequest
from betaline.store.registry import LATEST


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
    removed = services.store.registry.remove(ref, every_version=every_version)
    services.forget({version.artifact_key for version in removed})
    for version in removed:
        services.store.files.delete(version.artifact_key, version.data_key)
    services.store.release(key for version in removed for key in version.shared_files)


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
    if "prediction" in map(str.lower, keys):
        raise invalid("invalid_request", "`id` cannot be `prediction`, which is the result's own name.", field="id")
    table = [name for name in (options.table_schema, options.table or "rows") if name is not None]
    return Answer(
        stored.document.model_dump, model=stored.version.ref, text=lambda: model_as_sql(stored.model, table, keys)
    )


def list_changes(services: Services, query: AuditQuery) -> dict[str, Any]:
    before = _number_in(query.cursor) if query.cursor else None
    return page(services.store.trail.page(query.name, before, query.limit + 1), query.limit, "id")


def _number_in(cursor: str) -> int:
    if not (cursor.isascii() and cursor.isdigit() and len(cursor) < 10):
        raise invalid("invalid_request", "`cursor` must be the `next_cursor` of the page before.", field="cursor")
    return int(cursor)
