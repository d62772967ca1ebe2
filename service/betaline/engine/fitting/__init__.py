"""Ways to fit that families share: from a training, through the solvers, to an estimate with its inference."""
