"""`words(text, n)` counts each of the n commonest words. A word is a run of letters or digits, lower-cased."""

import re
from collections import Counter
from dataclasses import replace
from itertools import repeat

import numpy as np
import scipy

from betaline.engine.data.frame import Frame
from betaline.engine.formula.literals import Parameter, count_up_to
from betaline.engine.formula.syntax import FunctionCall, columns_of
from betaline.engine.formula.transforms import Learner, SparseTransform, TrainingRows
from betaline.engine.numerics.arrays import SparseRows

_WORD = re.compile(r"\w+")


def _words(text: object) -> list[str]:
    return _WORD.findall(str(text).lower())


class Words(Learner, SparseTransform):
    name = "words"
    example = "words(text, 5)"
    # It does not stream, as the counts of every word have no bound on their size.
    tags = replace(
        SparseTransform.tags,
        reads="text",
        streams=False,
        sql_obstacle="splits text into words, which databases have no common way to do",
    )
    parameters = (Parameter("n", count_up_to(100_000)),)
    stored_in = "vocabularies"

    @classmethod
    def label_of(cls, call: FunctionCall) -> str:
        return columns_of(call)[0].name

    def summarize(self, rows: TrainingRows) -> Counter[str]:
        texts = self.operands[0].evaluate(rows.frame)
        counts: Counter[str] = Counter()
        for code in texts.codes[rows.used].tolist():
            counts.update(_words(texts.labels[code]))
        return counts

    def conclude(self, summary: Counter[str]) -> list[str]:
        """In alphabetical order. Ties go to the earlier word, so row order has no say."""
        return sorted(sorted(summary, key=lambda word: (-summary[word], word))[: self.arguments["n"]])

    def is_consistent(self) -> bool:
        return self.is_learnt  # the document's schema holds it to a list of texts

    def described(self) -> dict[str, list[str]]:
        return {"words": self.learnt}

    @property
    def column_names(self) -> tuple[str, ...]:
        return tuple(f"{self.label}[{word}]" for word in self.learnt)

    def _positions(self) -> dict[str, int]:
        return {word: position for position, word in enumerate(self.learnt)}

    def evaluate(self, frame: Frame) -> SparseRows:
        texts = self.operands[0].evaluate(frame)
        positions = self._positions()
        other = len(self.learnt)
        found: list[int] = []
        ends = [0]
        for text in [*texts.labels, ""]:  # the empty text serves code -1
            found += map(positions.get, _words(text), repeat(other))
            ends.append(len(found))
        pointers = np.array(found, dtype=np.int32), np.array(ends, dtype=np.int32)
        counts = scipy.sparse.csr_array((np.ones(len(found)), *pointers), shape=(len(ends) - 1, other + 1))
        counts.sum_duplicates()
        return counts[:, :other][texts.codes]
