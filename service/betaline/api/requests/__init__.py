"""From the bytes of a request to its fields and tables."""
