"""The words that a page uses for the keys of the API. Callers' own names never pass through here."""

import re
from collections.abc import Collection, Iterable, Mapping

# A key that is not listed reads well with spaces for its underscores.
_OF_FITS = {
    "adj_r_squared": "adjusted R²",
    "aic": "AIC",
    "anova": "sums of squares",
    "bic": "BIC",
    "ci_high": "upper bound",
    "ci_low": "lower bound",
    "cox_snell": "Cox and Snell's R²",
    "df": "degrees of freedom",
    "df_model": "model degrees of freedom",
    "df_residual": "residual degrees of freedom",
    "f_p_value": "p-value of F",
    "f_statistic": "F statistic",
    "log_likelihood": "log-likelihood",
    "mcfadden": "McFadden's R²",
    "n": "rows",
    "nagelkerke": "Nagelkerke's R²",
    "p_value": "p-value",
    "partial_r_squared": "partial R²",
    "pseudo_r_squared": "pseudo R²",
    "r_squared": "R²",
    "r_squared_centered": "R² is centred",
    "ratio_ci_high": "upper bound of ratio",
    "ratio_ci_low": "lower bound of ratio",
    "residual_std_error": "residual standard error",
    "sse": "error sum of squares",
    "ssr": "regression sum of squares",
    "sst": "total sum of squares",
    "std_dev": "standard deviation",
    "std_error": "standard error",
}
_OF_DIAGNOSTICS = {
    "acf": "autocorrelation",
    "breusch_pagan": "Breusch-Pagan",
    "cooks_distance": "Cook's distance",
    "durbin_watson": "Durbin-Watson",
    "f": "F",
    "hosmer_lemeshow": "Hosmer-Lemeshow",
    "ill_conditioned": "ill-conditioned",
    "jarque_bera": "Jarque-Bera",
    "ljung_box": "Ljung-Box",
    "non_normality": "non-normality",
    "pacf": "partial autocorrelation",
    "pearson": "Pearson",
    "reset": "Ramsey's RESET",
    "robust_f": "robust F",
    "robust_score": "robust score",
    "robust_wald": "robust Wald",
    "wald": "Wald",
    "wald_f": "Wald F",
    "vif": "variance inflation (VIF)",
}
_OF_PREDICTIONS = {
    "auc": "AUC",
    "brier": "Brier score",
    "f1": "F1 score",
    "gini": "Gini",
    "ks": "Kolmogorov-Smirnov",
    "mae": "mean absolute error",
    "psi": "stability index (PSI)",
    "rmse": "root mean squared error",
    "share_below": "share below the prediction",
}
_OF_SETTINGS = {
    "annual_percent": "percent a year",
    "cv": "cross-validation",
    "dimson_lags": "Dimson lags",
    "dimson_leads": "Dimson leads",
    "firth": "Firth's correction",
    "hac": "Newey-West",
    "hac_lags": "Newey-West lags",
    "half_life": "half-life",
    "huber_threshold": "Huber's threshold",
    "l1_ratio": "lasso share of the penalty",
    "lad": "least absolute deviations",
    "lda": "linear discriminant analysis",
    "market_excess": "market is net of the rate",
    "max_iter": "most iterations",
    "min_observations": "fewest returns in a fit",
    "mlp": "neural network",
    "ols": "least squares",
    "ovr": "one against the rest",
    "pcr": "principal components regression",
    "period_percent": "percent a period",
    "qda": "quadratic discriminant analysis",
    "risk_free_assumed": "risk-free rate assumed",
    "risk_free_column": "column of risk-free rates",
    "risk_free_missing": "risk-free rate missing",
    "risk_free_rate": "risk-free rate",
    "risk_free_unit": "unit of the risk-free rate",
    "tls": "total least squares",
    "tol": "tolerance",
}
_WORDS = _OF_FITS | _OF_DIAGNOSTICS | _OF_PREDICTIONS | _OF_SETTINGS
_KEY_OR_CODE = re.compile(r"`[^`]*`|[\w=]*=\S+|\b[a-z][a-z0-9_]*\b")
_PLAIN_IN_PROSE = {"f", "n"}


def words(key: str) -> str:
    return _WORDS.get(key, key.replace("_", " "))


def heading(keys: str) -> str:
    """The heading for one key, or for a phrase that lists several."""
    text = _WORDS.get(keys) or prose(keys)
    return text if text.startswith("p-value") else text[:1].upper() + text[1:]


def prose(text: str) -> str:
    """One of the API's own sentences with words for the keys in it. What a caller would type stays as it is."""

    def replacement(match: re.Match[str]) -> str:
        token = match[0]
        return words(token) if token.isidentifier() and token not in _PLAIN_IN_PROSE else token

    return _KEY_OR_CODE.sub(replacement, text)


def in_words(record: Mapping[str, object], coded: Collection[str] = (), **headings: str) -> dict[str, object]:
    """With a heading for each key. The values of the `coded` keys are keys too."""
    return {
        headings.get(key) or heading(key): words(value) if key in coded and isinstance(value, str) else value
        for key, value in record.items()
    }


def rows_in_words(
    records: Iterable[Mapping[str, object]], coded: Collection[str] = (), **headings: str
) -> list[dict[str, object]]:
    return [in_words(record, coded, **headings) for record in records]
