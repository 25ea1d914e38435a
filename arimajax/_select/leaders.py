"""The best candidate of each series, kept up to date as the fits come in."""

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
    """A flat batch of fitted candidates."""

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
    """The choice does not depend on the order in which the fits come. Until then it is UNUSED."""

    def __init__(self, like: CandidateFits, series: int) -> None:
        self.fits: CandidateFits = jax.tree.map(
            lambda x: np.zeros((series, *x.shape[1:]), x.dtype), like
        )
        self.score, self.tie = np.full(series, np.inf), np.full(series, _LAST)

    def offer(self, series: Index, fits: CandidateFits) -> None:
        """The best newcomer of a series takes the lead if it is better."""
        score, tie, bar = fits.score, fits.tie, self.score[series]
        won = np.flatnonzero((score < bar) | ((score == bar) & (tie < self.tie[series])))
        for key, most in (score, np.inf), (tie, _LAST):
            lowest, own, values = np.full(len(self.score), most), series[won], key[won]
            np.minimum.at(lowest, own, values)
            won = won[values == lowest[own]]
        entering = take(fits, won)
        entering = entering._replace(estimates=entering.estimates.masked())
        tables = jax.tree.leaves((self.fits, self.score, self.tie))
        rows = jax.tree.leaves((entering, score[won], tie[won]))
        for table, new in zip(tables, rows, strict=True):
            table[series[won]] = new
