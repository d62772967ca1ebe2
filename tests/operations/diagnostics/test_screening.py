import io

import numpy as np
import pandas as pd
import pytest

from tests.support import assert_same, codes

ROUTE = "/v1/screening"


def applications(rows=900):
    random = np.random.default_rng(0)
    x = random.normal(size=rows)
    home = random.choice(["own", "rent", "boat", None], rows, p=[0.5, 0.39, 0.01, 0.1])
    bad = random.logistic(size=rows) < x + (home == "rent") - 1.5
    years = random.uniform(0.1, 2, rows)
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "name": [f"person {at}" for at in range(rows)],
            "debt <b>ratio": np.where(random.random(rows) < 0.05, np.nan, x),
            "home": home,
            "zip": [f"z{at}" for at in random.integers(60, size=rows)],
            "phone": random.random(rows) < 0.5,
            "opened": pd.date_range("2020-01-01", periods=rows).strftime("%Y-%m-%d"),
            "country": "NL",
            "recovered": bad * random.uniform(1, 100, rows),
            "years": years,
            "claims": random.poisson(years * np.exp(x / 2 - 1)),
            "outcome": np.where(bad, "bad", "good"),
        }
    )


DATA = applications()


def reasons(answer):
    return {column["name"]: column["reason"] for column in answer["set_aside"]}


def test_a_raw_file_is_ranked_and_its_terms_make_a_formula(api):
    answer = api.ok(ROUTE, data=DATA, target="outcome", positive_class="bad")
    names = [each["name"] for each in answer["candidates"]]
    assert names[0] == "debt <b>ratio"
    assert names.index("home") < names.index("zip")
    assert reasons(answer) == {
        "id": "identifier",
        "name": "identifier",
        "opened": "date",
        "country": "constant",
        "recovered": "leak",
    }
    assert (answer["positive_class"], codes(answer)) == ("bad", ["target_leak"])
    model = api.fit("logistic", "outcome ~ " + " + ".join(each["term"] for each in answer["candidates"]), DATA)
    assert model["rows"]["used"] == 900


def test_the_terms_of_a_rate_make_a_formula_too(api):
    answer = api.ok(ROUTE, data=DATA, target="claims", exposure="years", columns=["home", "phone", "debt <b>ratio"])
    terms = [each["term"] for each in answer["candidates"]]
    assert terms[0] == "monotone(`debt <b>ratio`)"
    assert api.fit("poisson", "claims ~ " + " + ".join(terms), DATA, exposure="years")["rows"]["used"] == 900


@pytest.mark.parametrize(
    "fields",
    [{"target": "outcome", "where": "id >= 350", "weights": "years"}, {"target": "claims", "exposure": "years"}],
)
def test_a_streamed_dataset_gives_the_same_answer(api, start, fields):
    streaming = start(stream_from_bytes=0)
    expected = api.ok(ROUTE, data=DATA, **fields)
    found = streaming.ok(ROUTE, data=streaming.upload_in_parts(DATA, 300), **fields)
    assert_same(found["candidates"], expected["candidates"])
    assert reasons(found) == reasons(expected)


def test_a_typo_sets_only_its_column_aside(api):
    data = DATA.assign(years=[*DATA.years.round(2).astype(str)[:-1], "1.2x"])
    answer = api.ok(ROUTE, data=data.to_csv(index=False).encode(), target="outcome")
    (column,) = (each for each in answer["set_aside"] if each["name"] == "years")
    assert (column["reason"], "Row 900" in column["detail"]) == ("unreadable", True)


def test_it_comes_as_csv_and_as_a_page(api):
    table = pd.read_csv(io.BytesIO(api.send(f"{ROUTE}?format=csv", data=DATA, target="outcome").content))
    assert list(table) == ["name", "information_value", "gini", "missing_share", "levels", "term"]
    page = api.send(f"{ROUTE}?format=html", data=DATA, target="outcome").text
    assert "woe(monotone(`debt &lt;b&gt;ratio`))" in page
    assert "gives the target away" in page


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"target": "outcomes"}, "unknown_column"),
        ({"target": "claims"}, "invalid_target"),
        ({"target": "years"}, "invalid_target"),
        ({"target": "claims", "exposure": "years", "where": "claims == 0"}, "invalid_target"),
        ({"target": "country"}, "one_class"),
        ({"target": "outcome", "positive_class": "ugly"}, "unknown_level"),
        ({"target": "outcome", "columns": ["outcome"]}, "invalid_request"),
    ],
)
def test_a_request_that_cannot_be_screened_is_refused(api, fields, code):
    assert api.refused(ROUTE, data=DATA, **fields)["code"] == code
