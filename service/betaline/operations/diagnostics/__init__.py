"""Diagnose, evaluate and report on stored models; and correlate columns."""
