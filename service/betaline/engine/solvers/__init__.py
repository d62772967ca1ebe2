"""Solvers, written against a source of row blocks."""
