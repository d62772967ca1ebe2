"""Betas, loadings and what is built on them. `estimation.estimate` is the way in; CAPM is the case of one factor.

`alignment` puts `series` on the market's `trading_days`, as a `panel` of returns. `rates` makes them excess returns and
`windows` cuts them up, which gives the `samples`. `regressions` fits every asset in every window, and `robust` and
`adjustments` refine the fits. `portfolio` turns one window's fits into a book's risk, and `premia` tests the factors.
"""
