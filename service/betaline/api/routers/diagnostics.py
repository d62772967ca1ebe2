"""Diagnose, evaluate and report on a model. GET uses the kept training rows, and POST takes `data`."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, Path, Request, Response

from betaline.api.openapi import examples
from betaline.api.openapi.document import declared
from betaline.api.openapi.examples import Ref
from betaline.api.responses.replies import MEDIA_TYPES, PAGE_HEADERS, TABLES, choose_format, reply
from betaline.api.scheduling.runtime import runtime_of
from betaline.operations.answers import Answer
from betaline.operations.diagnostics.diagnose import diagnose, list_residuals
from betaline.operations.diagnostics.effects import list_effects
from betaline.operations.diagnostics.evaluate import evaluate_model
from betaline.operations.diagnostics.hypotheses import list_hypotheses
from betaline.operations.services import Services
from betaline.schemas import diagnostics as schemas
from betaline.schemas.common import Fields
from betaline.schemas.effects import EffectsOptions, EffectsReply, EffectsRequest
from betaline.schemas.hypotheses import HypothesesReply, HypothesesRequest

router = APIRouter(tags=["Diagnostics"])

Schema = TypeVar("Schema", bound=Fields)
Plot = Annotated[schemas.PlotName, Path(openapi_examples={"qq": {"value": "qq"}})]


async def _answer(
    request: Request,
    ref: str,
    schema: type[Schema],
    operation: Callable[[Services, str, Schema], Answer],
    chosen: str = "",
) -> Response:
    runtime = runtime_of(request)
    chosen = chosen or choose_format(request)
    return await runtime.long(
        request, lambda payload: reply(operation(runtime.services, ref, payload.parse(schema)), chosen)
    )


def _kept(answer: Any, options: type[Fields]) -> dict[str, Any]:
    return declared(answer, 404, 409, formats=TABLES, query=options)


def _posted(answer: Any, body: type[Fields]) -> dict[str, Any]:
    return declared(answer, 404, 409, formats=TABLES, body=[body], examples=examples.TABLE)


@router.get(
    "/v1/models/{ref}/diagnostics",
    summary="Diagnose a model",
    **_kept(schemas.DiagnosticsReply, schemas.DiagnosticsOptions),
)
async def diagnostics(request: Request, ref: Ref) -> Response:
    """Findings in plain words, with the tests, drop-one tests, collinearity and unusual rows behind them."""
    return await _answer(request, ref, schemas.DiagnosticsOptions, diagnose)


@router.post(
    "/v1/models/{ref}/diagnostics",
    summary="Diagnose a model on rows that you send",
    **_posted(schemas.DiagnosticsReply, schemas.DiagnosticsRequest),
)
async def diagnostics_of_rows(request: Request, ref: Ref) -> Response:
    """Findings in plain words, with the tests behind them, for the rows in `data`."""
    return await _answer(request, ref, schemas.DiagnosticsRequest, diagnose)


@router.get(
    "/v1/models/{ref}/residuals",
    summary="List a model's residuals",
    **_kept(schemas.ResidualsReply, schemas.ResidualsOptions),
)
async def residuals(request: Request, ref: Ref) -> Response:
    """Each row's fitted value, residuals, leverage and Cook's distance."""
    return await _answer(request, ref, schemas.ResidualsOptions, list_residuals)


@router.post(
    "/v1/models/{ref}/residuals",
    summary="List the residuals of rows that you send",
    **_posted(schemas.ResidualsReply, schemas.ResidualsRequest),
)
async def residuals_of_rows(request: Request, ref: Ref) -> Response:
    """The fitted value and the residuals of each row in `data`."""
    return await _answer(request, ref, schemas.ResidualsRequest, list_residuals)


@router.get(
    "/v1/models/{ref}/evaluation",
    summary="Measure how well a model predicts",
    **_kept(schemas.EvaluationReply, schemas.EvaluationOptions),
)
async def evaluation(request: Request, ref: Ref) -> Response:
    """How good the predictions are on the training rows or, with `folds`, by cross-validation."""
    return await _answer(request, ref, schemas.EvaluationOptions, evaluate_model)


@router.post(
    "/v1/models/{ref}/evaluation",
    summary="Measure how well it predicts rows that you send",
    **_posted(schemas.EvaluationReply, schemas.EvaluationRequest),
)
async def evaluation_of_rows(request: Request, ref: Ref) -> Response:
    """How good the predictions are for the rows in `data`, such as a test set."""
    return await _answer(request, ref, schemas.EvaluationRequest, evaluate_model)


@router.get(
    "/v1/models/{ref}/effects", summary="Get each input's average effect", **_kept(EffectsReply, EffectsOptions)
)
async def effects(request: Request, ref: Ref) -> Response:
    """Average marginal effects on the scale of the response, over the training rows, with their standard errors."""
    return await _answer(request, ref, EffectsOptions, list_effects)


@router.post(
    "/v1/models/{ref}/effects",
    summary="Get the average effects over rows that you send",
    **_posted(EffectsReply, EffectsRequest),
)
async def effects_over_rows(request: Request, ref: Ref) -> Response:
    """Average marginal effects on the scale of the response, over the rows in `data`."""
    return await _answer(request, ref, EffectsRequest, list_effects)


@router.post(
    "/v1/models/{ref}/hypotheses",
    summary="Test hypotheses about the coefficients",
    **declared(HypothesesReply, 404, 409, formats=TABLES, body=[HypothesesRequest], examples=examples.HYPOTHESES),
)
async def hypotheses(request: Request, ref: Ref) -> Response:
    """Wald's test of each linear equation in the model's terms, and of all at once, under the model's covariance."""
    return await _answer(request, ref, HypothesesRequest, list_hypotheses)


def _report(services: Services, ref: str, request: schemas.ReportOptions) -> Answer:
    from betaline.operations.diagnostics.report import model_report

    return model_report(services, ref, request)


@router.get(
    "/v1/models/{ref}/report",
    summary="Get a model's report",
    **declared(None, 404, 409, only="html", query=schemas.ReportOptions),
)
async def report(request: Request, ref: Ref) -> Response:
    """One self-contained page: findings, coefficients, and the plots that suit the family."""
    return await _answer(request, ref, schemas.ReportOptions, _report, "html")


@router.post(
    "/v1/models/{ref}/report",
    summary="Get a report on rows that you send",
    **declared(None, 404, 409, only="html", body=[schemas.ReportRequest], examples=examples.TABLE),
)
async def report_on_rows(request: Request, ref: Ref) -> Response:
    """One self-contained page of findings and plots, for the rows in `data`."""
    return await _answer(request, ref, schemas.ReportRequest, _report, "html")


async def _plot(request: Request, ref: str, plot: schemas.PlotName, image_format: Literal["svg", "png"]) -> Response:
    runtime = runtime_of(request)

    def draw(options: schemas.PlotOptions) -> bytes:
        from betaline.operations.diagnostics.report import draw_plot

        return draw_plot(runtime.services, ref, plot, options, image_format)

    image = await runtime.long(request, lambda payload: draw(payload.parse(schemas.PlotOptions)))
    return Response(image, headers=PAGE_HEADERS, media_type=MEDIA_TYPES[image_format])


@router.get(
    "/v1/models/{ref}/plots/{plot}.svg",
    summary="Draw a plot as SVG",
    **declared(None, 404, 409, only="svg", query=schemas.PlotOptions),
)
async def plot_as_svg(request: Request, ref: Ref, plot: Plot) -> Response:
    """One of the report's plots."""
    return await _plot(request, ref, plot, "svg")


@router.get(
    "/v1/models/{ref}/plots/{plot}.png",
    summary="Draw a plot as PNG",
    **declared(None, 404, 409, only="png", query=schemas.PlotOptions),
)
async def plot_as_png(request: Request, ref: Ref, plot: Plot) -> Response:
    """One of the report's plots."""
    return await _plot(request, ref, plot, "png")
