"""The best few candidates of each series, kept up to date as their fits come in."""

from typing import NamedTuple

import jax
import numpy as np

from arimajax._estimate.candidates import Verdict
from arimajax._estimate.estimation import Estimates
from arimajax._model.structure import Structure
from arimajax._runtime.indexing import Index, take
from arimajax._runtime.precision import AnyArray

_LAST = np.iinfo(np.int64).max


class CandidateFits(NamedTuple):
    """Fitted candidates, flat or as (series, rank)."""

    structure: Structure
    estimates: Estimates
    criterion: AnyArray
    verdict: AnyArray  # WORSE for every candidate that could be chosen.
    size: AnyArray  # The number of its estimated coefficients.
    place: AnyArray  # Among those of its series, in the order in which they were proposed.

    @property
    def score(self) -> AnyArray:
        """Lower is better, and any candidate that could be chosen is better than none."""
        capped = np.minimum(self.criterion, np.finfo(float).max)
        return np.where(self.verdict == Verdict.WORSE, capped, np.inf)

    @property
    def tie(self) -> AnyArray:
        """Between equal scores, the smaller model wins, and then the earlier."""
        rank = self.size.astype(np.int64) << 32 | self.place
        return np.where(self.verdict == Verdict.UNUSED, _LAST, rank)


class Leaders:
    """The ranking does not depend on the order in which the fits come. An empty rank is UNUSED."""

    def __init__(self, like: CandidateFits, series: int, keep: int) -> None:
        self.fits: CandidateFits = jax.tree.map(
            lambda x: np.zeros((series, keep, *x.shape[1:]), x.dtype), like
        )
        self.score, self.tie = np.full((series, keep), np.inf), np.full((series, keep), _LAST)

    def offer(self, series: Index, fits: CandidateFits) -> None:
        """Each turn lets the best newcomer of a series push out its last leader."""
        (count, keep), score, tie = self.score.shape, fits.score, fits.tie
        left = np.flatnonzero(score <= self.score[:, -1][series])
        for _ in range(keep):
            bar, last = self.score[:, -1][series[left]], self.tie[:, -1][series[left]]
            won = left = left[(score[left] < bar) | ((score[left] == bar) & (tie[left] < last))]
            if not len(left):
                break
            for key, most in (score, np.inf), (tie, _LAST):
                lowest, own, values = np.full(count, most), series[won], key[won]
                np.minimum.at(lowest, own, values)
                won = won[values == lowest[own]]
            entering = take(fits, won)
            entering = entering._replace(estimates=entering.estimates.masked())
            self._enter(series[won], (entering, score[won], tie[won]))
            score[won], tie[won] = np.inf, _LAST

    def _enter(self, series: Index, entering: tuple[CandidateFits, AnyArray, AnyArray]) -> None:
        tables = jax.tree.leaves((self.fits, self.score, self.tie))
        for table, rows in zip(tables, jax.tree.leaves(entering), strict=True):
            table[:, -1][series] = rows
        if self.score.shape[1] > 1:
            order = np.lexsort((self.tie[series], self.score[series]))
            for table in tables:
                table[series] = table[series[:, None], order]

    def ranked(self) -> CandidateFits:
        """Ranks past a series' last acceptable candidate repeat its best, and have no criterion."""
        spare = self.fits.verdict != Verdict.WORSE
        series, ranks = np.nonzero(spare)
        for table in jax.tree.leaves(self.fits):
            table[series, ranks] = table[series, 0]
        return self.fits._replace(criterion=np.where(spare, np.nan, self.fits.criterion))
