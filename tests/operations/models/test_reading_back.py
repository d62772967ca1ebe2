"""Whatever a fit acknowledges can be opened again."""

import numpy as np
import pytest

from betaline.engine.formula.grammar import parse_formula, parse_offset
from tests.support import LINE, new_name, path_of


def nested(depth, inner="x + 1"):
    return "abs(" * depth + inner + ")" * depth


@pytest.mark.parametrize("offset", ["x", "log(x)", "x / 2 - log(x)", "I(log(x))", "(log(x))", "-x", "`a b` * 2"])
def test_an_offset_is_read_back_as_it_was_parsed(offset):
    (parsed,) = parse_formula(f"y ~ offset({offset})").offsets
    assert parse_offset(parsed.text) == parsed


@pytest.mark.parametrize("depth", [30, 31, 32, 33])
@pytest.mark.parametrize("formula", ["y ~ x + offset(1 + {})", "y ~ x + offset({})", "y ~ {}", "y ~ (x + I({}))^2"])
def test_a_formula_at_the_limit_of_nesting_opens_or_is_refused(api, formula, depth):
    name = new_name()
    response = api.send("/v1/models", name=name, family="ols", formula=formula.format(nested(depth)), data=LINE)
    assert response.status_code in (201, 422)
    assert api.client.get(f"/v1/models/{name}").status_code == (200 if response.status_code == 201 else 404)
    assert response.status_code == 201 or depth > 31 or "^" in formula


def test_thousands_of_offsets_open(api):
    model = api.fit("ols", "y~x" + "".join(f"+offset(x/{at})" for at in range(1000, 3500)), LINE)
    assert api.get(path_of(model))["coefficients"] == model["coefficients"]
    assert np.isfinite(api.predict(model, {"x": [2]})["predictions"][0])


def test_a_formula_that_only_fits_its_limit_as_it_was_written_is_not_stored(api):
    name = new_name()
    problem = api.refused("/v1/models", name=name, family="ols", formula="I(y+0.".ljust(49_997, "0") + ")~x", data=LINE)
    assert "could not be read back" in problem["detail"]
    assert api.client.get(f"/v1/models/{name}").status_code == 404
