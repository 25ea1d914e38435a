"""Which models to try. A model here is five integers: p, q, P, Q and the constant."""

import itertools
from typing import NamedTuple

import numpy as np

from arimajax._model.orders import MAX_LAG
from arimajax._runtime.precision import AnyArray
from arimajax._select.identify import FEW, Differencing
from arimajax._select.options import Options

# With fewer values than this, a (2, d, 2) that beats the simple models has mostly found a chance
# cycle.
_SHORT = 50
SEASONS_FOR_A_TERM = 3
_STEPS = [step for step in itertools.product((-1, 0, 1), repeat=2) if any(step)]
# The neighbours of Hyndman and Khandakar (2008): p and q, or P and Q, move by one; or the constant.
_MOVES = np.array(
    [(*step, 0, 0, 0) for step in _STEPS]
    + [(0, 0, *step, 0) for step in _STEPS]
    + [(0, 0, 0, 0, 1), (0, 0, 0, 0, -1)]
)
_WAVE = len(_MOVES)


class Bounds(NamedTuple):
    low: AnyArray  # (series, 5)
    high: AnyArray
    total: int
    seasonal_total: int

    @classmethod
    def of(cls, series: Differencing, options: Options, transformed: bool) -> "Bounds":
        season, third = series.season, series.count // 3
        # Seasonal terms need three seasons each, and must stay within the longest lag.
        room = (MAX_LAG - options.widths.p - options.widths.q - series.d) // season - series.D
        terms = series.count // (SEASONS_FOR_A_TERM * season)
        reach = np.where(season > 1, np.clip(terms, 0, np.maximum(room, 0)), 0)
        P, Q = np.minimum(options.max_P, reach), np.minimum(options.max_Q, reach)
        # A plain term must not stand at the lag of a seasonal one.
        p = np.minimum(options.max_p, np.where(P > 0, np.minimum(third, season - 1), third))
        q = np.minimum(options.max_q, np.where(Q > 0, np.minimum(third, season - 1), third))
        differences = series.d + series.D
        # Without a constant, a transformed series would revert to 1, whatever its units.
        may, must = differences <= 1, (differences == 0) & (transformed | (series.count < FEW))
        if options.constant is not None:
            may = must = np.full_like(may, options.constant)
        seasonal = options.max_seasonal_order
        return cls(
            np.column_stack([np.zeros((len(p), 4), int), must]),
            np.column_stack([p, q, P, Q, may]),
            options.total_order,
            options.total_order if seasonal is None else seasonal,
        )

    def allowed(self, series: AnyArray, models: AnyArray) -> tuple[AnyArray, AnyArray]:
        """The (series, model) pairs within bounds, from models of shape (series, n, 5)."""
        inside = (models >= self.low[series, None]) & (models <= self.high[series, None])
        inside = inside.all(-1) & (models[..., :4].sum(-1) <= self.total)
        inside &= models[..., 2:4].sum(-1) <= self.seasonal_total
        return series[np.nonzero(inside)[0]], models[inside]


def openings(series: Differencing, bounds: Bounds, options: Options) -> AnyArray:
    """The first models of each series, (series, n, 5): the start, noise, an AR and an MA."""
    plain = np.where(series.count < _SHORT, 1, 2)
    seasonal = np.where(series.count < FEW, 0, 1)
    given = options.start_p, options.start_q, options.start_P, options.start_Q, None
    usual = plain, plain, seasonal, seasonal, np.ones_like(plain)
    start = np.column_stack(
        [x if n is None else np.full_like(x, n) for n, x in zip(given, usual, strict=True)]
    )
    others = np.array([[0, 0, 0, 0, 1], [1, 0, 1, 0, 1], [0, 1, 0, 1, 1], [0, 0, 0, 0, 0]])
    models = np.concatenate([start[:, None], np.broadcast_to(others, (len(start), 4, 5))], axis=1)
    return np.clip(models, bounds.low[:, None], bounds.high[:, None])


def neighbours(models: AnyArray, high: AnyArray) -> AnyArray:
    """As in R, a first term must beat plain noise while it also pays for the constant."""
    moved = models[:, None] + _MOVES
    first = ~models[:, :4].any(-1)[:, None] & _MOVES[:, :4].any(-1)
    moved[..., 4] = np.where(first, high[:, 4:], moved[..., 4])
    return moved


def grid_waves(options: Options) -> list[AnyArray]:
    """The whole grid, in waves of (n, 5), so that later models start from simpler ones."""
    models = np.array([(*orders, constant) for orders in options.grid() for constant in (1, 0)])
    return np.array_split(models, -(-len(models) // _WAVE))
