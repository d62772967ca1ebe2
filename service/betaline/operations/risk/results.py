"""Estimate betas or loadings, and lay them out a row for each asset and window."""

from collections.abc import Callable
from typing import Any

import numpy as np

from betaline.engine.arrays import Floats
from betaline.engine.risk.adjustments import blume, vasicek
from betaline.engine.risk.regressions import Status
from betaline.errors import Notice, invalid
from betaline.operations.answers import Answer
from betaline.operations.risk.study import Study, run_study
from betaline.operations.services import Services
from betaline.schemas.risk import BetasRequest, LoadingsRequest, RiskRequest
from betaline.tables.columns import Coded
from betaline.tables.writing import ResultTable, Values


@np.errstate(all="ignore")
def estimate_betas(services: Services, request: BetasRequest, *, as_json: bool = True) -> Answer:
    study = run_study(services, request, as_json=as_json)
    fits = study.fits
    betas, errors = fits.estimates[0], fits.errors[0]
    margin = fits.critical_values(request.confidence) * errors
    figures = {
        "beta": betas,
        "std_error": errors,
        "ci_low": betas - margin,
        "ci_high": np.add(betas, margin, out=margin),
        "alpha": fits.estimates[-1] if request.intercept else np.full_like(betas, np.nan),
        "r_squared": fits.r_squared,
        "residual_volatility": fits.volatility,
        **_adjusted(study, request, 0, "adjusted_beta"),
    }
    study.conventions["market"] = study.factors[0]
    columns = _keys(study, 1) | {name: values.ravel() for name, values in figures.items()} | _status(study, 1)
    return _answer(study, "betas", columns, request.confidence, figures.get("adjusted_beta"))


@np.errstate(all="ignore")
def estimate_loadings(services: Services, request: LoadingsRequest, *, as_json: bool = True) -> Answer:
    if request.adjust == "blume":
        detail = "Blume's adjustment shrinks towards 1, which suits a market beta alone. Use vasicek."
        raise invalid("option_not_applicable", detail, field="adjust")
    study = run_study(services, request, as_json=as_json)
    fits = study.fits
    rows = [-1] * request.intercept + list(range(len(study.factors)))
    names = ["alpha"] * request.intercept + study.factors

    def by_factor(figure: Callable[[int], Floats]) -> Floats:
        return np.stack([figure(row) for row in rows], axis=-1).ravel()

    critical = fits.critical_values(request.confidence)
    columns: dict[str, Values] = _keys(study, len(rows)) | {
        "factor": Coded(np.tile(np.arange(len(rows), dtype=np.int8), fits.counts.size), names),
        "loading": by_factor(lambda row: fits.estimates[row]),
        "std_error": by_factor(lambda row: fits.errors[row]),
        "ci_low": by_factor(lambda row: fits.estimates[row] - critical * fits.errors[row]),
        "ci_high": by_factor(lambda row: fits.estimates[row] + critical * fits.errors[row]),
        "r_squared": np.repeat(fits.r_squared.ravel(), len(rows)),
    }
    adjusted = {row: _adjusted(study, request, row, "adjusted_loading") for row in rows if row >= 0}
    for name in adjusted[0]:
        blank = np.full_like(critical, np.nan)
        columns[name] = np.stack([adjusted[row][name] if row >= 0 else blank for row in rows], axis=-1).ravel()
    study.conventions.update(factors=study.factors, factors_unit=request.factors_unit)
    return _answer(study, "loadings", columns | _status(study, len(rows)), request.confidence)


def _keys(study: Study, repeats: int) -> dict[str, Values]:
    windows, (assets, count) = study.problem.windows, study.fits.counts.shape
    which = np.tile(np.repeat(np.arange(count, dtype=np.int32), repeats), assets)
    return {
        "asset": Coded(np.repeat(np.arange(assets, dtype=np.int32), count * repeats), study.panel.names),
        "start": Coded(which, study.dates(windows.starts).tolist()),
        "end": Coded(which, study.dates(windows.stops - 1).tolist()),
        "n": _repeated(study.fits.counts, repeats),
    }


def _repeated(values: Any, repeats: int) -> Any:
    return values.ravel() if repeats == 1 else np.repeat(values.ravel(), repeats)


def _status(study: Study, repeats: int) -> dict[str, Values]:
    return {"status": Coded(_repeated(study.fits.status, repeats), [status.name for status in Status])}


def _adjusted(study: Study, request: RiskRequest, row: int, name: str) -> dict[str, Floats]:
    betas = study.fits.estimates[row]
    if request.adjust is None:
        return {}
    if request.adjust == "blume":
        mean = 1.0 if request.prior_mean is None else request.prior_mean
        study.conventions["prior"] = {"mean": mean, "weight": 1 / 3}
        return {name: blume(betas, mean)}
    if len(betas) < 2 and (request.prior_mean is None or request.prior_variance is None):
        detail = "Vasicek's prior comes from several assets. For one, give `prior_mean` and `prior_variance`."
        raise invalid("invalid_request", detail, field="prior_variance")
    shrunk = vasicek(betas, study.fits.errors[row], request.prior_mean, request.prior_variance)
    one_prior = len(shrunk.prior_mean) == len(study.factors) == 1
    own = "each window's cross-section: see the rows"
    study.conventions["prior"] = {
        "mean": float(shrunk.prior_mean[0]) if one_prior or request.prior_mean is not None else own,
        "variance": float(shrunk.prior_variance[0]) if one_prior or request.prior_variance is not None else own,
    }
    notice = Notice("prior_undefined", "Some windows have only one asset, so no prior and no adjusted figure.")
    if (np.isfinite(betas) & np.isnan(shrunk.prior_variance)).any() and notice not in study.notices:
        study.notices.append(notice)
    priors = {"prior_mean": shrunk.prior_mean, "prior_variance": shrunk.prior_variance}
    return {name: shrunk.betas} | {key: np.broadcast_to(values, betas.shape) for key, values in priors.items()}


def _answer(
    study: Study, key: str, columns: dict[str, Values], confidence: float, adjusted: Floats | None = None
) -> Answer:
    table = ResultTable(columns)

    def html() -> str:
        from betaline.operations.risk.report import risk_report

        return risk_report(study, confidence, adjusted, of_factors=key == "loadings")

    return Answer(
        lambda: {"conventions": study.conventions, "reading": study.readings, "warnings": study.notices, key: table},
        lambda: table,
        study.notices,
        html=html,
    )
