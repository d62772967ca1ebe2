"""Fits that must come out the same in memory, streamed, and on a cluster."""

from tests.support import mixed_data

FITS = {
    "ols": ("ols", "amount ~ poly(center(a), 2) + scale(b) * g", {"weights": "w", "offset": "shift"}),
    "no intercept": ("ols", "log(amount) ~ g + a - 1", {}),
    "hc3": ("ols", "amount ~ a + b + g", {"covariance": "hc3"}),
    "collinear": ("ols", "amount ~ a + I(2 * a) + C(k)", {}),
    "ill-conditioned": ("ols", "amount ~ poly(b, 4)", {}),
    "ridge": ("ridge", "amount ~ a + b + g", {"penalty": 0.1}),
    "ridge cv": ("ridge", "amount ~ a + b + g", {}),
    "logistic": ("logistic", "event ~ a * g + b", {"weights": "k", "covariance": "hc1"}),
    "logistic cv": ("logistic", "event ~ a + b", {"penalty": "cv", "folds": 2}),
    "separated": ("logistic", "event ~ a + sure", {}),
    "firth": ("logistic", "event ~ a + sure", {"firth": True, "link": "cloglog", "weights": "k"}),
    "qda": ("qda", "kind ~ a + b", {"weights": "k"}),
    "shares": ("logistic", "share ~ a + g", {"weights": "k"}),
    "ovr": ("logistic", "kind ~ a + b", {"multiclass": "ovr"}),
    "softmax": ("softmax", "kind ~ a + b + g", {}),
    "softmax l1": ("softmax", "kind ~ a + b + g", {"penalty": 0.01, "l1_ratio": 0.5}),
    "lasso": ("lasso", "count ~ b + g", {"weights": "w"}),
    "no row left out": ("softmax", "kind ~ b + g", {"weights": "k"}),
    "rates": ("poisson", "count ~ scale(b) + g - 1", {"exposure": "years", "offset": "shift"}),
    "scaled target": ("ols", "scale(w) ~ poly(b, 4)", {}),
    "scorecard": (
        "logistic",
        "event ~ ns(impute(a), df=3) + woe(bins(b, 4)) + lump(C(count), 40) + cut(w, c(0, 1, Inf))",
        {"where": 'g != "mid" | years > 1'},
    ),
    "poisson": ("poisson", "count ~ a + b + g", {"exposure": "years"}),
    "quasi-poisson": ("poisson", "count ~ a + g", {"dispersion": "estimated", "weights": "k"}),
    "probit": ("logistic", "share ~ a + g", {"link": "probit", "dispersion": "estimated", "weights": "k"}),
    "gamma": ("gamma", "amount ~ a + g", {"link": "inverse", "offset": "shift", "weights": "w"}),
    "tweedie": ("tweedie", "count ~ a + g", {"exposure": "years", "covariance": "cluster", "cluster": "k"}),
    "negative binomial": ("negative_binomial", "count ~ g", {"weights": "k"}),
    "folds of clusters": ("lasso", "amount ~ a + b", {"cluster": "count"}),
    "folds in time": ("ridge", "amount ~ a + b", {"time": "years"}),
    "two clusters": ("ols", "amount ~ a + b", {"covariance": "cluster", "cluster": ["count", "g"]}),
}


def awkward_data():
    """Sorted, so that each stretch lacks levels and classes, with scattered gaps and one stretch all missing."""
    data = mixed_data(1200).sort_values(["g", "kind"], ignore_index=True)
    data.loc[::37, "a"] = None
    data.loc[400:599, "amount"] = None
    return data.assign(
        share=data.event / data.k,
        sure=(data.event == 1) & (data.k == 3),
        row=[f"r{number}" for number in range(len(data))],
    )
