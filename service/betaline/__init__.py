"""Betaline: regression models, CAPM betas and factor loadings as a REST service."""

__version__ = "0.1.0"
