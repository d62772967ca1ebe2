"""Requests for Swagger UI's "Try it out". The data is synthetic. Each succeeds, run from the top down.

An example holds what a first request needs, since its fields also lead the route's form.
"""

from typing import Annotated, Any

from fastapi import Path

from betaline.schemas.common import NAME_PATTERN
from betaline.schemas.models import ALIAS_PATTERN


def _example(value: str) -> Any:
    return {value: {"value": value}}


Ref = Annotated[str, Path(description="`name`, `name@3` or `name@alias`.", openapi_examples=_example("rent"))]
DoomedRef = Annotated[
    str, Path(description="`name@3`, or `name` with `all`.", openapi_examples=_example("given@latest"))
]
LogLinkRef = Annotated[
    str, Path(description="`name`, `name@3` or `name@alias`.", openapi_examples=_example("rent-gamma"))
]
ModelName = Annotated[str, Path(pattern=NAME_PATTERN, openapi_examples=_example("rent"))]
AliasName = Annotated[str, Path(pattern=ALIAS_PATTERN, openapi_examples=_example("live"))]
DatasetName = Annotated[str, Path(pattern=NAME_PATTERN, openapi_examples=_example("flats"))]
PartedName = Annotated[str, Path(pattern=NAME_PATTERN, openapi_examples=_example("history"))]
PartNumber = Annotated[int, Path(ge=0, le=1_000_000, openapi_examples={"1": {"value": 1}})]
JobId = Annotated[
    str, Path(description="The `id` in the answer that started the job, such as that of **Score a stored dataset**.")
]
VersionName = Annotated[str, Path(description="A version's number, or an alias.", openapi_examples=_example("1"))]

FLATS = {
    "area": [32, 45, 51, 60, 68, 74, 83, 95, 40, 57, 79, 88],
    "district": [
        "north",
        "south",
        "north",
        "west",
        "south",
        "west",
        "north",
        "south",
        "west",
        "north",
        "west",
        "south",
    ],
    "rent": [540, 610, 770, 1010, 860, 1190, 1130, 1150, 800, 815, 1215, 1095],
}
_POLICIES = {
    "age": [21, 24, 28, 33, 37, 42, 46, 51, 58, 64],
    "years": [2, 1, 3, 2, 4, 1, 3, 2, 4, 3],
    "claims": [7, 0, 9, 0, 1, 3, 0, 0, 4, 0],
    "cost": [9100, 0, 14800, 0, 650, 5200, 0, 0, 3900, 0],
    "lapsed": [1, 1, 0, 1, 0, 1, 0, 0, 1, 0],
}
_DAYS = [f"2024-03-{day:02}" for day in (4, 5, 6, 7, 8, 11, 12, 13, 14, 15, 18)]
_PRICES = {
    "date": _DAYS,
    "ACME": [50.0, 50.9, 50.2, 51.4, 51.1, 49.8, 50.6, 51.9, 51.2, 52.3, 52.0],
    "INDEX": [400.0, 404.8, 401.6, 407.9, 407.1, 399.8, 403.2, 411.0, 406.5, 413.4, 410.9],
}

FIT = {
    "Least squares": {"data": FLATS, "name": "rent", "family": "ols", "formula": "rent ~ area + district"},
    "Logistic": {
        "name": "pass",
        "family": "logistic",
        "target": "passed",
        "data": {"hours": [1, 2, 3, 4, 5, 6, 7, 8], "passed": ["no", "no", "yes", "no", "yes", "no", "yes", "yes"]},
    },
    "Probit": {
        "name": "lapse",
        "family": "logistic",
        "formula": "lapsed ~ age",
        "link": "probit",
        "data": _POLICIES,
    },
    "Overdispersed counts": {
        "name": "frequency",
        "family": "negative_binomial",
        "formula": "claims ~ age",
        "exposure": "years",
        "data": _POLICIES,
    },
    "Quasi-Poisson": {
        "name": "frequency",
        "family": "poisson",
        "formula": "claims ~ age",
        "exposure": "years",
        "dispersion": "estimated",
        "data": _POLICIES,
    },
    "Positive amounts": {"name": "rent-gamma", "family": "gamma", "formula": "rent ~ log(area)", "data": FLATS},
    "Amounts with zeros": {
        "name": "premium",
        "family": "tweedie",
        "formula": "cost ~ age",
        "exposure": "years",
        "power": 1.6,
        "data": _POLICIES,
    },
    "Separated classes": {
        "name": "pass-firth",
        "family": "logistic",
        "formula": "passed ~ hours",
        "firth": True,
        "data": {"hours": [1, 2, 3, 4, 5, 6], "passed": ["no", "no", "no", "yes", "yes", "yes"]},
    },
    "A quantile": {"name": "rent-high", "family": "quantile", "formula": "rent ~ area", "quantile": 0.7, "data": FLATS},
    "Curved class boundaries": {
        "name": "district",
        "family": "qda",
        "formula": "district ~ area + rent",
        "data": FLATS,
    },
    "Clustered errors": {
        "name": "rent-clustered",
        "family": "ols",
        "formula": "rent ~ area",
        "covariance": "cluster",
        "cluster": "district",
        "data": FLATS,
    },
}
PREDICT = {"With intervals": {"data": [{"area": 70, "district": "north"}], "interval": "prediction"}}
IMPORT = {"Coefficients": {"name": "given", "family": "logistic", "coefficients": {"Intercept": 0.1, "x1": 2.5}}}
COMBINATION = {"Two versions": {"name": "product", "multiply": ["rent@1", "rent"]}}
ALIAS = {"Promote": {"version": 1}}
TABLE = {"Columns": {"data": FLATS}}
HYPOTHESES = {"Two equations": {"hypotheses": ["district[south] = district[west]", "area = 10"]}}
_LET_QUICKLY = ["yes", "yes", "no", "yes", "yes", "no", "no", "no", "yes", "no", "yes", "no"]
SCREENING = {"Two classes": {"data": {**FLATS, "let_quickly": _LET_QUICKLY}, "target": "let_quickly"}}
ROWS = {
    "A correction and a new row": {
        "data": {"area": [88, 102], "district": ["south", "north"], "rent": [1105, 1380]},
        "key": ["area"],
    }
}
_OTHER_FLATS = {
    "area": [36, 48, 63, 70, 81, 92],
    "district": ["west", "north", "south", "north", "west", "south"],
    "rent": [520, 700, 830, 960, 1010, 1180],
}
COMPARE = {"The first version against the latest": {"data": _OTHER_FLATS, "models": ["rent@1", "rent"]}}
RECORDING = {"Turn it on": {"enabled": True, "days": 400}}
OUTCOMES = {"The rents that were agreed": {"data": {"flat": [101, 102], "rent": [980, 655]}, "id": "flat"}}
SCORE = {"A stored dataset": {"data": "flats", "output": "flats-scored", "id": "area"}}
INFER = {
    "A tensor for each column": {
        "inputs": [
            {"name": "area", "shape": [2], "datatype": "FP64", "data": [70, 45]},
            {"name": "district", "shape": [2], "datatype": "BYTES", "data": ["north", "west"]},
        ]
    }
}
SERIES = {"Differences": {"data": _PRICES, "column": "ACME", "detrend": "difference", "lags": 3}}
BETAS = {"Blocks of five days": {"prices": _PRICES, "market": "INDEX", "window": 5, "risk_free_rate": 0.04}}
LOADINGS = {
    "Two factors": {
        "prices": {"date": _DAYS, "ACME": _PRICES["ACME"]},
        "factors": {
            "date": _DAYS[1:],
            "Mkt-RF": [1.18, -0.81, 1.55, -0.22, -1.81, 0.83, 1.91, -1.11, 1.68, -0.62],
            "SMB": [0.21, -0.35, 0.14, -0.28, 0.02, 0.44, -0.06, 0.12, -0.19, 0.31],
            "RF": [0.02] * 10,
        },
        "factors_unit": "percent",
    }
}
