"""Follow every remedy, as a user would: each is accepted, changes the fit, and never leads back to an earlier one."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pytest

from tests.engine.diagnostics.support import noise, simulate
from tests.operations.diagnostics.support import ask, findings_of
from tests.support import codes

NAME = r"(?:`[^`]+`|\w+)"
# Advice that names no request, and so needs the user's own knowledge.
JUDGEMENT = "look for a term|transform it|remove one of them|add a term for what|give `weights`|check them|keep them"


@dataclass(frozen=True)
class Fit:
    options: frozenset
    terms: frozenset = frozenset(["`x 1`", "b", "flag"])
    target: str = "`net sales`"
    left_out: frozenset = frozenset()


def next_fits(fit, message):
    for clause, omitted in re.findall(r"efit with (\w+=[\w.-]*\w(?: and \w+=\w+)?)(?:, leaving out `(\w+)`)?", message):
        options = dict(fit.options) | dict(re.findall(r"(\w+)=(\S+)", clause))
        yield replace(fit, options=frozenset(item for item in options.items() if item[0] != omitted))
    for old, new in re.findall(rf"eplace ({NAME}) with ((?:ns|poly)\(.*?\))", message):
        assert old in fit.terms
        yield replace(fit, terms=fit.terms - {old} | {new})
    for term in re.findall(rf"lag\(.*?, \d+\)|(?<=such as ){NAME}:{NAME}", message):
        yield replace(fit, terms=fit.terms | {term})
    for target in re.findall(r"odel (log\(.*?\))", message):
        yield replace(fit, target=target)
    if "`weights` of 0" in message:
        rows = re.findall(r"\d+", message.partition(" move ")[0])
        yield replace(fit, left_out=fit.left_out | {int(row) - 1 for row in rows})


def follow(api, table, fit, path, finished):
    assert fit not in path, f"a circle: {[*path, fit]}"
    assert len(path) < 12, f"no end: {path}"
    if fit in finished:
        return
    fields = dict(fit.options) | ({"weights": "w"} if fit.left_out else {})
    rows = table.assign(w=1.0 - table.index.isin(fit.left_out)).to_parquet()
    model = api.fit(formula=f"{fit.target} ~ {' + '.join(sorted(fit.terms))}", data=rows, **fields)
    assert "collinear" not in codes(model), fit
    for message in findings_of(ask(api, model, "diagnostics")).values():
        following = list(next_fits(fit, message))
        assert following or re.search(JUDGEMENT, message, re.IGNORECASE), message
        for each in following:
            follow(api, table, each, [*path, fit], finished)
    finished.add(fit)


def twin(table):
    return table.assign(b=table.a + noise() / 10)


def heavy_and_uneven(table):
    return table.assign(y=table.a + noise() ** 3 * np.exp(table.b / 2) / 3 + noise()[::-1] * np.exp(table.b / 2))


def in_waves(table):
    return table.assign(y=table.a + np.convolve(noise() ** 3, [1, 0.6, 0.36, 0.2], "same"))


CASES = {
    "heavy_and_uneven": ("ols", heavy_and_uneven, ["ols", "huber", "lad", "tls", "ridge penalty=0", "ols select=aic"]),
    "waves": ("ols", in_waves, ["ols", "huber"]),
    "multiplicative": ("ols", lambda t: t.assign(y=np.exp(t.y / 3)), ["huber"]),
    "twins": ("ols", lambda t: twin(t).assign(y=t.a + noise()[::-1] * np.exp(t.a / 4)), ["ols", "lasso"]),
    "lever": ("ols", lambda t: t.assign(a=t.a + 25 * (t.index == 41)), ["ols"]),
    "clumped": ("poisson", lambda t: twin(t).assign(y=t.y * 3), ["poisson", "poisson penalty=0.1"]),
    "skewed": ("ols", lambda t: t.assign(y=np.exp(t.a + noise() / 2)), ["ols select=aic", "quantile quantile=0.9"]),
    "separated": ("logistic", lambda t: twin(t).assign(y=t.a > 0), ["logistic", "logistic select=aic", "qda"]),
    "shrunk": ("logistic", twin, ["logistic", "logistic penalty=5"]),
    "wavy": ("logistic", lambda t: t.assign(y=np.sin(3 * t.a) + noise() / 3 > 0), ["logistic", "lda"]),
}


@pytest.mark.parametrize("case", CASES)
def test_every_remedy_is_possible_and_leads_somewhere(api, case):
    kind, plant, starts = CASES[case]
    table = plant(simulate(kind, 500, 0)).rename(columns={"y": "net sales", "a": "x 1"})
    table["flag"] = np.random.default_rng(3).integers(0, 2, len(table))
    finished = set()
    for start in starts:
        options = frozenset(tuple(option.split("=")) for option in f"family={start}".split())
        follow(api, table, Fit(options), [], finished)
    assert len(finished) > len(starts)


@pytest.mark.parametrize("family", ["ols", "logistic"])
def test_no_power_is_advised_for_a_column_of_two_values(api, family):
    table = simulate("ols", 2000, 0).assign(a=lambda t: 1 * (t.a > 0), b=lambda t: 1 * (t.b > 0))
    y = 4 * table.a * table.b - table.a - 0.5 * table.b + np.random.default_rng(1).logistic(size=len(table))
    table["y"] = y if family == "ols" else y > 0
    advice = " ".join(findings_of(ask(api, api.fit(family, "y ~ a + b", table), "diagnostics")).values())
    assert "a:b" in advice
    assert "poly" not in advice
    assert "nonlinearity" not in findings_of(ask(api, api.fit(family, "y ~ a * b", table), "diagnostics"))
