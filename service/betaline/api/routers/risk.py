"""Betas, factor loadings, portfolio risk and factor premia."""

from collections.abc import Callable, Collection
from typing import Annotated

from fastapi import APIRouter, Header, Request, Response

from betaline.api.middleware.access import require_scope
from betaline.api.openapi import examples, risk_examples
from betaline.api.openapi.document import declared
from betaline.api.requests.payloads import Payload
from betaline.api.responses.replies import TABLES, choose_format, reply, wants_job
from betaline.api.scheduling.job_runner import JobWork, StoringWork
from betaline.api.scheduling.runtime import runtime_of
from betaline.operations.jobs import Ticket
from betaline.operations.risk.attributions import attribute_profit
from betaline.operations.risk.backtests import backtest_portfolio
from betaline.operations.risk.delivery import RiskResult, deliver
from betaline.operations.risk.portfolios import measure_portfolio
from betaline.operations.risk.premia import estimate_premia
from betaline.operations.risk.results import estimate_betas, estimate_loadings
from betaline.schemas.portfolios import (
    AttributionReply,
    AttributionRequest,
    BacktestReply,
    BacktestRequest,
    PortfolioReply,
)
from betaline.schemas.risk import (
    BetasReply,
    BetasRequest,
    LoadingsReply,
    LoadingsRequest,
    PortfolioRequest,
    PremiaReply,
    PremiaRequest,
    RiskRequest,
)

router = APIRouter(tags=["Risk"])

_FORMATS = (*TABLES, "html")
IdempotencyKey = Annotated[
    str | None, Header(max_length=255, description="A retry gives the first try's answer, and stores nothing again.")
]


async def _answer(
    request: Request,
    kind: str,
    schema: type[RiskRequest],
    compute: Callable[..., RiskResult],
    idempotency_key: str | None,
    formats: Collection[str] = _FORMATS,
) -> Response:
    runtime = runtime_of(request)
    services = runtime.services
    chosen = choose_format(request, formats)
    key = idempotency_key or None

    def parse(payload: Payload) -> RiskRequest:
        fields = payload.parse(schema)
        if fields.output is not None:
            require_scope(request.scope, "write", "`output`")
        return fields

    def prepare(payload: Payload) -> JobWork:
        fields = parse(payload)

        def work(ticket: Ticket) -> None:
            deliver(services, fields, compute(services, fields, as_json=False), key, ticket)

        return work if fields.output is None else StoringWork(work)

    def answer_now(payload: Payload) -> Response:
        fields = parse(payload)
        answer = deliver(services, fields, compute(services, fields, as_json=chosen == "json"), key, None)
        return reply(answer, chosen, headers={"Idempotent-Replayed": "true"} if answer.replayed else None)

    if wants_job(request):
        return await runtime.as_job(request, kind, chosen, prepare)
    return await runtime.long(request, answer_now)


@router.post(
    "/v1/capm/betas",
    summary="Estimate CAPM betas",
    **declared(BetasReply, 404, 409, formats=_FORMATS, body=[BetasRequest], examples=examples.BETAS, as_job=True),
)
async def capm_betas(request: Request, idempotency_key: IdempotencyKey = None) -> Response:
    """Each asset's beta in each window. By default: log returns, blocks of 22 days, no intercept, 3% a year."""
    return await _answer(request, "betas", BetasRequest, estimate_betas, idempotency_key)


@router.post(
    "/v1/factors/loadings",
    summary="Estimate factor loadings",
    **declared(
        LoadingsReply, 404, 409, formats=_FORMATS, body=[LoadingsRequest], examples=examples.LOADINGS, as_job=True
    ),
)
async def factor_loadings(request: Request, idempotency_key: IdempotencyKey = None) -> Response:
    """Each asset's loadings on factors fitted jointly. By default: simple returns, one window, an intercept."""
    return await _answer(request, "loadings", LoadingsRequest, estimate_loadings, idempotency_key)


@router.post(
    "/v1/portfolios/risk",
    summary="Measure a portfolio's risk",
    **declared(
        PortfolioReply,
        404,
        409,
        formats=_FORMATS,
        body=[PortfolioRequest],
        examples=risk_examples.PORTFOLIO,
        as_job=True,
    ),
)
async def portfolio_risk(request: Request, idempotency_key: IdempotencyKey = None) -> Response:
    """Value at risk by filtered historical simulation, exposures to a market or `factors`, and what each part adds."""
    return await _answer(request, "portfolio", PortfolioRequest, measure_portfolio, idempotency_key)


@router.post(
    "/v1/portfolios/backtest",
    summary="Backtest a portfolio's value at risk",
    **declared(
        BacktestReply, 404, 409, formats=_FORMATS, body=[BacktestRequest], examples=risk_examples.BACKTEST, as_job=True
    ),
)
async def portfolio_backtest(request: Request, idempotency_key: IdempotencyKey = None) -> Response:
    """Each day's profit against the value at risk of the evening before, with the traffic light and two tests."""
    return await _answer(request, "backtest", BacktestRequest, backtest_portfolio, idempotency_key)


@router.post(
    "/v1/portfolios/attribution",
    summary="Explain a portfolio's profit",
    **declared(
        AttributionReply,
        404,
        409,
        formats=_FORMATS,
        body=[AttributionRequest],
        examples=risk_examples.ATTRIBUTION,
        as_job=True,
    ),
)
async def portfolio_attribution(request: Request, idempotency_key: IdempotencyKey = None) -> Response:
    """The profit from `start` to `end`, by factor and by holding, with loadings from the window before `start`."""
    return await _answer(request, "attribution", AttributionRequest, attribute_profit, idempotency_key)


@router.post(
    "/v1/factors/premia",
    summary="Estimate and test factor premia",
    **declared(PremiaReply, 404, 409, formats=TABLES, body=[PremiaRequest], examples=risk_examples.PREMIA, as_job=True),
)
async def factor_premia(request: Request, idempotency_key: IdempotencyKey = None) -> Response:
    """Fama and MacBeth's premia with Shanken's errors, and the GRS test that every asset's alpha is 0."""
    return await _answer(request, "premia", PremiaRequest, estimate_premia, idempotency_key, TABLES)
