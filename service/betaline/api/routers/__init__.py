"""Thin handlers, grouped by resource."""
