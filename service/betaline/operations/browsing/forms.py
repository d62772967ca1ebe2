"""What each of the pages' forms asks for. None has a field that could store anything."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from pydantic import BaseModel

from betaline.engine.models.model import Model
from betaline.operations.browsing.choices import RowChoices, rows_for_drift, rows_for_report
from betaline.operations.services import Services, StoredModel
from betaline.reports.addresses import Addresses
from betaline.reports.forms import Control, Form, controls_of, other_controls
from betaline.schemas.diagnostics import ReportRequest
from betaline.schemas.monitoring import ComparisonRequest, DriftRequest
from betaline.schemas.portfolios import BacktestRequest
from betaline.schemas.risk import BetasRequest, PortfolioRequest

_MOST_DATASETS = 100
_NAMED_COLUMNS = 30
_NOT_ON_A_PAGE = {"output", "strict", "allow", "table", "layout", "models"}
_CUT_OFF = {
    "threshold": "Threshold",
    "false_positive_cost": "Cost of a false positive",
    "false_negative_cost": "Cost of a false negative",
}
_CUT_OFF_HINTS = {
    "threshold": "A row is flagged at or above this probability. Default: 0.5.",
    "false_positive_cost": "The costs give the threshold that is cheapest.",
    "false_negative_cost": "",
}
_ROWS = {"data": "Rows", "where": "Only the rows where"}
_MARKET = {"market": "The market's column", "market_prices": "Or the market's own prices"}
_RATE = {"risk_free_rate": "Risk-free rate"}
_BOOK = {"holdings": "Holdings", "prices": "Prices", **_MARKET, "level": "Level", "window": "Window", **_RATE}
_RISK_HINTS = {
    "market": "Its name among the prices, such as INDEX.",
    "market_prices": "If the market is in another table.",
}
_FACTORS = "To use factors in place of a market, or returns in place of prices, open More settings."


def _form(
    schema: type[BaseModel],
    labels: Mapping[str, str],
    stored: Mapping[str, str],
    hints: Mapping[str, str],
    left_out: Collection[str] = (),
) -> tuple[list[Control], list[Control]]:
    main = [replace(each, hint=hints.get(each.name, each.hint)) for each in controls_of(schema, labels, stored)]
    return main, other_controls(schema, {*labels, *left_out, *_NOT_ON_A_PAGE}, stored)


def _needed(choices: RowChoices) -> str:
    names = ", ".join(f"`{name}`" for name in choices.columns[:_NAMED_COLUMNS])
    more = len(choices.columns) - _NAMED_COLUMNS
    return f"The rows need the columns {names}{f' and {more:,} more' if more > 0 else ''}." if names else ""


def has_threshold(model: Model) -> bool:
    return model.class_count == 2 and model.predictor.has_probabilities


def report_form(services: Services, to: Addresses, stored: StoredModel) -> Form:
    ref = stored.version.ref
    choices = rows_for_report(services, stored)
    options = choices.options
    labels = _ROWS | (_CUT_OFF if has_threshold(stored.model) else {})
    hints = {"data": _needed(choices), **_CUT_OFF_HINTS}
    controls = _form(ReportRequest, labels, options, hints, _CUT_OFF)
    text = "A report shows how well the model does on the rows that you choose."
    return Form(f"A report on {ref}", text, to.report_on(ref), "Get the report", *controls)


def comparison_form(to: Addresses, choices: RowChoices) -> Form:
    controls = _form(ComparisonRequest, _ROWS, choices.options, {"data": _needed(choices)})
    text = "Rows that either was fitted to are left out. Training rows alone give figures, but no verdict."
    action = to.page("comparison", models=choices.refs)
    return Form(f"Compare {' and '.join(choices.refs)}", text, action, "Compare", *controls)


def drift_form(services: Services, to: Addresses, stored: StoredModel) -> Form:
    ref = stored.version.ref
    choices = rows_for_drift(services, stored)
    labels, hints = _ROWS | {"data": "Recent rows"}, {"data": f"{_needed(choices)} They need no target."}
    if stored.version.data_key is None and stored.document.baseline is None:
        labels["baseline"] = "Earlier rows"
        hints["baseline"] = "The rows to compare with, since this version has kept no training rows."
    text = "Drift shows how far each input, and the prediction, has moved since training."
    controls = _form(DriftRequest, labels, choices.options, hints)
    return Form(f"Drift of {ref}", text, to.drift(ref), "Measure drift", *controls)


def betas_form(services: Services, to: Addresses) -> Form:
    labels = {"prices": "Prices", **_MARKET, "window": "Window", "as_of": "As of", **_RATE}
    text = "Each asset's CAPM beta against a market. To send returns in place of prices, open More settings."
    controls = _form(BetasRequest, labels, _datasets(services), _RISK_HINTS, ["include"])
    return Form("Betas", text, to.page("risk", "betas"), "Estimate betas", *controls)


def portfolio_form(services: Services, to: Addresses) -> Form:
    text = f"The value at risk of a book, and what each holding adds to it. {_FACTORS}"
    controls = _form(PortfolioRequest, _BOOK | {"as_of": "As of"}, _datasets(services), _RISK_HINTS)
    return Form("A book's risk", text, to.page("risk", "portfolio"), "Measure the risk", *controls)


def backtest_form(services: Services, to: Addresses) -> Form:
    text = f"Each past day's loss, against the value at risk of the evening before. {_FACTORS}"
    controls = _form(BacktestRequest, _BOOK | {"start": "From", "end": "To"}, _datasets(services), _RISK_HINTS)
    return Form("Backtest", text, to.page("risk", "backtest"), "Run the backtest", *controls)


def _datasets(services: Services) -> dict[str, str]:
    return {name: f"the dataset {name}" for name in services.store.listings.dataset_names([])[:_MOST_DATASETS]}
