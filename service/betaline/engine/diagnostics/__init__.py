"""Judge a fitted model by rows with a known target; and describe columns before any fit."""
