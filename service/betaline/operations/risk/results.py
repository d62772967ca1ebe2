"""Estimate betas or loadings, and answer with a row for each asset and window."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from betaline.datasets.sources import Sources
from betaline.engine.data.frame import Categorical
from betaline.engine.risk.estimation import Estimates, estimate, fit_sample
from betaline.engine.risk.options import OPTION_NAMES, LoadingOptions, RiskOptions
from betaline.engine.risk.regressions import Status
from betaline.engine.risk.series import Series
from betaline.errors import invalid, listing
from betaline.operations.answers import check_result_size
from betaline.operations.risk.delivery import RiskResult
from betaline.operations.risk.inputs import read_inputs
from betaline.operations.risk.series_names import locate
from betaline.operations.services import Services
from betaline.schemas.risk import BetasRequest, LoadingsRequest
from betaline.tables.writing import ResultTable, Values

Number = TypeVar("Number", bound=np.generic)

_CELLS_PER_ROW = 12
_CELLS_OF_TESTS = 4


def estimate_betas(services: Services, request: BetasRequest, *, as_json: bool = True) -> RiskResult:
    return _answer(services, request, RiskOptions(**request.model_dump(include=OPTION_NAMES)), as_json=as_json)


def estimate_loadings(services: Services, request: LoadingsRequest, *, as_json: bool = True) -> RiskResult:
    return _answer(services, request, LoadingOptions(**request.model_dump(include=OPTION_NAMES)), as_json=as_json)


@np.errstate(all="ignore")
def _answer(
    services: Services, request: BetasRequest | LoadingsRequest, options: RiskOptions, *, as_json: bool
) -> RiskResult:
    is_wide = request.layout == "wide"
    if is_wide and request.include:
        detail = "`layout=wide` gives the estimates alone, so it has no place for what `include` adds."
        raise invalid("option_not_applicable", detail, field="include")
    needs_long = not is_wide or request.output is not None
    with Sources(services, request) as sources:
        inputs = read_inputs(request, sources)
    charted = _names_among(inputs.assets, request.report_assets or (), "report_assets")
    factor = request.report_factor if isinstance(request, LoadingsRequest) else None
    (ranked_by,) = _names_among([inputs.market], [factor or inputs.market.names[0]], "report_factor")

    def admit(fit_count: int) -> None:
        rows = fit_count * (len(inputs.market.names) + options.intercept if options.of_factors else 1)
        if needs_long:
            cells = rows * (_CELLS_PER_ROW + _CELLS_OF_TESTS * bool(request.include))
            check_result_size(cells, services.settings, as_json=as_json and not is_wide)
        if is_wide:
            check_result_size(rows, services.settings, as_json=as_json)

    run = services.run if services.cluster is not None else None
    spread_from = services.settings.dask_from_returns
    found = estimate(
        inputs.assets,
        inputs.market,
        options,
        inputs.rate,
        admit=admit,
        run=run,
        run_from=spread_from,
        estimates_only=not needs_long,
    )
    conventions = inputs.conventions | found.conventions
    notices = [*sources.notices, *inputs.notices, *found.notices]
    key = "loadings" if options.of_factors else "betas"
    columns = (_loadings(found) if options.of_factors else _betas(found)) if needs_long else {}
    long = ResultTable(columns | (_tests(found) if request.include else {}))
    table = ResultTable(_wide(found)) if is_wide else long

    def html() -> str:
        from betaline.reports.risk import risk_report

        return risk_report(found if needs_long else fit_sample(found.sample), conventions, notices, charted, ranked_by)

    return RiskResult(key, key, {key: table}, inputs, conventions, sources.readings, notices, html, stored={key: long})


def _names_among(many: Sequence[Series], wanted: Sequence[str], field: str) -> list[str]:
    """The wanted names as the series spell them, and each once."""
    return list(dict.fromkeys(many[at].names[row] for at, row in locate(many, wanted, field, ())))


def _betas(found: Estimates) -> dict[str, Values]:
    fits = found.fits
    return {
        **_windows(found, 1),
        **_coefficients(found, "beta", [0]),
        "alpha": fits.estimates[-1].ravel() if found.options.intercept else np.full(fits.counts.size, np.nan),
        "r_squared": fits.r_squared.ravel(),
        "residual_volatility": fits.volatility.ravel(),
        **_adjusted(found, "adjusted_beta", [0]),
        "status": Categorical(fits.status.ravel(), [status.name for status in Status]),
    }


def _loadings(found: Estimates) -> dict[str, Values]:
    fits = found.fits
    names = ["alpha"] * found.options.intercept + found.panel.factor_names
    coefficients = _of_loadings(found)
    return {
        **_windows(found, len(names)),
        "factor": Categorical(np.tile(np.arange(len(names), dtype=np.int8), fits.counts.size), names),
        **_coefficients(found, "loading", coefficients),
        "r_squared": np.repeat(fits.r_squared, len(names)),
        **_adjusted(found, "adjusted_loading", coefficients),
        "status": Categorical(np.repeat(fits.status, len(names)), [status.name for status in Status]),
    }


def _wide(found: Estimates) -> dict[str, Values]:
    """A row for each window, and for loadings each factor too. With `adjust`, the slopes are the adjusted ones."""
    panel = found.panel
    of_factors = found.options.of_factors
    coefficients = _of_loadings(found) if of_factors else [0]
    ends = panel.dates[found.regressions.windows.stops - 1]
    labels: dict[str, Values] = {"end": Categorical(np.repeat(np.arange(len(ends)), len(coefficients)), ends.tolist())}
    if of_factors:
        names = ["alpha"] * found.options.intercept + panel.factor_names
        labels["factor"] = Categorical(np.tile(np.arange(len(names)), len(ends)), names)
    if taken := [name for name in labels if name in panel.names]:
        detail = f"With `layout=wide`, no asset may be named {listing(taken)}, as that is a column's name. Rename it."
        raise invalid("duplicate_columns", detail, field="layout")
    slopes = found.shrinkage.slopes if found.shrinkage else found.fits.estimates
    values = _interleaved([slopes[each] if each >= 0 else found.fits.estimates[each] for each in coefficients])
    return labels | dict(zip(panel.names, values.reshape(len(panel.names), -1), strict=True))


def _of_loadings(found: Estimates) -> list[int]:
    """The coefficients that a fit has rows for: any intercept, and then the factors."""
    return [-1] * found.options.intercept + list(range(len(found.panel.factor_names)))


def _tests(found: Estimates) -> dict[str, Values]:
    fits = found.fits
    coefficients = _of_loadings(found) if found.options.of_factors else [0]
    columns: dict[str, Values] = {
        "statistic": _interleaved([fits.statistics(each) for each in coefficients]),
        "p_value": _interleaved([fits.p_values(each) for each in coefficients]),
    }
    if found.options.of_factors:
        return columns
    if not found.options.intercept:
        return columns | dict.fromkeys(("alpha_std_error", "alpha_p_value"), np.full(fits.counts.size, np.nan))
    return columns | {"alpha_std_error": fits.errors[-1].ravel(), "alpha_p_value": fits.p_values(-1).ravel()}


def _interleaved(figures: Sequence[NDArray[Number]]) -> NDArray[Number]:
    """Arrays of (assets, windows) as one column, in which each fit has a row for each array. One is not copied."""
    return figures[0].ravel() if len(figures) == 1 else np.stack(figures, axis=-1).ravel()


def _windows(found: Estimates, rows_per_fit: int) -> dict[str, Values]:
    panel = found.panel
    windows = found.regressions.windows
    asset = np.repeat(np.arange(len(panel.names), dtype=np.int32), len(windows) * rows_per_fit)
    window = np.tile(np.repeat(np.arange(len(windows), dtype=np.int32), rows_per_fit), len(panel.names))
    return {
        "asset": Categorical(asset, panel.names),
        "start": Categorical(window, panel.dates[windows.starts].tolist()),
        "end": Categorical(window, panel.dates[windows.stops - 1].tolist()),
        "n": _interleaved([found.fits.counts] * rows_per_fit),
    }


def _coefficients(found: Estimates, name: str, coefficients: Sequence[int]) -> dict[str, Values]:
    values = _interleaved([found.fits.estimates[each] for each in coefficients])
    margins = _interleaved([found.margins(each) for each in coefficients])
    return {
        name: values,
        "std_error": _interleaved([found.fits.errors[each] for each in coefficients]),
        "ci_low": values - margins,
        "ci_high": np.add(values, margins, out=margins),  # in place, as a rolling result is large
    }


def _adjusted(found: Estimates, name: str, coefficients: Sequence[int]) -> dict[str, Values]:
    """The intercept, which is coefficient −1, is not adjusted."""
    figures = {name: found.shrinkage.slopes, **found.shrinkage.priors} if found.shrinkage else {}
    blank = np.broadcast_to(np.nan, found.fits.counts.shape)
    return {
        key: _interleaved([values[each] if each >= 0 else blank for each in coefficients])
        for key, values in figures.items()
    }
