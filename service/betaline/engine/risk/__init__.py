"""Betas, loadings and a book's risk. CAPM is the case of one factor.

`estimation.estimate` is the way in. `alignment` puts the `series` on the market's `trading_days`, as a `panel` of
returns. `samples` takes off the risk-free `rates` and cuts the `windows`. `regressions` fits every asset in every
window, and `robust` and `adjustments` refine those fits. `premia` tests the factors.

For a book, `book_sample` chooses the window and `gaps` fills its missing returns. `portfolio` gives the volatility and
`tails` the value at risk. `backtest`, `attribution` and `replay` look at spans of the past.
"""
