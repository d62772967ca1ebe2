"""The pages' forms. Each address shows its form, or answers it: a POST brings files, and a GET names stored rows."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from betaline.api.browsers import is_browsing
from betaline.api.middleware.report_links import ASKED
from betaline.api.requests.payloads import Payload, validated
from betaline.api.responses.problems import problem_document
from betaline.api.responses.replies import addresses_of, reply, site_reply
from betaline.api.scheduling.runtime import runtime_of
from betaline.errors import BetalineError, UnavailableError, invalid, quoted
from betaline.operations.answers import Answer
from betaline.operations.browsing import forms
from betaline.operations.browsing.choices import KEPT, compare_on_chosen_rows, rows_for_comparison
from betaline.operations.browsing.links import Asked
from betaline.operations.browsing.one_row import input_fields, score_form, score_row, typed_row
from betaline.operations.diagnostics.drift import watch_drift
from betaline.operations.risk.backtests import backtest_portfolio
from betaline.operations.risk.delivery import RiskResult, deliver
from betaline.operations.risk.portfolios import measure_portfolio
from betaline.operations.risk.results import estimate_betas
from betaline.operations.services import Services
from betaline.reports.addresses import PAGES, Addresses
from betaline.reports.forms import Form
from betaline.reports.site import render
from betaline.schemas.common import Upload
from betaline.schemas.diagnostics import ReportOptions, ReportRequest
from betaline.schemas.monitoring import ComparisonRequest, DriftRequest
from betaline.schemas.portfolios import BacktestRequest
from betaline.schemas.predictions import PredictRequest
from betaline.schemas.risk import BetasRequest, PortfolioRequest, RiskRequest

router = APIRouter(include_in_schema=False)

FormOf = Callable[[Services, Addresses], Form]

_METHODS = ["GET", "POST"]
_IN_THE_ACTION = "models"


def _form_page(
    request: Request, form: Form, typed: Mapping[str, str], error: BetalineError | None = None, **shown: Any
) -> Response:
    problem = None
    if error is not None:
        if isinstance(error, UnavailableError) or not is_browsing(request.scope["header_map"]):
            raise error
        problem = problem_document(error)
        request.scope["problem_code"] = problem["code"]
    template = "score" if shown else "form"
    page = render(template, addresses_of(request.scope), form=form, typed=typed, problem=problem, **shown)
    return site_reply(page, problem["status"] if problem else 200, {"Vary": "Accept"})


def _filled_in(payload: Payload, form: Form) -> Payload:
    """Without its empty fields. A file replaces the dataset that is selected beside it."""
    files = {name for name, value in payload.items if isinstance(value, Upload)}
    items = [
        (name, value if isinstance(value, Upload) else value.strip())
        for name, value in (*payload.query, *payload.items)
        if isinstance(value, Upload) or (value.strip() and not (name in files and name in form.tables))
    ]
    return replace(payload, query=(), body=None, items=items)


def _typed(payload: Payload) -> dict[str, str]:
    return {name: value for name, value in payload.items if isinstance(value, str) and name != _IN_THE_ACTION}


def _file_names(payload: Payload) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for field, value in payload.items:
        if isinstance(value, Upload):
            names.setdefault(field, []).append(value.name or "the file")
    return names


def _check_fields(payload: Payload, form: Form) -> None:
    """A form takes only what it offers, so no `output` can be slipped in."""
    offered = {_IN_THE_ACTION, *(control.name for control in (*form.controls, *form.more))}
    for name, _ in payload.items:
        if name not in offered:
            raise invalid("unknown_field", f"{quoted(name)} is not a field of this form.", field=name[:100])


async def _report_or_form(
    request: Request, form_of: FormOf, answer_of: Callable[[Services, Payload], Answer], *, is_drift: bool = False
) -> Response:
    runtime = runtime_of(request)
    form = await runtime.short(lambda: form_of(runtime.services, addresses_of(request.scope)))
    if request.method == "GET" and not any(map(request.query_params.get, form.tables)):
        return await runtime.short(lambda: _form_page(request, form, request.query_params))

    def answer(sent: Payload) -> Response:
        payload = _filled_in(sent, form)
        typed = _typed(payload)
        files = _file_names(payload)
        again = form.asking_again_for(files)
        try:
            _check_fields(payload, form)
            if not files and form.tables.isdisjoint(typed):
                first = form.controls[0]
                raise invalid("invalid_request", f"{first.label}: choose stored rows, or a file.", field=first.name)
            if request.method == "POST" and not files:  # the report then has an address to reload and to share
                return RedirectResponse(f"{form.action}{'&' if '?' in form.action else '?'}{urlencode(typed)}", 303)
            response = reply(answer_of(runtime.services, payload), "html")
        except BetalineError as error:
            return _form_page(request, again, typed, error)
        request.scope[ASKED] = Asked(again, typed, is_drift)
        return response

    return await runtime.long(request, answer)


@router.api_route(f"{PAGES}/versions/{{ref}}/report", methods=_METHODS)
async def report_page(request: Request, ref: str) -> Response:
    def report(services: Services, payload: Payload) -> Answer:
        from betaline.operations.diagnostics.report import model_report

        fields = payload.fields(ReportRequest)
        if fields.get("data") != KEPT + services.load(ref).version.ref:
            return model_report(services, ref, validated(ReportRequest, fields))
        if others := sorted(fields.keys() - {"data", *ReportOptions.model_fields}):
            detail = f"`{others[0]}` needs a dataset or a file. A report on the training rows takes them as they are."
            raise invalid("option_not_applicable", detail, field=others[0])
        del fields["data"]
        return model_report(services, ref, validated(ReportOptions, fields))

    return await _report_or_form(
        request, lambda services, to: forms.report_form(services, to, services.load(ref)), report
    )


@router.api_route(f"{PAGES}/versions/{{ref}}/drift", methods=_METHODS)
async def drift_page(request: Request, ref: str) -> Response:
    return await _report_or_form(
        request,
        lambda services, to: forms.drift_form(services, to, services.load(ref)),
        lambda services, payload: watch_drift(services, ref, payload.parse(DriftRequest)),
        is_drift=True,
    )


@router.api_route(f"{PAGES}/comparison", methods=_METHODS)
async def comparison_page(
    request: Request, models: Annotated[list[str], Query(min_length=2, max_length=2)]
) -> Response:
    return await _report_or_form(
        request,
        lambda services, to: forms.comparison_form(to, rows_for_comparison(services, *models)),
        lambda services, payload: compare_on_chosen_rows(services, payload.parse(ComparisonRequest)),
    )


async def _risk_page(
    request: Request, form_of: FormOf, schema: type[RiskRequest], compute: Callable[..., RiskResult]
) -> Response:
    def answer(services: Services, payload: Payload) -> Answer:
        fields = payload.parse(schema)
        return deliver(services, fields, compute(services, fields, as_json=False), None, None)

    return await _report_or_form(request, form_of, answer)


@router.api_route(f"{PAGES}/risk/betas", methods=_METHODS)
async def betas_page(request: Request) -> Response:
    return await _risk_page(request, forms.betas_form, BetasRequest, estimate_betas)


@router.api_route(f"{PAGES}/risk/portfolio", methods=_METHODS)
async def portfolio_page(request: Request) -> Response:
    return await _risk_page(request, forms.portfolio_form, PortfolioRequest, measure_portfolio)


@router.api_route(f"{PAGES}/risk/backtest", methods=_METHODS)
async def backtest_page(request: Request) -> Response:
    return await _risk_page(request, forms.backtest_form, BacktestRequest, backtest_portfolio)


@router.api_route(f"{PAGES}/versions/{{ref}}/score", methods=_METHODS)
async def score_page(request: Request, ref: str) -> Response:
    """The row travels only in a POST, so that no history or log holds a person's details."""
    runtime = runtime_of(request)
    stored = await runtime.model(ref)
    form = await runtime.short(lambda: score_form(addresses_of(request.scope), stored))
    if request.method == "GET":
        return await runtime.short(lambda: _form_page(request, form, {}))

    def answer(sent: Payload) -> Response:
        payload = _filled_in(sent, form)
        typed = _typed(payload)
        inputs = input_fields(stored.model)
        options = replace(payload, items=[item for item in payload.items if item[0] not in inputs])
        try:
            _check_fields(payload, form)
            fields = options.fields(PredictRequest) | {"data": [typed_row(stored.model, typed)], "as_file": True}
            scored = score_row(runtime.services, stored, validated(PredictRequest, fields))
        except BetalineError as error:
            return _form_page(request, form, typed, error)
        return _form_page(request, form, typed, **scored)

    async with runtime.receive(request) as payload:
        return await runtime.compute(request, lambda: answer(payload))
