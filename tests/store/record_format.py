"""Record a small store of the current format, with its answers: `python -m tests.store.record_format`.

Run it once for each new format. The stores of released formats never change. All their data is synthetic.
"""

import json
from pathlib import Path
from typing import get_args

import pytest
from fastapi.testclient import TestClient

from betaline.api.app import create_app
from betaline.datasets.erasure import Eraser
from betaline.engine.families import family_named
from betaline.schemas.models import FamilyName
from betaline.settings import Settings
from tests.support import LINE, Api, columns, eventually, mixed_data

FORMATS = Path(__file__).with_name("formats")
RECORDED = sorted(folder.name for folder in FORMATS.iterdir())
LONGEST_DAYS = 36_500
COUNTS = ("poisson", "negative_binomial")
TARGETS = {"number": "amount", "classes_or_shares": "event", "classes": "kind", "number_or_classes": "kind"}
OPTIONS = {"pcr": {"components": 2}, "mlp": {"hidden_units": 2, "penalty": 0.01}, "poisson": {"exposure": "years"}}


def settle(api):
    """As if every wait had passed."""
    api.store.remove_retired(-60)
    Eraser(api.client.app.state.runtime.services, api.client.app.state.runtime.services.read).run(
        lambda version, error: pytest.fail(f"{version.ref}: {error}")
    )
    api.store.remove_retired(-60)


def fill(api):
    """Returns requests that between them read all that was stored."""
    data = mixed_data(40).round(3).assign(note=["good cheap", "bad slow", "good fast", "slow"] * 10)
    data["day"] = 2000 + data.groupby("g").cumcount()
    for family in get_args(FamilyName):
        formula = f"{'count' if family in COUNTS else TARGETS[family_named(family).target]} ~ scale(a) + g"
        formula = formula.replace("+ g", "+ b") if family == "qda" else formula  # each class needs every level
        api.fit(family, formula, data, name=family, keep_data=family == "logistic", **OPTIONS.get(family, {}))
    formula = "log(amount) ~ poly(center(a), 2) + lag(b, 1) + words(note, 3) + C(k)"
    api.fit("ols", formula, data, name="terms", weights="w", tags={"team": "risk"}, keep_data=False)
    api.ok("/v1/models/import", name="given", family="logistic", coefficients={"Intercept": -2, "a": 0.5})
    formula = "event ~ ns(impute(a), df=2) + bs(b, df=4) + woe(bins(w, 2)) + lump(g, 14) + cut(years, c(0, 2, Inf))"
    api.fit("logistic", formula, data, name="raw", link="probit", penalty=0.1, where="amount > 0", na_values=["-999"])
    api.fit("ols", "amount ~ a", data, name="clustered", covariance="cluster", cluster="g", keep_data=False)
    fit_groups_and_scorecards(api, data)
    names = [item["name"] for item in api.get("/v1/models")["items"]]
    api.fit_line("line", headers={"Idempotency-Key": "first"})
    api.fit_line("line")
    api.client.delete("/v1/models/line@2")
    api.ok("/v1/models/line/aliases/live", verb="PUT", version=1)
    api.upload("day;price;zone\n31.01.2024;1.234,5;Süd\n29.02.2024;;Nord\n".encode(), name="text")
    for part in (1, 2):
        api.upload(LINE, part, "parts")
    api.upload({"id": [1, 2, 3, 4], "x": [1, 2, 3, 4], "y": [2.1, 3.9, 6.2, 7.8]}, name="keyed")
    api.ok("/v1/models", name="shared", family="ols", formula="y ~ x", data="keyed")
    api.ok("/v1/datasets/keyed/rows", key=["id"], data={"id": [4, 5], "y": [8.1, 9.9], "note": ["fixed", "new"]})
    accepted = api.start_job("/v1/capm/betas", returns=LINE, market="x", window="all", returns_unit="percent")
    job = f"jobs/{api.finished(accepted)['id']}"
    paths = ["audit", "models/line@live", "models/logistic/residuals", "models/terms/export", job, f"{job}/result"]
    paths += [f"datasets/{name}{rest}" for name in ("text", "parts", "keyed") for rest in ("", "/rows")]
    paths += ["models/shared", "models/shared/residuals", "models/raw/export", "models/raw/evaluation"]
    paths += ["models/premium/table", "models/each/export", *record_served_rows(api, data), *erase_a_dataset(api, data)]
    rows = {"data": columns(data[:2])}
    return [
        *(("GET", path, None) for path in [*paths, *(f"models/{name}" for name in names)]),
        *(("POST", f"models/{name}/predict", rows) for name in names),
        ("POST", "models/terms/predict", rows | {"interval": "confidence"}),
    ]


def fit_groups_and_scorecards(api, data):
    for name, family, formula, options in [
        ("absorbed", "ols", "amount ~ a | g + k", {}),
        ("credible", "poisson", "count ~ a + (1 | g)", {"exposure": "years"}),
        ("each", "ols", "amount ~ a", {"by": ["g"]}),
        ("panel", "ols", "amount ~ lag(a, 1)", {"time": "day", "panel": ["g"]}),
        ("banded", "logistic", 'event ~ monotone(a) + woe(merge(g, outer=c("low", "top")))', {"weights": "w"}),
        ("frequency", "poisson", "count ~ g", {"exposure": "years", "bounds": {"g[mid]": [None, 0.1]}}),
        ("severity", "gamma", "amount ~ g", {}),
    ]:
        api.fit(family, formula, data, name=name, **options)
    api.ok("/v1/combinations", name="premium", multiply=["frequency@1", "severity@1"])


def record_served_rows(api, data):
    api.fit("ols", "amount ~ a", data, name="watched", keep_data=False)
    api.ok("/v1/models/watched/recording", verb="PUT", enabled=True, days=LONGEST_DAYS)
    api.ok("/v1/models/watched/predict", data=[{"a": 4, "key": "p"}, {"a": 6, "key": "q"}], id="key")
    api.ok("/v1/models/watched/outcomes", data=[{"amount": 9.5, "key": "p"}], id="key")
    eventually(lambda: api.get("/v1/models/watched/served")["rows"])
    return [f"models/watched/{view}" for view in ("recording", "served", "performance")]


def erase_a_dataset(api, data):
    api.upload(data.assign(a=data.a.mask(data.index == 3)), name="gone")
    api.fit("ols", "amount ~ a", "gone", name="trimmed", where="k > 1")
    api.client.delete("/v1/datasets/gone").raise_for_status()
    settle(api)
    return ["models/trimmed/residuals"]


if __name__ == "__main__":
    folder = FORMATS / f"{len(RECORDED) + 1:04}"
    folder.mkdir(parents=True)
    settings = Settings(store=str(folder), job_result_seconds=1e10, access_log=False)
    with TestClient(create_app(settings), "http://localhost") as client:
        requests = fill(Api(client))
        answers = [
            client.request(method, f"/v1/{path}", json=body).raise_for_status() for method, path, body in requests
        ]
    lines = [json.dumps([*request, answer.json()]) for request, answer in zip(requests, answers, strict=True)]
    (folder / "answers.jsonl").write_text("\n".join([*lines, ""]), encoding="utf-8")
