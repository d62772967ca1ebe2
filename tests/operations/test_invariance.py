"""What should not matter does not: each family gives the same answers, on every route, after a harmless change."""

from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import pytest

from betaline.engine.families import families
from tests.support import codes, path_of

FIRMS, DAYS = 8, 20
OPTIONS = {
    "pcr": {"components": 2},
    "mlp": {"hidden_units": 1, "penalty": 0.05},
    "ridge": {"folds": 2},
    "lasso": {"folds": 2},
    "elastic_net": {"folds": 2},
    "quantile": {"quantile": 0.37},
}
TARGETS = {"number": "amount", "classes_or_shares": "event", "classes": "kind", "number_or_classes": "amount"}
OWN_TARGETS = {"poisson": "count", "negative_binomial": "count", "perceptron": "side"}
# These shrink each level towards the reference, or measure distances from it, so the reference is part of the model.
REST_ON_THE_REFERENCE = {"ridge", "lasso", "elastic_net", "pcr", "tls", "mlp", "perceptron"}
# Their seeded searches take the rows or the columns in turn, and another order ends at another optimum.
PATH_DEPENDENT = {"mlp", "perceptron"}


def panel(seed, first_day):
    """Firms over days. Numbers have few digits, so that a float32 prints as the same decimal."""
    random = np.random.default_rng(seed)
    rows = FIRMS * DAYS
    x, z = random.normal(size=(2, rows)).round(3)
    x = (x + 0.25 * np.sign(x)).round(3)
    g = random.choice(["a", "b", "c"], rows)
    signal = 0.5 * x - 0.3 * z + 0.4 * (g == "b")
    utilities = np.stack([np.zeros(rows), signal, z]) + random.gumbel(size=(3, rows))
    return pd.DataFrame(
        {
            "firm": np.repeat([f"f{number}" for number in range(FIRMS)], DAYS),
            "day": np.tile(pd.date_range(first_day, periods=DAYS).date, FIRMS),
            "x": x,
            "z": z,
            "g": g,
            "w": random.uniform(0.3, 3, rows).round(2),
            "amount": (np.exp(0.3 * signal) * random.gamma(20, 0.5, rows)).round(3),
            "event": (signal + random.logistic(size=rows) > 0).astype(int),
            "side": (x > 0).astype(int),  # separable, so that a perceptron stops early
            "count": random.poisson(np.exp(1 + signal) * random.gamma(3, 1 / 3, rows)),
            "kind": np.array(["ant", "bee", "cat"])[utilities.argmax(axis=0)],
        }
    )


TRAINING, LATER = panel(0, "2024-01-01"), panel(1, "2024-03-01")


@dataclass(frozen=True)
class Study:
    """A fit and all that is asked of it."""

    family: str
    terms: str = "x + z + g"
    fields: tuple = ()

    def answers(self, api, change=lambda table: table):
        target = OWN_TARGETS.get(self.family, TARGETS[families()[self.family].target])
        options = OPTIONS.get(self.family, {}) | dict(self.fields)
        training, later = change(TRAINING), change(LATER)
        sent = later.to_parquet(index=False)
        model, rival = (
            api.fit(self.family, f"{target} ~ {terms}", training.to_parquet(index=False), **options)
            for terms in (self.terms, "x + z")
        )
        path = path_of(model)
        scored = api.predict(model, sent, on_invalid="null")
        one_fit = {"group": model["groups"][0]["group"]} if "by" in options else {}
        diagnostics = api.get(f"{path}/diagnostics", **one_fit)
        residuals = api.get(f"{path}/residuals", **one_fit)["residuals"]
        evaluations = [api.get(f"{path}/evaluation", folds=2), api.ok(f"{path}/evaluation", data=sent)]
        effects = api.send(f"{path}/effects", data=sent, **one_fit).json().get("effects", [])
        comparison = api.ok("/v1/comparisons", models=[rival["name"], model["name"]], data=sent)
        return {
            "warnings": codes(model),
            "slopes": [_of(row, "estimate", "std_error", "p_value") for row in model["coefficients"] if _is_slope(row)],
            "statistics": _of(model["statistics"], "r_squared", "pseudo_r_squared", "f_p_value", "df_residual"),
            "predictions": dict(zip(later.index, scored.get("probabilities") or scored["predictions"], strict=True)),
            "term tests": {row["term"]: _of(row, "df", "p_value") for row in diagnostics["terms"]},
            "tests": {row["name"]: row["p_value"] for row in diagnostics["tests"]},
            "findings": [finding["code"] for finding in diagnostics["findings"]],
            "residuals": {training.index[row["row"] - 1]: _of(row, "fitted", "leverage") for row in residuals},
            "metrics": [evaluation["metrics"] for evaluation in evaluations],
            "lift": [[_of(row, "n", "ratio") for row in evaluation.get("lift") or ()] for evaluation in evaluations],
            "effects": [_of(row, "estimate", "std_error") for row in effects if _is_slope(row)],
            "comparison": [_of(row, "estimate", "p_value") for row in comparison["differences"]],
            "drift": {row["name"]: row["psi"] for row in api.ok(f"{path}/drift", data=sent)["drift"]},
        }


def _of(row, *keys):
    return {key: row.get(key) for key in keys}


def _is_slope(row):
    return row["term"] in ("x", "z", "lag(x, 1)")


def differences(found, expected, at=""):
    if isinstance(expected, dict) and found.keys() == expected.keys():
        return [each for key in expected for each in differences(found[key], expected[key], f"{at}.{key}")]
    if isinstance(expected, list) and len(found) == len(expected):
        return [each for pair in zip(found, expected, strict=True) for each in differences(*pair, at)]
    # Searches stop within 1e-6 or so of their optimum.
    is_same = found == (pytest.approx(expected, rel=1e-5, abs=1e-7) if isinstance(expected, float) else expected)
    return [] if is_same else [f"{at}: {found} for {expected}"]


@dataclass
class Baselines:
    api: object
    answers: object = field(init=False)

    def __post_init__(self):
        self.answers = cache(lambda study: study.answers(self.api))

    def assert_unmoved(self, study, change):
        assert differences(study.answers(self.api, change), self.answers(study))[:10] == []


@pytest.fixture(scope="module")
def baselines(api):
    return Baselines(api)


@pytest.mark.parametrize("family", sorted(families().keys() - PATH_DEPENDENT))
def test_the_names_of_levels(baselines, family):
    names = {"a": "first" if family in REST_ON_THE_REFERENCE else "z", "b": "y", "c": "m"}
    baselines.assert_unmoved(Study(family), lambda table: table.assign(g=table.g.map(names)))


@pytest.mark.parametrize("family", ["ols", "logistic", "poisson", "gamma"])
def test_the_reference_level_under_an_interaction(baselines, family):
    study = Study(family, "x + z * g", (("covariance", "hc1"),))
    renamed = study.answers(baselines.api, lambda table: table.assign(g=table.g.replace("a", "z")))
    # The slope of z is that of the reference level.
    assert differences(renamed | {"slopes": []}, baselines.answers(study) | {"slopes": []}) == []


@pytest.mark.parametrize("family", sorted(families().keys() - PATH_DEPENDENT))
def test_the_order_of_dated_rows(baselines, family):
    study = Study(family, "x + z + lag(x, 1)", (("time", "day"), ("panel", "firm")))
    baselines.assert_unmoved(study, lambda table: table.sample(frac=1, random_state=0))


@pytest.mark.parametrize("family", [name for name, family in families().items() if "weights" in family.roles])
def test_the_scale_of_sampling_weights(baselines, family):
    option = families()[family].option_named.get("weights_kind")
    kind = (("weights_kind", "sampling"),) * (option is not None and "sampling" in option.choices)
    study = Study(family, fields=(("weights", "w"), *kind))
    baselines.assert_unmoved(study, lambda table: table.assign(w=table.w * 1024))


@pytest.mark.parametrize("family", families())
def test_unused_columns_and_the_types_of_numbers(baselines, family):
    def changed(table):
        typed = table.astype({"x": "float32", "amount": "float32", "count": "float64", "event": "int8"})
        unused = {"note": "n/a", "serial": np.arange(len(table)), "gaps": np.where(table.x > 0, np.nan, 1)}
        return typed.assign(z=[Decimal(str(value)) for value in table.z], **unused).iloc[:, ::-1]

    baselines.assert_unmoved(Study(family), changed)


@pytest.mark.parametrize("family", [name for name, family in families().items() if family.takes_credibility])
def test_the_names_of_levels_and_the_order_of_rows_under_credibility(baselines, family):
    study = Study(family, "x + z + (1 | firm) + (1 | g)", (("time", "day"), ("panel", "firm")))
    names = {"a": "z", "b": "y", "c": "m"}
    baselines.assert_unmoved(study, lambda table: table.assign(g=table.g.map(names)).sample(frac=1, random_state=0))


ABSORBING = [name for name, family in families().items() if family.absorbs]


@pytest.mark.parametrize("family", ABSORBING)
def test_the_names_of_absorbed_levels_and_the_order_of_rows(baselines, family):
    def changed(table):
        names = {"firm": table.firm.str[1:].astype(int) * -7, "g": table.g.map({"a": "z", "b": "y", "c": "m"})}
        return table.assign(**names).sample(frac=1, random_state=0)

    fields = (("time", "day"), ("panel", "firm"), ("covariance", "cluster"), ("cluster", "firm"))
    baselines.assert_unmoved(Study(family, "x + z | firm + g", fields), changed)


@pytest.mark.parametrize("family", ABSORBING)
def test_the_scale_of_weights_under_absorbed_effects(baselines, family):
    study = Study(family, "x + z | firm + g", (("weights", "w"), ("weights_kind", "sampling")))
    baselines.assert_unmoved(study, lambda table: table.assign(w=table.w * 1024))


@pytest.mark.parametrize("family", ["ols", "poisson", "gamma", "huber"])
def test_the_order_of_rows_under_a_fit_for_each_group(baselines, family):
    study = Study(family, "x + z", (("by", "g"), ("time", "day"), ("panel", "firm")))
    baselines.assert_unmoved(study, lambda table: table.sample(frac=1, random_state=0))
