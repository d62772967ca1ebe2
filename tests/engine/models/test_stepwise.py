"""Stepwise selection of terms."""

import pytest

from betaline.engine.formula.syntax import source_of
from tests.engine.support import (
    fitted,
    notices,
    terms,
)


@pytest.mark.parametrize("criterion", ["aic", "bic"])
@pytest.mark.parametrize(("family", "target"), [("ols", "amount"), ("logistic", "event")])
def test_stepwise_ends_where_no_move_helps(data, family, target, criterion):
    candidates = ["a", "b", "g", "w", "years", "shift"]
    model = fitted(family, f"{target} ~ {' + '.join(candidates)}", data, select=criterion)
    chosen = {source_of(variable) for (variable,) in model.encoding.specification.terms}
    assert model.steps[-1].criterion == pytest.approx(model.estimate.statistics[criterion])
    assert {"a", "b"} <= chosen < set(candidates)
    assert notices(model) == ["after_selection"]
    for term in candidates:
        neighbour = fitted(family, f"{target} ~ {' + '.join(chosen ^ {term})}", data)
        assert neighbour.estimate.statistics[criterion] > model.estimate.statistics[criterion]


def test_stepwise_keeps_main_effects_under_an_interaction(data):
    table = data.assign(y=data.w * data["shift"] * 50 + data.a)
    assert terms(fitted("ols", "y ~ w * shift + years", table, select="bic")) == ["Intercept", "w", "shift", "w:shift"]
