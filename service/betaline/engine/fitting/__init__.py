"""Recipes that families share: from a problem, through the solvers, to an estimate with its inference."""
