"""One contract for all families: fit, restart, predict, export, import, diagnose, evaluate, report."""

from typing import get_args

import pytest

from betaline.engine.families import family_named
from betaline.schemas import diagnostics
from betaline.schemas.models import FamilyName, ModelReply
from betaline.schemas.predictions import PredictReply
from tests.support import mixed_data, path_of

TARGETS = {"number": "amount", "classes_or_shares": "event", "classes": "kind", "number_or_classes": "kind"}
COUNTS = ("poisson", "negative_binomial")
OPTIONS = {"pcr": {"components": 2}, "mlp": {"hidden_units": 3, "penalty": 0.01}}


@pytest.mark.parametrize("family", get_args(FamilyName))
def test_the_contract(start, family):
    data = mixed_data(80)
    data.loc[3, "a"] = None
    formula = f"{'count' if family in COUNTS else TARGETS[family_named(family).target]} ~ scale(a) + g"
    first = start()
    model = first.fit(family, formula, data, tags={"team": "risk"}, **OPTIONS.get(family, {}))
    scored = first.predict(model, data, on_invalid="null")
    ModelReply.model_validate(model, extra="forbid")
    PredictReply.model_validate(scored, extra="forbid")

    api, path = start(), path_of(model)
    assert api.get(path) == model
    assert api.predict(model, data, on_invalid="null") == scored

    copy = api.client.post("/v1/models/import?name=copy", json=api.get(f"{path}/export")).json()
    assert copy | {key: model[key] for key in ("name", "created_at", "data_kept")} == model
    assert api.predict(copy, data, on_invalid="null") | {"model": scored["model"]} == scored

    evaluation = api.get(f"{path}/evaluation")
    assert api.ok(f"{path_of(copy)}/evaluation", data=data)["metrics"] == evaluation["metrics"]
    diagnostics.EvaluationReply.model_validate(api.get(f"{path}/evaluation", folds=2), extra="forbid")
    diagnostics.DiagnosticsReply.model_validate(api.get(f"{path}/diagnostics"), extra="forbid")
    assert len(diagnostics.ResidualsReply.model_validate(api.get(f"{path}/residuals"), extra="forbid").residuals) == 79
    assert "<img" in api.client.get(f"{path}/report").text
