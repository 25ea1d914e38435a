"""What a batch learns from forecasting its own last values."""

import numpy as np
import scipy

from arimajax._ensemble.assessment import SHORTEST_LEAD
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
# However many series there are, they share one stretch of time, which may have been calm or wild.
# So the widening that it called for counts for this share, on a logarithmic scale.
_TRUST = 0.5


def held_out_steps(season: int) -> int:
    return max(season, SHORTEST_LEAD)


@broadcasting()
def pooled_shares(shares: AnyArray, means: AnyArray, actual: AnyArray) -> AnyArray:
    """Given the members' forecasts (..., member, step) of the actual values (..., step)."""
    xp, misses = namespace(means, actual), abs(means - actual[..., None, :])
    known = xp.isfinite(misses)
    errors = xp.where(known, misses, 0).sum(-1).reshape(-1, len(shares))
    taking_part = shares > 0
    # Only a series that every member could forecast compares them.
    alike = (known == known[..., :1, :]).all(-1).reshape(errors.shape)
    telling = (((errors > 0) & alike) | ~taking_part).all(-1, keepdims=True)
    logs = xp.log(xp.where(telling & taking_part, errors, 1))
    logs = logs - logs.sum(-1, keepdims=True) / taking_part.sum()
    return shares * xp.exp(-_STRENGTH * taking_part * logs.sum(0) / (telling.sum() + _PRIOR_SERIES))


@broadcasting()
def pooled_widening(forecast: Forecast, actual: AnyArray, nobs: AnyArray) -> AnyArray:
    """What the spread must be multiplied by, for the intervals to have held their share."""
    xp, (centre, spread) = namespace(forecast.mean, actual), core_of(forecast._law)[0]
    telling = (nobs[..., None] >= _FEWEST_VALUES) & (spread > 0) & xp.isfinite(actual - centre)
    errors = xp.where(actual == forecast.median, 0, abs(actual - centre))
    scores = xp.where(telling, errors / xp.where(telling, spread, 1), np.inf)
    rank = (_LEVEL * telling.sum()).astype(np.int32)
    needed = xp.sort(scores.reshape(-1))[rank] / student_quantile(
        scipy.special.ndtri(0.5 + _LEVEL / 2)
    )
    series = telling.any(-1).sum()
    return xp.where((series > 0) & (needed > 0), needed, 1) ** (
        _TRUST * series / (series + _PRIOR_SERIES)
    )
