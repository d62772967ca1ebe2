"""Factor premia, and the test that the factors leave no alpha."""

from dataclasses import asdict

import numpy as np

from betaline.datasets.sources import Sources
from betaline.engine.risk.premia import factor_tests
from betaline.engine.risk.samples import make_sample
from betaline.operations.risk.delivery import RiskResult
from betaline.operations.risk.inputs import read_inputs
from betaline.operations.risk.one_window import conventions_of, factor_names, model_options, window_columns
from betaline.operations.services import Services
from betaline.schemas.risk import PremiaRequest
from betaline.tables.writing import ResultTable, Values


@np.errstate(all="ignore")
def estimate_premia(services: Services, request: PremiaRequest, *, as_json: bool = True) -> RiskResult:
    """The table has a row for each factor, so it is never too large, `as_json` or not."""
    options = model_options(request)
    with Sources(services, request) as sources:
        inputs = read_inputs(request, sources)
    sample = make_sample(inputs.assets, inputs.market, options, inputs.rate)
    found = factor_tests(sample)
    premia: dict[str, Values] = {
        "factor": ["alpha", *factor_names(options, inputs)],
        "estimate": found.premia.estimates,
        "std_error": found.premia.errors,
        "shanken_std_error": found.premia.shanken_errors,
        "p_value": found.premia.p_values,
    }
    counts = {"periods": int(found.shared.sum()), "periods_dropped": int((~found.shared).sum())}
    return RiskResult(
        kind="premia",
        main="premia",
        figures={"premia": ResultTable(premia), "tests": [{"name": "grs", **asdict(found.grs)}]},
        inputs=inputs,
        conventions=conventions_of(request, inputs.conventions | sample.conventions) | counts,
        readings=sources.readings,
        notices=[*sources.notices, *inputs.notices, *sample.notices, *found.notices],
        window=window_columns(sample.panel, len(found.premia.estimates)),
    )
