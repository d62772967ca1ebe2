import numpy as np
import pytest


@pytest.fixture(autouse=True)
def undefined_figures_are_nan():
    """As in the operations, which call the diagnostics with numpy's warnings off."""
    with np.errstate(all="ignore"):
        yield
