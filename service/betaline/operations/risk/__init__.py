"""Betas and factor loadings, from the tables of a request."""
