"""Linear discriminant analysis against Bayes' rule."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from tests.engine.support import fitted, predicted


@pytest.mark.parametrize("target", ["event", "kind"])
def test_linear_discriminant(data, target):
    x, classes = data[["a", "w"]].to_numpy(), data[target].nunique()
    reference = LinearDiscriminantAnalysis("lsqr").fit(x, data[target])
    precision = np.linalg.inv(reference.covariance_ * 300 / (300 - classes))
    distances = [np.einsum("ij,jk,ik->i", x - mean, precision, x - mean) for mean in reference.means_]
    expected = softmax(np.log(reference.priors_) - np.transpose(distances) / 2, axis=1)
    assert_allclose(predicted(fitted("lda", f"{target} ~ a + w", data), data).probabilities.T, expected)
