"""The mathematics, on numpy and scipy alone. Start from `models.fit.fit` and `models.predict.predict`.

scipy is imported whole, since it then loads each submodule only on first use, which keeps the start quick.
"""
