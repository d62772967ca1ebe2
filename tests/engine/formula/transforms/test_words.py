"""Counts of words against scikit-learn."""

import numpy as np
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from tests.engine.support import fitted, predicted, terms


def test_a_bag_of_words():
    random = np.random.default_rng(0)
    words = ["Free", "prize!", "café", "meeting,", "notes", "the"]
    texts = [" ".join(random.choice(words, 6)) + f" rare{number}" for number in range(200)]
    spam = np.array([text.count("Free") - text.count("notes") for text in texts]) + random.logistic(size=200) > 0
    model = fitted(
        "logistic", "spam ~ words(text, 6)", {"text": texts, "spam": spam.tolist()}, penalty=0.01, standardize=False
    )
    counter = CountVectorizer(max_features=6).fit(texts)
    reference = LogisticRegression(C=1 / 2, tol=1e-12, solver="newton-cholesky").fit(counter.transform(texts), spam)
    assert terms(model)[1:] == [f"text[{word}]" for word in counter.get_feature_names_out()]
    new = ["FREE free unheard-of", "12345"]
    assert_allclose(
        predicted(model, {"text": new}).probabilities.T, reference.predict_proba(counter.transform(new)), rtol=1e-7
    )


def test_a_model_shows_the_words_that_it_kept():
    model = fitted("ols", "y ~ words(text, 2)", {"text": ["b a", "a c", "b", "a", "d"], "y": [1, 2, 4, 3, 0]})
    assert model.encoding.learners["words(text, 2)"].described() == {"words": ["a", "b"]}
