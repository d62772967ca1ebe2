"""The pages that lead a person through the store. They are for browsers, and so no part of the OpenAPI document."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from betaline.api.browsers import asks_for_home_page
from betaline.api.responses.replies import addresses_of, public_address, site_reply
from betaline.api.routers import page_forms
from betaline.api.scheduling.runtime import runtime_of
from betaline.errors import ConflictError, InvalidInputError, NotFoundError
from betaline.operations.browsing import forms, lists
from betaline.operations.browsing.choices import rows_for_comparison, rows_for_drift, rows_for_report
from betaline.operations.datasets.catalog import get_dataset
from betaline.operations.descriptions import coefficients
from betaline.operations.services import Services
from betaline.reports.addresses import PAGES, SIGN_IN
from betaline.reports.site import first_command, render

router = APIRouter(include_in_schema=False)
router.include_router(page_forms.router)

Text = Annotated[str, Query(max_length=300)]
PageNumber = Annotated[int, Query(ge=1)]
Shown = dict[str, object]

_ON_HOME_PAGE = 5  # of the datasets, and of the jobs
_TABLE_ROWS = 200


async def _page(request: Request, template: str, gather: Callable[[Services], Shown]) -> Response:
    runtime = runtime_of(request)
    to = addresses_of(request.scope)
    return await runtime.short(lambda: site_reply(render(template, to, **gather(runtime.services))))


@router.get("/")
async def home(request: Request) -> Response:
    request.scope["negotiated"] = True  # so the answer gets `Vary: Accept`
    if not asks_for_home_page(request.scope["header_map"]):
        return RedirectResponse(addresses_of(request.scope).docs)
    query = lists.ListQuery(request.query_params.get("q", ""))  # not declared, since the redirect takes any query

    def gather(services: Services) -> Shown:
        needs_key = bool(services.settings.api_keys)
        return {
            "q": query.search,
            "models": lists.models(services, query),
            "datasets": lists.datasets(services, replace(query, size=_ON_HOME_PAGE)),
            "jobs": lists.jobs(services, replace(query, size=_ON_HOME_PAGE)),
            "command": first_command(public_address(request), needs_key=needs_key),
            "needs_key": needs_key,
        }

    return await _page(request, "home", gather)


@router.get(PAGES)
@router.get(SIGN_IN)
async def back_home(request: Request) -> Response:
    return RedirectResponse(addresses_of(request.scope).home)


async def _list(
    request: Request, kind: str, find: Callable[[Services, lists.ListQuery], object], query: lists.ListQuery
) -> Response:
    return await _page(
        request, "list", lambda services: {"kind": kind, "q": query.search, "listing": find(services, query)}
    )


@router.get(f"{PAGES}/models")
async def models_page(request: Request, q: Text = "", page: PageNumber = 1) -> Response:
    return await _list(request, "models", lists.models, lists.ListQuery(q, page))


@router.get(f"{PAGES}/datasets")
async def datasets_page(request: Request, q: Text = "", page: PageNumber = 1) -> Response:
    return await _list(request, "datasets", lists.datasets, lists.ListQuery(q, page))


@router.get(f"{PAGES}/jobs")
async def jobs_page(request: Request, q: Text = "", page: PageNumber = 1) -> Response:
    return await _list(request, "jobs", lists.jobs, lists.ListQuery(q, page))


@router.get(f"{PAGES}/models/{{name}}")
async def versions_page(request: Request, name: str, page: PageNumber = 1) -> Response:
    def gather(services: Services) -> Shown:
        model = lists.model_entry(services, name.partition("@")[0])
        return {"model": model, "listing": lists.versions(services, model, lists.ListQuery(page=page))}

    return await _page(request, "model", gather)


@router.get(f"{PAGES}/versions/{{ref}}")
async def version_page(request: Request, ref: str) -> Response:
    def gather(services: Services) -> Shown:
        entry = lists.version_entry(services, ref)
        if entry.model is None:
            return {"entry": entry}
        table = coefficients(entry.model)
        stored = services.load(entry.version.ref)
        return {
            "entry": entry,
            "model": lists.model_entry(services, entry.version.name),
            "choices": rows_for_report(services, stored),
            "drift_choices": rows_for_drift(services, stored),
            "form": forms.report_form(services, addresses_of(request.scope), stored),
            "coefficients": table.take(slice(_TABLE_ROWS)).records(),
            "coefficient_count": table.rows,
        }

    return await _page(request, "version", gather)


@router.get(f"{PAGES}/datasets/{{name}}")
async def dataset_page(request: Request, name: str) -> Response:
    return await _page(
        request, "dataset", lambda services: {"dataset": get_dataset(services, name), "most": _TABLE_ROWS}
    )


@router.get(f"{PAGES}/compare")
async def compare_page(
    request: Request, champion: Text = "", challenger: Text = "", data: Text = "", where: str = ""
) -> Response:
    """Choose two versions, and then the rows. What rules a pair out is shown beside the form, to be put right."""
    pair = {"champion": champion.strip(), "challenger": challenger.strip()}

    def gather(services: Services) -> Shown:
        shown: Shown = {
            "pair": pair,
            "rows": {"data": data, "where": where},
            "suggestions": lists.suggested_refs(services, pair.values()),
        }
        try:
            choices = rows_for_comparison(services, **pair) if all(pair.values()) else None
        except (NotFoundError, InvalidInputError, ConflictError) as error:
            return shown | {"choices": None, "obstacle": error}
        form = choices and forms.comparison_form(addresses_of(request.scope), choices)
        return shown | {"choices": choices, "form": form, "obstacle": None}

    return await _page(request, "compare", gather)
