"""What portfolios and tests of factors share: the loadings of one window, on factors or on a market."""

import numpy as np

from betaline.engine.risk.options import OPTION_NAMES, FactorModelOptions, MarketModelOptions, RiskOptions
from betaline.engine.risk.panel import Panel
from betaline.errors import invalid
from betaline.operations.risk.inputs import Inputs
from betaline.schemas.risk import OneWindowRequest
from betaline.tables.writing import Values

_OF_MARKETS = ("market", "market_prices", "market_returns", "market_excess")
_OF_FACTORS = ("factors_unit", "factor_columns")


def model_options(request: OneWindowRequest) -> RiskOptions:
    has_factors = request.factors is not None
    if not has_factors and all(getattr(request, name) is None for name in _OF_MARKETS[:3]):
        detail = "Give `factors`, or a market in `market`, `market_prices` or `market_returns`."
        raise invalid("invalid_request", detail, field="factors")
    for name in _OF_MARKETS if has_factors else _OF_FACTORS:
        if getattr(request, name) is not None:
            detail = f"Give `factors` or `{name}`, not both." if has_factors else f"`{name}` needs `factors`."
            raise invalid("option_not_applicable", detail, field=name)
    if has_factors and request.factors_unit is None:
        raise invalid("invalid_request", "`factors` needs `factors_unit`: decimal or percent.", field="factors_unit")
    kind = FactorModelOptions if has_factors else MarketModelOptions
    return kind(**request.model_dump(include=OPTION_NAMES, exclude_none=True))


def factor_names(options: RiskOptions, inputs: Inputs) -> list[str]:
    return list(inputs.market.names) if options.of_factors else ["market"]


def conventions_of(request: OneWindowRequest, conventions: dict[str, object]) -> dict[str, object]:
    """The `conventions` without the options that this route does not offer, and the figures that it does not give."""
    idle = (OPTION_NAMES - type(request).model_fields.keys()) | {"windows", "returns_dropped", "r_squared_centered"}
    return {name: value for name, value in conventions.items() if name not in idle}


def window_columns(panel: Panel, rows: int) -> dict[str, Values]:
    return {"start": np.repeat(panel.dates[:1], rows), "end": np.repeat(panel.dates[-1:], rows)}
