"""Badges, defaults, labels and curves that would mislead if they were wrong."""

import base64
import re

import numpy as np
import pandas as pd
import pytest

from betaline.engine.diagnostics.effects import effect_curve
from betaline.operations.diagnostics.subject import examine
from betaline.reports.names import labels
from betaline.schemas.diagnostics import ReportOptions
from tests.operations.browsing.support import BROWSER, MARKUP, links, page_at, text_of
from tests.support import EXAMPLES, new_name


def badges(api, ref):
    choices = page_at(api, f"/ui/versions/{ref}")
    return dict(re.findall(r'The dataset (\w+)</a>(?: <span class="badge warning">([^<]*))?', choices))


def test_the_badge_goes_by_what_a_dataset_holds(start, data):
    api = start()
    for name in ("source", "copy"):
        api.upload(data[:200], name=name)
    api.fit("ols", "amount ~ a", "source", name="m")
    api.fit("ols", "amount ~ a", "source", name="m", where="k > 1")
    assert badges(api, "m@1") == {"source": "used in training", "copy": "used in training"}
    assert badges(api, "m@2")["source"] == "partly used in training"
    api.upload(data[200:], name="source")
    assert badges(api, "m@1") == {"source": "", "copy": "used in training"}


def test_search_finds_a_version_and_the_champion_is_the_one_in_use(api):
    name = new_name()
    for _ in range(3):
        api.fit_line(name)
    api.ok(f"/v1/models/{name}/aliases/production", verb="PUT", version=1)
    for selector, number in (("2", 2), ("PRODUCTION", 1), ("latest", 3)):
        assert links(page_at(api, f"/?q={name}@{selector}"), "Report") == [f"/v1/models/{name}@{number}/report"]
    assert not links(page_at(api, f"/?q={name}@4"), "Report")
    assert links(page_at(api, f"/?q={name}"), "Compare") == [f"/ui/compare?champion={name}@1&challenger={name}@3"]


def test_a_form_stores_nothing_and_keeps_text_as_text(api):
    output = new_name()
    files = {"prices": (EXAMPLES / "prices.csv").read_bytes()}
    sent = api.client.post("/ui/risk/betas", data={"market": "INDEX", "output": output}, files=files, headers=BROWSER)
    assert sent.status_code == 422
    assert api.client.get(f"/v1/datasets/{output}").status_code == 404
    sent = api.client.post("/ui/risk/betas", data={"market": f"`{MARKUP}`"}, files=files, headers=BROWSER)
    assert sent.status_code == 422 and "<script" not in sent.text and "<img" not in sent.text


def test_a_filter_narrows_the_kept_rows(api, data):
    name = api.fit("ols", "amount ~ a", data, name=new_name(), where="k > 1")["name"]
    query = {"models": [name, name], "data": f"kept:{name}@1", "where": "a > 5"}
    page = text_of(page_at(api, "/ui/comparison", params=query))
    assert f"On the training rows of {name}@1, where a > 5." in page
    assert f"Rows used {len(data.query('k > 1 and a > 5'))} " in page


def test_an_asset_that_a_warning_calls_stale_is_not_ranked(api):
    prices, factors = (pd.read_csv(EXAMPLES / f"{name}.csv") for name in ("prices", "factors"))
    prices.loc[len(prices) - 20 :, "BOLT"] = np.nan
    tables = {"prices": prices.to_csv(index=False).encode(), "factors": factors[:-40].to_csv(index=False).encode()}
    page = api.send("/v1/factors/loadings?format=html", **tables, factors_unit="percent", as_of="latest").text
    current, stale = text_of(page).partition("Across assets")[2].split("Stale assets", 1)
    assert "'BOLT' (last on" in text_of(page)
    assert "BOLT" not in current and f"no return since {prices.date.iloc[-21]}" in stale


def test_small_bands_lose_digits_and_stay_apart():
    bands = ["(-Inf, 1.23457e-05]", "(1.23457e-05, 0.000234568]", "(0.000234568, 0.000235111]"]
    assert labels(bands, 24) == ["(-Inf, 1.2346e-05]", "(1.2346e-05, 0.00023457]", "(0.00023457, 0.00023511]"]


def drawing(page, title):
    return base64.b64decode(re.search(f'alt="{title}" src="data:image/svg\\+xml;base64,([^"]*)', page)[1]).decode()


@pytest.mark.parametrize("terms", ["ns(a, df=3) * g", "g + ns(a, df=3):g"])
def test_a_spline_in_an_interaction_has_a_curve_for_each_group(api, data, terms):
    name = api.fit("ols", f"amount ~ {terms}", data, name=new_name())["name"]
    plot = drawing(api.client.get(f"/v1/models/{name}/report").text, "Effect of a by g")
    assert all(f">{group}<" in plot for group in ("low", "mid", "top"))


def test_a_groups_curve_is_its_own_prediction(api, data):
    model = api.fit("logistic", "event ~ ns(a, df=3) * g", data, name=new_name())
    sample = examine(api.client.app.state.runtime.services, model["name"], ReportOptions()).sample
    curve = effect_curve(sample, "a", 0.95, np.flatnonzero(data.g == "mid"))
    expected = api.predict(model, pd.DataFrame({"a": curve.points, "g": "mid"}), interval="confidence")
    assert curve.responses[0] == pytest.approx(np.array(expected["probabilities"])[:, 1])
    assert curve.low == pytest.approx(expected["lower"])


def test_the_boundary_moves_with_the_threshold(api, data):
    name = api.fit("logistic", "event ~ a + b", data, name=new_name())["name"]
    path = f"/v1/models/{name}/plots/decision_boundary.svg"
    usual, half, low = (api.client.get(path + query).text for query in ("", "?threshold=0.5", "?threshold=0.2"))
    assert usual == half != low


def test_a_combination_is_offered_no_report(api, data):
    part, name = new_name(), new_name()
    api.fit("gamma", "size ~ a", data.assign(size=1 + data.amount.abs()), name=part)
    assert api.client.post(
        "/v1/combinations", json={"name": name, "multiply": [part, part], "target": "size"}
    ).is_success
    api.upload(data, name=name)
    version = f"/ui/versions/{name}@1"
    for path in (f"/?q={name}", f"/ui/models/{name}", version, f"{version}/drift?data={name}"):
        page = page_at(api, path)
        assert not links(page, "Report") and f"{name}@1/report" not in page
