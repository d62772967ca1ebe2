"""R's and statsmodels' names for our functions, and what to write for those of theirs that are not here."""

import re
from collections.abc import Collection
from difflib import get_close_matches

from betaline.errors import quoted

_PACKAGE = re.compile(r"^(?:(?:np|numpy|pd|math)\.|(?:base|stats|splines|dplyr)::)")
_OUR_NAMES = {
    "factor": "C",
    "as.factor": "C",
    "as.numeric": "I",
    "absolute": "abs",
    "fabs": "abs",
    "minimum": "pmin",
    "maximum": "pmax",
    "where": "ifelse",
    "if_else": "ifelse",
    "is.na": "is_missing",
    "isna": "is_missing",
    "isnan": "is_missing",
    "isnull": "is_missing",
}

_SMOOTH = "is a penalised smooth in R. For a curve with a fixed number of columns, write ns(x, df=4)."
_SPLINE = "is a natural cubic spline with knots of its own. Write ns(x, df=4), or ns(x, knots=c(10, 20))."
_INSTEAD = {
    name: advice
    for names, advice in {
        "s lo pspline": _SMOOTH,
        "te ti t2": "is a penalised surface in R. Write ns(x, df=3) * ns(z, df=3).",
        "cr rcs": _SPLINE,
        "cc": "is a cyclic spline in statsmodels. For a season, write C(month) or ns(month, df=4).",
        "Surv": (
            "is a censored time in R, and there are no survival models here. For a constant hazard, fit "
            "event ~ x + offset(log(time)) with the family poisson."
        ),
        "strata": "gives each group its own baseline in R's survival models. For its own intercept, write C(g).",
        "cluster": "asks for clustered errors in R. Set covariance=cluster, and name the column in `cluster`.",
        "Error": "names the error strata of R's aov. There are no random effects here: write C(g) for fixed ones.",
        "interaction": "crosses categories in R. Write a:b, or a * b.",
        "ordered as.ordered": 'gives polynomial contrasts in R. Write C(g), or ordinal(g, "low", "mid", "high").',
        "as.character str Categorical": "makes labels. Write C(g).",
        "as.integer int": "cuts off a fraction. A condition is 0 or 1 already: write I(x > 1). For bands, use cut().",
        "standardize": "divides by the deviation with n in statsmodels. Write scale(x), which has n − 1, as R's does.",
        "polym": "is a polynomial in several columns in R. Write poly(x, 2) * poly(z, 2).",
        "qcut ntile cut2 quantile": "works with quantiles. For bands at the training quantiles, write bins(x, 5).",
        "min max": "is one number for a whole column in R. For a cap or a floor, write pmin(x, 100) or pmax(x, 0).",
        "clip": "holds a number within bounds. Write pmin(pmax(x, 0), 100).",
        "mean sd std": "is one number for a whole column. Write center(x) or scale(x), which the model remembers.",
        "median": "is one number for a whole column. To fill gaps, write impute(x); to split at it, bins(x, 2).",
        "coalesce replace_na fillna nan_to_num addNA": 'fills gaps. Write impute(x, 0) or impute(g, "unknown").',
        "notna notnull complete.cases": "tests for a value. Write !is_missing(x) inside I() or `where`.",
        "fct_lump fct_lump_min": "merges rare levels in R. Write lump(g, 50).",
        "between": "tests for a range. Write I(x >= 1 & x <= 5).",
        "isin": 'tests for one of several values. Write I(g %in% c("a", "b")).',
        "diff": "is a change from the row before. Write I(x - lag(x)).",
        "shift L": "takes an earlier row. Write lag(x, 1).",
        "ln": "is the natural logarithm. Write log(x).",
        "logit qlogis": "is the log-odds. Write log(p / (1 - p)).",
        "expm1": "is exp(x) − 1. Write I(exp(x) - 1).",
        "c": "lists constants, as in cut(x, c(0, 10, 20)). For a category, write C(g) with a capital.",
        "offset": "must be added as a term of its own, as in y ~ x + offset(log(n)).",
    }.items()
    for name in names.split()
}


def our_name(written: str) -> str:
    bare = _PACKAGE.sub("", written)
    return _OUR_NAMES.get(bare, bare)


def not_a_function(written: str, functions: Collection[str]) -> str:
    """What the name means elsewhere and what to write here; or else the function that it is a slip for, if any."""
    name = re.split(r"::", our_name(written))[-1]
    if advice := _INSTEAD.get(name) or _INSTEAD.get(name.rpartition(".")[2]):
        return f"{written}() {advice}"
    by_folded = {function.casefold(): function for function in functions}
    folded = name[:100].casefold()
    near = [function for function in by_folded if sorted(function) == sorted(folded)]
    near += get_close_matches(folded, by_folded, n=1, cutoff=0.82)
    hint = f" Did you mean {quoted(by_folded[near[0]])}?" if near else ""
    return f"{quoted(written)} is not a function.{hint} The functions are {', '.join(functions)}."
