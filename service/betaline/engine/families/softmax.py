"""Multinomial logistic regression. Unpenalised, the first class is the reference."""

from betaline.engine.estimate import Estimate, Problem
from betaline.engine.families import INFERENCE_OPTIONS, PENALTY_OPTIONS, Family
from betaline.engine.fitting.generalized import fit_generalized
from betaline.engine.links import loss_of


def fit(problem: Problem) -> Estimate:
    outputs = problem.classes - (problem.options.penalty == 0)
    return fit_generalized(problem, "softmax", loss_of("softmax", problem.classes, outputs))


FAMILY = Family(fit, "classes", PENALTY_OPTIONS | INFERENCE_OPTIONS | {"weights"}, likelihood=True, streams=True)
