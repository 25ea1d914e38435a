"""What a batch learns from forecasting its own last values."""

import math
from collections.abc import Sequence

import numpy as np
import scipy

from arimajax._ensemble.track_record import SHORTEST_LEAD
from arimajax._predict.distributions import core_of, student_quantile
from arimajax._predict.result import Forecast
from arimajax._runtime.precision import AnyArray, broadcasting, namespace

# The defaults count as this many series.
_PRIOR_SERIES = 20
# A member's share goes as its typical absolute error to the power of minus this.
_STRENGTH = 4
# The interval whose coverage is matched.
_LEVEL = 0.95
# A shorter history has errors that say little of the whole series'.
_FEWEST_VALUES = 8


def held_out_steps(season: int) -> tuple[int, ...]:
    """How far from the end each trial begins, the earliest first.

    However many series there are, they share their stretch of time, which may be calm or wild. So
    there are several trials.
    """
    lead = max(season, SHORTEST_LEAD)
    return 3 * lead // 2, lead, lead // 2


@broadcasting()
def share_factors(means: AnyArray, actual: AnyArray, taking_part: AnyArray) -> AnyArray:
    """What to multiply each member's share by, given its forecasts (..., member, step)."""
    xp, misses = namespace(means, actual), abs(means - actual[..., None, :])
    known = xp.isfinite(misses)
    errors = xp.where(known, misses, 0).sum(-1).reshape(-1, len(taking_part))
    # Only a series that every member could forecast compares them.
    alike = (known == known[..., :1, :]).all(-1).reshape(errors.shape)
    telling = (((errors > 0) & alike) | ~taking_part).all(-1, keepdims=True)
    logs = xp.log(xp.where(telling & taking_part, errors, 1))
    logs = logs - logs.sum(-1, keepdims=True) / taking_part.sum()
    return xp.exp(-_STRENGTH * taking_part * logs.sum(0) / (telling.sum() + _PRIOR_SERIES))


def agreed(factors: Sequence[AnyArray]) -> AnyArray:
    """The geometric mean of what each trial called for, with no change as one more trial."""
    return math.prod(factors) ** (1 / (len(factors) + 1))


@broadcasting()
def needed_widening(forecast: Forecast, actual: AnyArray, nobs: AnyArray) -> AnyArray:
    """What the spread must be multiplied by, for the intervals to have held their share."""
    xp, (centre, spread) = namespace(forecast.mean, actual), core_of(forecast._law)[0]
    telling = (nobs[..., None] >= _FEWEST_VALUES) & (spread > 0) & xp.isfinite(actual - centre)
    errors = xp.where(actual == forecast.median, 0, abs(actual - centre))
    scores = xp.where(telling, errors / xp.where(telling, spread, 1), np.inf)
    bound = xp.sort(scores.reshape(-1))[(_LEVEL * telling.sum()).astype(np.int32)]
    needed = bound / student_quantile(scipy.special.ndtri((1 + _LEVEL) / 2))
    series = telling.any(-1).sum()
    return xp.where((series > 0) & (needed > 0), needed, 1) ** (series / (series + _PRIOR_SERIES))
