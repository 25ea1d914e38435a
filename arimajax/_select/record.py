"""Which candidates a search has proposed, and what became of each."""

import numpy as np

from arimajax._estimate.candidates import Candidates, Verdict
from arimajax._runtime.indexing import Index, resized
from arimajax._runtime.precision import AnyArray
from arimajax._select.leaders import CandidateFits


class Record:
    """Of a block of series. Models are known by their codes."""

    def __init__(self, series: int) -> None:
        self.counts, self.evaluations = np.zeros(series, np.int32), np.zeros(series, np.int32)
        self._codes = np.zeros((series, 0), np.int32)  # Plus one, so that no model has 0.
        self._parts: list[tuple[AnyArray, ...]] = []

    def is_new(self, series: Index, codes: AnyArray) -> AnyArray:
        """For codes of shape (n, series). Of those that are the same, only the first is."""
        earlier = self._codes[series, : self.counts[series].max(initial=0)].T - 1
        repeated = (codes[:, None] == codes) & np.tri(len(codes), k=-1, dtype=bool)[..., None]
        return ~((codes[:, None] == np.ascontiguousarray(earlier)).any(1) | repeated.any(1))

    def propose(
        self, series: Index, codes: AnyArray, wanted: AnyArray, most: float
    ) -> tuple[Index, AnyArray, AnyArray]:
        """The series, code and place of each wanted candidate, up to the `most` for a series."""
        places = self.counts[series] + np.cumsum(wanted, 0, np.int32) - 1
        wanted = wanted & (places < most)
        counts = wanted.sum(0, np.int32)
        self.counts[series] += counts
        if (needed := int(self.counts.max(initial=0))) > self._codes.shape[1]:
            self._codes = resized(self._codes, 2 * needed)
        series, codes, places = np.repeat(series, counts), codes.T[wanted.T], places.T[wanted.T]
        self._codes[series, places] = codes + 1
        return series, codes, places

    def add(self, series: Index, fits: CandidateFits) -> None:
        spent = np.bincount(series, fits.estimates.evaluations, len(self.counts))
        self.evaluations += spent.astype(np.int32)
        own = fits.structure
        # The six orders and the constant, with room to make one 64-bit word.
        orders = np.stack([*own[:6], own.constant, own.constant], -1, dtype=np.int8)
        columns = orders.view(np.int64)[:, 0], fits.criterion, fits.estimates.status, fits.verdict
        self._parts.append((series, fits.place, *columns))

    def candidates(self, best: CandidateFits) -> Candidates:
        shape = len(self.counts), int(self.counts.max(initial=1))
        words, criterion = np.zeros(shape, np.int64), np.full(shape, np.nan)
        status, verdict = np.zeros((2, *shape), np.int8)
        tables: tuple[AnyArray, ...] = words, criterion, status, verdict
        for series, places, *columns in self._parts:
            flat = series * shape[1] + places
            for table, column in zip(tables, columns, strict=True):
                table.reshape(-1)[flat] = column
        chosen = np.flatnonzero(best.verdict == Verdict.WORSE)
        verdict[chosen, best.place[chosen]] = Verdict.CHOSEN
        orders = words[..., None].view(np.int8)
        return Candidates(orders[..., :6], orders[..., 6] > 0, criterion, status, verdict)
