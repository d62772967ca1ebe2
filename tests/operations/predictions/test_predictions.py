import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from betaline.api.routers import predictions
from tests.engine.support import fitted, predicted
from tests.support import codes, path_of


def test_a_response_holds_the_engines_figures(api, data):
    request = ("poisson", "count ~ a", data)
    wanted = {
        "interval": "prediction",
        "confidence": 0.8,
        "counts": [0, 3],
        "include": ["mode", "link", "contributions"],
    }
    answer = api.predict(api.fit(*request, exposure="years"), data[:5], **wanted)
    expected = predicted(fitted(*request, exposure="years"), data[:5], **wanted)
    assert_allclose([answer["predictions"], answer["link"]], [expected.values, expected.link[0]])
    assert_allclose([answer["lower"], answer["upper"], answer["mode"]], [expected.lower, expected.upper, expected.mode])
    assert_allclose(answer["count_probabilities"], expected.count_probabilities.T)
    assert_allclose([list(row.values()) for row in answer["contributions"]], expected.contributions[0].T)


def test_a_prediction_interval_reads_the_weights_of_new_rows(api, data):
    request = ("ols", "amount ~ a", data)
    model = api.fit(*request, weights="w")
    expected = predicted(fitted(*request, weights="w"), data[:5], interval="prediction")
    assert_allclose(api.predict(model, data[:5], interval="prediction")["upper"], expected.upper)
    assert codes(api.predict(model, data[:5].drop(columns="w"), interval="prediction")) == ["weights_assumed"]


def test_a_transformed_target_is_named(api, data):
    assert api.predict(api.fit("ols", "log1p(amount) ~ a", data), data[:1])["prediction_scale"] == "log1p(amount)"


def test_votes_have_no_probabilities(api):
    model = api.fit("perceptron", "y ~ x", {"x": [1, 2, 3, 4], "y": ["a", "a", "b", "b"]})
    answer = api.predict(model, {"x": [1, 4]})
    assert (answer["predictions"], "probabilities" in answer) == (["a", "b"], False)


def test_the_event_can_be_the_first_class(api, data):
    data["y"] = np.where(data.event, "bad", "good")
    usual, flipped = (api.fit("logistic", "y ~ a", data, positive_class=label) for label in ("good", "bad"))
    answer = api.predict(flipped, data, threshold=0.3, include=["odds"])
    probabilities = np.array(answer["probabilities"])
    assert answer["classes"] == ["bad", "good"]
    assert_allclose(probabilities, api.predict(usual, data)["probabilities"])
    assert answer["predictions"] == np.where(probabilities[:, 0] >= 0.3, "bad", "good").tolist()
    assert_allclose(answer["odds"], probabilities[:, 0] / probabilities[:, 1])


@pytest.mark.parametrize("labels", [[False, True], [3, 10], ["0", "1"], [0.5, 1.5]])
def test_labels_keep_their_type(api, data, labels):
    model = api.fit("logistic", "y ~ a", {"a": data.a.tolist(), "y": [labels[event] for event in data.event]})
    found = api.predict(model, {"a": [-9, 19]})["predictions"]
    assert [(type(label), label) for label in found] == [(type(label), label) for label in labels]


@pytest.mark.parametrize(
    ("family", "target", "key"), [("ols", "amount", "predictions"), ("softmax", "kind", "probabilities")]
)
def test_a_row_scores_the_same_alone_or_in_a_batch_in_any_form(api, data, family, target, key):
    model = api.fit(family, f"{target} ~ scale(a) * g + poly(b, 2) + C(k)", data)
    expected = api.predict(model, data)[key][7]
    row = data[7:8]
    for table in (row, row.to_dict("records"), row.to_dict("split"), row.to_csv().encode(), row.to_parquet()):
        assert api.predict(model, table)[key] == [expected]


def test_invalid_rows_are_named_or_nulled(api, data):
    model = api.fit("logistic", "event ~ log(w) + g", data)
    rows = [{"w": 1, "g": "low"}, {"w": None, "g": "low"}, {"w": 1, "g": "boat"}, {"w": -1, "g": "low"}]
    problem = api.refused(f"{path_of(model)}/predict", data=rows)
    assert [(error["row"], error["column"]) for error in problem["errors"]] == [(2, "w"), (3, "g"), (4, "w")]
    answer = api.predict(model, rows, on_invalid="null", include=["extrapolation"])
    for key in ("predictions", "probabilities", "extrapolation"):
        assert [value is None for value in answer[key]] == [False, True, True, True]
    assert codes(answer) == ["invalid_rows"]
    assert api.predict(model, b"w,g\n1,low\nl.5,low\n", on_invalid="null")["predictions"][1] is None


def test_extrapolation_is_flagged_by_row(api, data):
    answer = api.predict(api.fit("ols", "amount ~ a", data), {"a": [5, 99]}, include=["extrapolation"])
    assert answer["extrapolation"] == [False, True]
    assert codes(answer) == ["extrapolation"]


def test_a_penalised_model_has_null_intervals(api, data):
    answer = api.predict(api.fit("ridge", "amount ~ a", data), {"a": [5]}, interval="confidence")
    assert (answer["lower"], codes(answer)) == ([None], ["interval_unavailable"])


@pytest.mark.parametrize("option", [{"threshold": 0.3}, {"counts": [1]}, {"include": ["odds"]}])
def test_options_of_other_families_are_refused(api, data, option):
    problem = api.refused(f"{path_of(api.fit('ols', 'amount ~ a', data))}/predict", data={"a": [5]}, **option)
    assert problem["errors"][0]["field"] == next(iter(option))


def test_a_table_response_carries_the_model_and_warnings_in_headers(api, data):
    model = api.fit("logistic", "event ~ a", data)
    response = api.send(f"{path_of(model)}/predict", data=b"ref,a\n007,99\n", id="ref", headers={"accept": "text/csv"})
    table = pd.read_csv(io.StringIO(response.text), dtype={"ref": str})
    assert list(table) == ["ref", "prediction", "probability[0]", "probability[1]"]
    assert table.ref[0] == "007"
    assert response.headers["betaline-model"] == f"{model['name']}@1"
    assert response.headers["betaline-warnings"] == "extrapolation"
    assert response.headers["betaline-positive-class"] == "1"


@pytest.mark.parametrize("chosen", ["csv", "arrow", "parquet"])
@pytest.mark.parametrize(("event", "header"), [(0, "0"), ("défaut, 90%", "d%C3%A9faut%2C%2090%25"), ("e" * 1001, None)])
def test_a_table_of_predictions_names_the_event(api, data, chosen, event, header):
    other = "paid" if isinstance(event, str) else 1
    rows = data.assign(event=data.event.map({1: event, 0: other}))
    model = api.fit("logistic", "event ~ a", rows, positive_class=event)
    response = api.send(f"{path_of(model)}/predict?format={chosen}", data={"a": [5]})
    assert (response.status_code, response.headers.get("betaline-positive-class")) == (200, header)


@pytest.mark.parametrize(
    ("family", "target", "options"),
    [
        ("ols", "amount", {}),
        ("poisson", "count", {}),
        ("logistic", "event", {"positive_class": 0}),
        ("softmax", "kind", {}),
        ("softmax", "event", {"penalty": 0.1}),
    ],
)
@pytest.mark.usefixtures("quiet_registry")
def test_small_json_is_answered_before_routing_as_the_route_answers_it(api, data, monkeypatch, family, target, options):
    data["city"] = np.arange(300) % 20
    model = api.fit(family, f"{target} ~ C(city) + a + g + b", data, **options)
    general = api.predict(model, data[:9].to_dict("split"))
    monkeypatch.setattr(predictions, "predict", None)
    assert api.predict(model, data[:9]) == api.predict(model, data[:9].to_dict("records")) == general
    monkeypatch.undo()
    for cell in ({"a": True}, {"a": None}, {"g": "boat"}, {"city": True}, {"g": ["low"]}):
        api.refused(f"{path_of(model)}/predict", data=[data[:1].to_dict("records")[0] | cell])
