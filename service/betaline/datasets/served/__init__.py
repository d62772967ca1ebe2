"""What a model has served: recording its rows, joining their outcomes, and reading both as a dataset."""
