"""Betas and factor loadings: align series by date, cut them into windows, and fit all assets at once."""
