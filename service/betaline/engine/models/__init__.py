"""Fit, predict and forecast; the recipe, and the fitted model."""
