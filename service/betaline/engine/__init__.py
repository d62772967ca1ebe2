"""The numerical core: arrays in, frozen dataclasses out.

scipy is imported whole, since it then loads each submodule only on first use, which keeps the start quick.
"""
