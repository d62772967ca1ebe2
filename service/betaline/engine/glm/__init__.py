"""Links, distributions, the losses that they make together, and covariance estimators."""
