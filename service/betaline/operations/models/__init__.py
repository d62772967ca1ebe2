"""Fit, refit, import, describe and manage models."""
