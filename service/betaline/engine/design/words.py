"""Bags of words. A word is a run of letters or digits, lower-cased."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np
import scipy

from betaline.engine.arrays import Bools
from betaline.engine.design.frame import Categorical

_WORD = re.compile(r"\w+")


def _words(text: object) -> list[str]:
    return _WORD.findall(str(text).lower())


def learn_vocabulary(texts: Categorical, rows: Bools, size: int) -> tuple[str, ...]:
    """The commonest words, in alphabetical order. Ties go to the earlier word, so row order has no say."""
    counts: Counter[str] = Counter()
    for code in texts.codes[rows].tolist():
        counts.update(_words(texts.labels[code]))
    return tuple(sorted(sorted(counts, key=lambda word: (-counts[word], word))[:size]))


def count_words(texts: Categorical, vocabulary: Sequence[str]) -> Any:
    """A sparse matrix of counts, rows × vocabulary. Other words are ignored."""
    position = {word: index for index, word in enumerate(vocabulary)}
    other = len(vocabulary)
    found: list[int] = []
    ends = [0]
    for text in [*texts.labels, ""]:  # the empty text serves code -1
        found += map(position.get, _words(text), repeat(other))
        ends.append(len(found))
    pointers = np.array(found, dtype=np.int32), np.array(ends, dtype=np.int32)
    counts = scipy.sparse.csr_array((np.ones(len(found)), *pointers), shape=(len(ends) - 1, other + 1))
    counts.sum_duplicates()
    return counts[:, :other][texts.codes]
