"""From a formula to a design matrix: grammar, terms, and an encoding that can be stored and replayed."""
