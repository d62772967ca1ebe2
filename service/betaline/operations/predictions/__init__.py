"""Score rows with a stored model."""
