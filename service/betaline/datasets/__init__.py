"""Stored rows: their parts, keys, upserts and erasure, and the way to read them."""
