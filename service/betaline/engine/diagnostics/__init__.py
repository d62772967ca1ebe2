"""Evaluate a fitted model on rows with a known target; and describe columns before any fit."""
