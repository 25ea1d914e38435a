"""Which models to try. A model here is five integers: p, q, P, Q and the constant.

Arrays of models have those five on their first axis, and the series on their last.
"""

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
    + [(0, 0, 0, 0, 1), (0, 0, 0, 0, -1)],
    np.int8,
).T[..., None]
_WAVE = _MOVES.shape[1]
# The bits of each of the five in a model's code.
_BITS = 7, 7, 4, 4, 1
_SHIFTS = np.cumsum([0, *_BITS[:-1]]).tolist()


class Bounds(NamedTuple):
    low: AnyArray  # (5, series)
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
            np.array([*np.zeros((4, len(p))), must], np.int8),
            np.array([p, q, P, Q, may], np.int8),
            options.total_order,
            options.total_order if seasonal is None else seasonal,
        )

    def allow(self, series: AnyArray, models: AnyArray) -> AnyArray:
        """Which of the models, (5, n, series), are within bounds."""
        low, high = (x.take(series, 1)[:, None] for x in (self.low, self.high))
        inside = ((models >= low) & (models <= high)).all(0)
        plain, seasonal = (x.sum(0, np.int16) for x in (models[:2], models[2:4]))
        return inside & (plain + seasonal <= self.total) & (seasonal <= self.seasonal_total)


def encode(models: AnyArray) -> AnyArray:
    """An integer for each model. No two that are within bounds share one."""
    return sum(x.astype(np.int32) << shift for x, shift in zip(models, _SHIFTS, strict=True))


def decode(codes: AnyArray) -> AnyArray:
    fields = zip(_SHIFTS, _BITS, strict=True)
    return np.array([(codes >> shift).astype(np.int8) & (1 << bits) - 1 for shift, bits in fields])


def openings(series: Differencing, bounds: Bounds, options: Options) -> AnyArray:
    """The first models of each series, (5, n, series): the start, noise, an AR and an MA."""
    plain = np.where(series.count < _SHORT, 1, 2)
    seasonal = np.where(series.count < FEW, 0, 1)
    given = options.start_p, options.start_q, options.start_P, options.start_Q, None
    usual = plain, plain, seasonal, seasonal, np.ones_like(plain)
    start = np.array(
        [x if n is None else np.full_like(x, n) for n, x in zip(given, usual, strict=True)]
    )
    others = np.array([[0, 0, 0, 0, 1], [1, 0, 1, 0, 1], [0, 1, 0, 1, 1], [0, 0, 0, 0, 0]]).T
    models = np.concatenate([start[:, None], np.repeat(others[..., None], len(plain), -1)], axis=1)
    return np.clip(models, bounds.low[:, None], bounds.high[:, None]).astype(np.int8)


def neighbours(models: AnyArray, may_have_constant: AnyArray) -> AnyArray:
    """As in R, a first term must beat plain noise while it also pays for the constant."""
    moved = models[:, None] + _MOVES
    first = ~models[:4].any(0) & _MOVES[:4].any(0)
    moved[4] = np.where(first, may_have_constant, moved[4])
    return moved


def grid_waves(options: Options) -> AnyArray:
    """The whole grid, (5, n, wave), so that later models start from simpler ones.

    A wave is filled up with models that are out of bounds.
    """
    models = np.array([(*orders, constant) for orders in options.grid() for constant in (1, 0)])
    waves = np.array_split(models, -(-len(models) // _WAVE))
    filled = [np.pad(x, ((0, _WAVE - len(x)), (0, 0)), constant_values=-1) for x in waves]
    return np.array(filled, np.int8).T
