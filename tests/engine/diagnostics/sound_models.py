"""Rows that a model describes truly, for each family and option that diagnostics must treat in its own way."""

import numpy as np
import pandas as pd
import scipy


def compound_poisson(random, mean, dispersion, power=1.5):
    amounts = random.poisson(mean ** (2 - power) / (dispersion * (2 - power)))
    return random.gamma(amounts * (2 - power) / (power - 1), dispersion * (power - 1) * mean ** (power - 1))


def negative_binomial(random, mean, theta):
    return random.poisson(mean * random.gamma(theta, 1 / theta, len(mean)))


def beta_binomial(random, chance):
    return random.binomial(20, random.beta(8 * chance, 8 * (1 - chance))) / 20


def of_firm(random, table):
    return random.normal(size=len(table))[table.firm]


BY_FIRM = {"covariance": "cluster", "cluster": "firm"}
# The family, its options, and a draw of the target from a generator, the linear predictor and the table.
SOUND = {
    "gamma": ("gamma", {}, lambda r, eta, t: 1000 * np.exp(eta) * r.gamma(4, 1 / 4, len(t))),
    "skewed_gamma": ("gamma", {}, lambda r, eta, t: 1e-4 * np.exp(eta) * r.gamma(0.5, 2, len(t))),
    "weighted_gamma": ("gamma", {"weights": "k"}, lambda r, eta, t: np.exp(eta) * r.gamma(t.k, 1 / t.k)),
    "inverse_gamma": ("gamma", {"link": "inverse"}, lambda r, eta, t: r.gamma(4, 1 / 4, len(t)) / (5 + eta)),
    "shrunk_gamma": ("gamma", {"penalty": 0.01}, lambda r, eta, t: np.exp(eta) * r.gamma(2, 1 / 2, len(t))),
    "tweedie": ("tweedie", {}, lambda r, eta, t: compound_poisson(r, np.exp(eta), 1.5)),
    "sparse_tweedie": ("tweedie", {}, lambda r, eta, t: compound_poisson(r, 100 * np.exp(eta), 200)),
    "negative_binomial": ("negative_binomial", {}, lambda r, eta, t: negative_binomial(r, np.exp(eta + 1), 0.8)),
    "given_theta": ("negative_binomial", {"theta": 2}, lambda r, eta, t: negative_binomial(r, np.exp(eta + 3), 2)),
    "quasi_poisson": (
        "poisson",
        {"dispersion": "estimated"},
        lambda r, eta, t: r.negative_binomial(np.exp(eta + 1) / 3, 1 / 4),
    ),
    "quasi_binomial": (
        "logistic",
        {"dispersion": "estimated", "weights": "trials"},
        lambda r, eta, t: beta_binomial(r, scipy.special.expit(eta)),
    ),
    "probit": ("logistic", {"link": "probit"}, lambda r, eta, t: eta + r.normal(size=len(t)) > 0),
    "cloglog": ("logistic", {"link": "cloglog"}, lambda r, eta, t: eta - 1 + r.gumbel(size=len(t)) > 0),
    "firth": ("logistic", {"firth": True}, lambda r, eta, t: eta + r.logistic(size=len(t)) > 0),
    "median": ("lad", {}, lambda r, eta, t: eta + (6 + t.a) / 4 * r.exponential(size=len(t))),
    "long_tailed_median": ("quantile", {}, lambda r, eta, t: eta + r.standard_t(2, len(t))),
    "upper_quantile": ("quantile", {"quantile": 0.9}, lambda r, eta, t: eta + (6 + t.a) / 8 * r.normal(size=len(t))),
    "clustered_ols": ("ols", BY_FIRM, lambda r, eta, t: eta + of_firm(r, t) + r.normal(size=len(t))),
    "clustered_probit": (
        "logistic",
        BY_FIRM | {"link": "probit"},
        lambda r, eta, t: eta + of_firm(r, t) + r.normal(size=len(t)) > 0,
    ),
}


def sound_rows(name, rows, seed, bend=0.0):
    """In clustered models `a` belongs to the firm, which is the case that misleads a test most."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"firm": np.arange(rows) * 40 // rows, "k": random.integers(1, 5, rows), "trials": 20})
    _, options, draw = SOUND[name]
    table["a"] = of_firm(random, table) if "cluster" in options else random.normal(size=rows)
    table["b"] = random.normal(size=rows)
    eta = (0.3 + 0.7 * table.a - 0.4 * table.b + bend * table.b**2).to_numpy()
    return table.assign(y=draw(random, eta, table))
