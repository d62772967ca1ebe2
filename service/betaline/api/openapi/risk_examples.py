"""Requests for Swagger UI's "Try it out" that need several assets. The data is synthetic."""

import random

_PRICES = {
    "date": [f"2024-03-{day:02}" for day in (4, 5, 6, 7, 8, 11, 12, 13, 14, 15, 18)],
    "ACME": [50.0, 50.9, 50.2, 51.4, 51.1, 49.8, 50.6, 51.9, 51.2, 52.3, 52.0],
    "BOLT": [20.0, 20.5, 20.1, 20.7, 20.8, 20.1, 20.3, 21.1, 20.6, 21.3, 21.0],
    "CORN": [80.0, 80.3, 80.4, 80.9, 80.5, 79.9, 80.6, 81.1, 81.0, 81.2, 81.3],
    "INDEX": [400.0, 404.8, 401.6, 407.9, 407.1, 399.8, 403.2, 411.0, 406.5, 413.4, 410.9],
}

PORTFOLIO = {
    "A long-short book": {
        "prices": _PRICES,
        "holdings": {"asset": ["ACME", "BOLT", "CORN"], "value": [400000, 250000, -150000]},
        "market": "INDEX",
        "risk_free_rate": 0.04,
        "level": 0.9,
        "scenarios": [{"name": "crash", "market": -0.2}],
    }
}
ATTRIBUTION = {
    "The last week's profit": {
        "prices": _PRICES,
        "holdings": {"asset": ["ACME", "BOLT", "CORN"], "value": [400000, 250000, -150000]},
        "market": "INDEX",
        "risk_free_rate": 0.04,
        "start": "2024-03-13",
    }
}
_draw = random.Random(1).gauss
BACKTEST = {
    "Twenty days of an index fund": {
        "holdings": {"asset": ["INDEX"], "value": [1000000]},
        "market": "INDEX",
        "risk_free_rate": 0,
        "returns": {"INDEX": [round(_draw(0, 0.01), 4) for _ in range(270)]},
    }
}
PREMIA = {"The market's premium": {"prices": _PRICES, "market": "INDEX", "risk_free_rate": 0.04}}
