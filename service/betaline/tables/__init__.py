"""Bytes to named, typed columns, and back."""
