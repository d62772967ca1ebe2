"""Reports, as a validator and a risk manager read them."""

import base64
import re

import numpy as np
import pandas as pd
import pytest

from betaline.reports.formats import figure, percent
from tests.browser import browsing, needs_chromium
from tests.operations.browsing.support import page_at, text_of
from tests.support import EXAMPLES, path_of


def section(page, title):
    return next(part for part in page.split("<section>") if f"<h2>{title}</h2>" in part)


def rows_of(part):
    rows = re.findall(r"<tr[^>]*>(.*?)</tr>", part)
    return [[text_of(cell) for cell in re.findall(r"<t[hd][^>]*>(.*?)</t[hd]>", row)] for row in rows]


@pytest.fixture(scope="module")
def prices():
    """GONE has the highest beta, and was delisted. So was FLAT, whose last price is carried forward."""
    frame = pd.read_csv(EXAMPLES / "prices.csv")
    frame["GONE"] = (frame["ACME"] ** 3).where(frame.index < 300)
    frame["FLAT"] = (frame["ACME"] ** 2).where(frame.index < len(frame) - 20).ffill()
    return frame


def test_the_thresholds_are_those_of_the_predictions(api, data):
    model = api.fit("logistic", "event ~ a + g", data)
    part = section(page_at(api, f"{path_of(model)}/report?threshold=0.33"), "Thresholds")
    chances = np.array(api.predict(model, data)["probabilities"])[:, 1]
    headings, *rows = rows_of(part.partition("</table>")[0])
    for row in (dict(zip(headings, row, strict=True)) for row in rows):
        flagged = data["event"][chances >= float(row["Threshold"])]
        assert [int(row["True positives"]), int(row["False positives"])] == [flagged.sum(), (1 - flagged).sum()]
    assert re.search(r'<tr class="marked"><td[^>]*>0.33<', part)


@pytest.mark.parametrize(("family", "target"), [("ols", "amount"), ("logistic", "event"), ("softmax", "kind")])
def test_labels_are_words_and_the_reference_level_is_named(api, data, family, target):
    model = api.fit(family, f'{target} ~ a + relevel(factor(g), ref="mid")', data)
    page = page_at(api, f"{path_of(model)}/report")
    assert not [label for label in re.findall(r"<(?:th|dt|h2)\b[^>]*>([^<]*)", page) if "_" in label]
    assert ["g", "mid"] in rows_of(section(page, "Coefficients"))


def test_nearly_certain_is_not_certain():
    assert [percent(share) for share in (0.999, 0.99999, 1, 1e-7)] == ["99.9%", "99.999%", "100%", "1e-05%"]
    assert figure(0.999999) == "0.999999"


def test_long_class_names_stay_distinct(api, data):
    start = "a class whose name goes on for much longer than a label can, "
    model = api.fit("softmax", "kind ~ a", data.assign(kind=start + data["kind"] + ", and on after what sets it apart"))
    drawing = api.client.get(f"{path_of(model)}/plots/confusion_matrix.svg").text
    assert all(name in drawing for name in ("ant", "bee", "cat"))


def test_stale_assets_are_set_apart_with_their_dates(api, prices):
    page = api.send("/v1/capm/betas?format=html", prices=prices, market="INDEX", window="quarter").text
    _, *current = rows_of(section(page, "Across assets"))
    assert [row[:2] for row in current] == [[name, prices["date"].iloc[-1]] for name in ("ACME", "BOLT", "CORN")]
    assert {row[0]: row[-1] for row in rows_of(section(page, "Stale assets"))[1:]} == {
        "GONE": f"no return since {prices['date'][299]}",
        "FLAT": f"no move since {prices['date'].iloc[-21]}",
    }


def test_the_reader_chooses_the_assets_and_the_factor(api):
    files = {name: (EXAMPLES / f"{name}.csv").read_bytes() for name in ("prices", "factors")}
    fields = {**files, "factors_unit": "percent"}
    loadings = pd.DataFrame(api.ok("/v1/factors/loadings", **fields)["loadings"]).query("factor == 'SMB'")
    page = api.send("/v1/factors/loadings?format=html", report_factor="SMB", report_assets="CORN,BOLT", **fields).text
    ranked = [row[0] for row in rows_of(section(page, "Across assets"))[1:]]
    assert ranked == loadings.sort_values("loading", ascending=False)["asset"].tolist()
    assert [title for title in re.findall("<h2>(.*)</h2>", page) if title in ranked] == ["CORN", "BOLT"]
    assert (
        api.refused("/v1/factors/loadings?format=html", report_factor="SMALL", **fields)["errors"][0]["field"]
        == "report_factor"
    )


def test_a_chart_of_only_some_assets_says_so(api, prices):
    many = prices[["date", "INDEX"]].assign(**{f"S{power}": prices["ACME"] ** (power / 10) for power in range(1, 12)})
    page = api.send("/v1/capm/betas?format=html", prices=many, market="INDEX", window=252).text
    assert "Only the 4 highest and the 4 lowest of the 11" in text_of(section(page, "Charted assets"))


@needs_chromium
def test_on_a_phone_labels_can_be_read_and_wide_tables_say_so(server, data):
    model = server.fit("logistic", "event ~ a + g", data)
    with browsing(server, viewport={"width": 390, "height": 800}) as page:
        page.goto(f"{path_of(model)}/report")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        for source, width in page.locator("figure img").evaluate_all("all => all.map(e => [e.currentSrc, e.width])"):
            drawing = base64.b64decode(source.partition(",")[2]).decode()
            scale = width / float(re.search(r'viewBox="0 0 ([\d.]+)', drawing)[1])
            assert scale * min(map(float, re.findall(r"font(?:-size)?: (?:\w+ )?([\d.]+)px", drawing))) >= 9
        wide = page.locator(".scroll").evaluate_all("all => all.map(e => e.scrollWidth > e.clientWidth)")
        assert [cue.is_visible() for cue in page.locator(".cue").all()] == wide
        assert any(wide)
        page.emulate_media(media="print")
        assert not any(each.is_visible() for each in page.locator(".cue, nav").all())
