"""A recorded model, and rows with ids to send it."""

import numpy as np

from tests.support import mixed_data, new_name


def applicants(rows=200, seed=1, first=1):
    return mixed_data(rows, seed).assign(loan=np.arange(first, first + rows))


def recorded(api, family="logistic", formula="event ~ a + g", setting=(), **fields):
    """Returns the model's name."""
    name = api.fit(family, formula, mixed_data(), name=new_name(), **fields)["name"]
    api.ok(f"/v1/models/{name}/recording", verb="PUT", enabled=True, **dict(setting))
    return name


def score(api, ref, data, **fields):
    return api.ok(f"/v1/models/{ref}/predict", data=data, **{"id": "loan", **fields})


def served(api, name, **query):
    return api.get(f"/v1/models/{name}/served", limit=10**6, **query)["rows"]


def tell(api, name, data, **fields):
    return api.ok(f"/v1/models/{name}/outcomes", data=data, **{"id": "loan", **fields})


def periods(api, name, **query):
    return api.get(f"/v1/models/{name}/performance", **query)["periods"]
