"""The choices behind the figures, where textbooks and tools differ. Each response states those that apply to it."""

from betaline.engine.data.folds import Folds, KeyedFolds
from betaline.engine.diagnostics.effects import response_count
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.formula.syntax import source_of
from betaline.engine.models.logarithms import LogarithmicTarget
from betaline.engine.models.model import Model

_OF_TESTS = {
    "breusch_pagan": "Koenker's form: squared Pearson residuals on the unweighted design, with a constant added even "
    "where the model has none.",
    "durbin_watson": "The p-value is one-sided, against positive autocorrelation, in order of time or of the rows.",
    "jarque_bera": "Of the Pearson residuals, with no small-sample correction.",
    "ljung_box": "Pearson residuals within each series, at min(10, periods / 5) lags, with none deducted for lag().",
    "reset": "Adds the square and cube of the linear predictor: F if the dispersion is estimated, else a score test.",
    "hosmer_lemeshow": "Tenths of the predicted probability, ties together. df is the groups, less 2 on training rows.",
    "overdispersion": "Pearson's χ², without any penalty. df is the rows, less the coefficients on training rows. The "
    "p-value is one-sided. With small expected counts or case weights it is that of a score test.",
    "bias": "The mean residual over its standard error, which allows for the error of the estimates. Two-sided.",
    "prediction_error": "Error against that of the training rows, one-sided: Chow's predictive F for a linear model, "
    "else t of the mean deviance.",
}


def of_residuals(sample: Sample) -> dict[str, str]:
    if not sample.has_one_mean:
        return {"fitted": "The probability given to the class that was observed."}
    if sample.is_shrunk or sample.is_off_center:
        return {}
    kind = "weighted" if sample.has_additive_errors else "deviance"
    if sample.is_training:
        return {"standardized": f"The {kind} residual over its deviation, with 1 − leverage, as R's rstandard."}
    return {
        "standardized": f"The {kind} residual over its deviation under the stored fit, with 1 + leverage.",
        "leverage": "Against the training rows, from the stored covariance. It can exceed 1.",
    }


def of_diagnostics(sample: Sample, tests: list[str]) -> dict[str, str]:
    weighting = "Unweighted." if sample.source.weights is None else "They use `weights`."
    if not sample.loss.quadratic:
        weighting += " The working weights of the likelihood play no part."
    stated = {"vif, condition_number": f"Of these rows' centred, standardised design columns. {weighting}"}
    if sample.has_additive_errors:
        about = "Centred on these rows' mean" if sample.source.intercept else "Uncentred, as there is no intercept"
        stated["anova, r_squared"] = f"{about}, and net of any offset. ssr is the regression's, and sse the error's."
    else:
        stated["pseudo_r_squared"] = "Against a model with no terms, fitted to these rows with the same offset."
    if sample.model.recipe.has_sampling_weights:
        stated["weights"] = "They are sampling weights, scaled to a mean of 1. Each row is one observation."
    elif sample.has_case_weights:
        stated["weights"] = (
            "In tests of assumptions and in findings, a weight says how much a row matters, and counts no trials. "
            "Residuals, drop-one tests and classical standard errors count it as repeated rows, as R does."
        )
    if sample.quantile is not None:
        stated["quantile"] = "reset, ljung_box and bias use only the side of the fit that each row lies on."
    if sample.source.groups:
        stated["cluster"] = (
            "Tests of assumptions take the rows to be independent. Findings, drop-one tests, bias and prediction_error "
            "allow for the clusters."
        )
    stated["terms"] = "Each is tested without the interactions that contain it (type II). `test` names the test."
    return stated | {name: _OF_TESTS[name] for name in tests} | of_residuals(sample)


def of_evaluation(model: Model, folds: Folds | None) -> dict[str, str]:
    stated = {}
    if model.classes is None:
        stated["r_squared"] = "Centred on the scored rows' mean, with or without an intercept, and not net of offsets."
        if model.recipe.fitted_quantile is not None:
            stated["check_loss"] = "What a quantile minimises. Judge it by this and share_below, not by squared errors."
    elif model.classes.positive is None:
        stated["metrics"] = "Rates and auc are macro averages: each class against the rest, all counting alike."
        stated["calibration"] = "Of the likeliest class."
    else:
        stated["ks"] = "The largest true less false positive rate, so 0 for a ranking that is the wrong way round."
    if model.classes is not None:
        stated["auc"] = "Rows are ranked by log odds, and a tie counts half."
    if model.predictor.glm is not None:
        ranked = "prediction" if model.recipe.roles.exposure is None else "predicted rate"
        stated["lift, groups"] = (
            f"n counts rows, and actual and expected are weighted sums. Tenths of weight × exposure, highest {ranked} "
            "first, ties together. share_captured is cumulative."
        )
        if LogarithmicTarget.of(model) is not None:
            stated["lift, groups"] += " They are in the column's own units, and expected takes the smearing factor."
    if model.classes is None:
        stated["gini"] = "The ordered Lorenz index, not normalised. Only of a column that is never negative."
    if folds is not None:
        dealing = "Shuffled by `seed`" + (", and stratified by class" if model.classes else "")
        if folds.in_time:
            dealing = "Consecutive stretches, each predicted from those before it"
        elif isinstance(folds, KeyedFolds):
            dealing = f"Whole groups of {' and '.join(folds.columns)}, shuffled by `seed`"
        stated["folds"] = f"{dealing}. The held-out predictions are pooled, then scored once."
    return stated


def of_comparison(champion: Model) -> dict[str, str]:
    stated = {
        "differences": "The challenger less the champion, with two-sided tests. Only rows of a `cluster` are related.",
        "mean_deviance": "The paired t of the rows' deviances. Lower is better.",
    }
    if champion.recipe.fitted_quantile not in (None, 0.5):
        stated["check_loss"] = stated.pop("mean_deviance").replace("deviances", "check losses")
    if champion.classes is not None:
        of = "" if champion.classes.positive is not None else " of the macro average"
        stated["auc"] = f"DeLong's test{of}. Rows are ranked by log odds, and a tie counts half. Higher is better."
    if champion.classes is not None and champion.classes.shares:
        stated["weights"] = "Each trial is an observation."
    elif champion.recipe.roles.weights is not None:
        stated["weights"] = "A weight says how much a row matters, and adds no observations."
    return stated


def of_drift(model: Model) -> dict[str, str]:
    prediction = "The predicted value" if model.classes is None else "The event's probability"
    if model.predictor.glm is None:
        prediction = "The predicted class"
    return {
        "psi": "Σ (p − q) ln(p / q) over the bands, with shares q in the baseline and p now, each at least 0.0001. "
        "Rows are not weighted.",
        "bands": "The baseline's deciles, or its values if it has at most 10, or its levels. Missing values are one "
        "more band, and so are unseen ones.",
        "prediction": f"{prediction}. It is missing in a row that the model cannot score.",
        "status": "stable below 0.1, shifting from there, and shifted from 0.25.",
    }


def response_name(model: Model) -> str:
    if model.classes is None:
        return source_of(model.encoding.specification.target)
    return f"P({model.positive_class})" if response_count(model) == 1 else "the probability of each class"


def effect_conventions(model: Model, confidence: float) -> dict[str, str]:
    roles = model.recipe.roles
    weighting = f", weighted by {roles.weights}" if roles.weights else ""
    offsets = f" Each row keeps its own {' and '.join(roles.offsets)}." if roles.offsets else ""
    errors = f"By the delta method, from the model's own covariance, with {100 * confidence:g}% intervals."
    return {
        "estimate": (
            f"The change in {response_name(model)}, averaged over the rows{weighting}: per unit of a number, through "
            f"every term that uses it, or from the reference to a level or band.{offsets}"
        ),
        "std_error": "None, as the model stores no covariance." if model.estimate.factor is None else errors,
    }
