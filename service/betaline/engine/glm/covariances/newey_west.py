"""Newey and West's (1987) covariance, which holds under autocorrelation too."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from betaline.engine.data.memory import MemorySource
from betaline.engine.data.source import Source
from betaline.engine.glm.covariances import EstimatingEquations, Sandwich
from betaline.engine.numerics.arrays import Floats, Ints
from betaline.engine.options import Option, Options
from betaline.errors import invalid
from betaline.runtime.progress import checkpoint

HAC_LAGS = Option[int | None](
    "hac_lags", None, "Default: 4 × (rows / 100)^(2/9), rounded down.", int, {"ge": 0, "le": 10_000}
)

_SPACED_COLUMNS = 16_384


def default_lags(rows: int) -> int:
    """⌊4 (n / 100)^(2/9)⌋, the rule of thumb of Newey and West (1994)."""
    return int(4 * (rows / 100) ** (2 / 9))


class NeweyWest(Sandwich):
    """M = Σᵢ Σⱼ max(1 − |i − j| / (L + 1), 0) gᵢgⱼᵀ for L lags: R's `NeweyWest(prewhite = FALSE)`.

    In a panel, i and j run over the periods of each series, and the series' sums are added.
    """

    name = "hac"
    own_options = (HAC_LAGS,)
    streams = False
    allows_dependence = True
    follows_order = True

    def _lags(self, rows: int) -> int:
        lags = self.options[HAC_LAGS]
        return default_lags(rows) if lags is None else lags

    def settled(self, rows: int) -> Options:
        return self.options.with_value(HAC_LAGS, self._lags(rows))

    def meat(self, source: Source, equations: EstimatingEquations) -> Floats:
        """Σₜ Σⱼ (1 − |j| / (L + 1)) sₜ sₜ₋ⱼᵀ over the lags |j| ≤ L, of shape (rank, rank)."""
        assert isinstance(source, MemorySource)
        lags = self._lags(source.rows)
        if lags >= source.rows:
            raise invalid("too_few_rows", f"hac_lags must be below the {source.rows} rows.", field="hac_lags")
        if source.frame.timeline is None:
            return _bartlett_meat(map(equations.scores, source.blocks()), equations.rank, lags)
        positions = np.arange(source.frame.rows)[source.positions]
        timeline = source.frame.timeline.among(positions)
        timeline.refuse_repeats(positions)
        # Rows further apart than the lags are unrelated, so no more empty periods than that need stand between them.
        places = np.append(0, timeline.steps(lags + 1).cumsum())
        in_order = source if (np.diff(timeline.order) > 0).all() else source.subset(timeline.order)
        scores = map(equations.scores, in_order.blocks())
        return _bartlett_meat(_spaced(scores, places), equations.rank, lags)


def _spaced(blocks: Iterable[Floats], places: Ints) -> Iterator[Floats]:
    """The blocks' columns at their rising `places`, with zeros between them, in new blocks of a bounded size."""
    filled = 0
    for scores in blocks:
        own, places = np.split(places, [scores.shape[1]])
        for start in range(filled, own[-1] + 1, _SPACED_COLUMNS):
            checkpoint()
            filled = min(start + _SPACED_COLUMNS, own[-1] + 1)
            inside = slice(*np.searchsorted(own, [start, filled]))
            spaced = np.zeros((len(scores), filled - start))
            spaced[:, own[inside] - start] = scores[:, inside]
            yield spaced


def _bartlett_meat(blocks: Iterable[Floats], rank: int, lags: int) -> Floats:
    """Bartlett's kernel is the outer product of moving sums over lags + 1 rows, so one pass does it."""
    meat = np.zeros((rank, rank))
    padding = np.zeros((rank, lags))
    carried: Floats = padding
    for scores in chain(blocks, [padding]):
        joined = np.hstack([carried, scores])
        running = np.cumsum(np.hstack([np.zeros((rank, 1)), joined]), axis=1)
        moving = running[:, lags + 1 :] - running[:, : -lags - 1]
        meat += moving @ moving.T
        carried = joined[:, joined.shape[1] - lags :]
    return meat / (lags + 1)
