"""Betas and factor loadings. `estimation.estimate` is the way in, and CAPM is the case of one factor, the market.

`alignment` puts `series` on the market's `trading_days`, as a `panel` of returns. `rates` makes them excess returns,
`windows` cuts them up, `regressions` fits every asset in every window, and `robust` and `adjustments` refine the fits.
"""
