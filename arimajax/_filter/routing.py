"""Choose the filter for each series, so that one gap does not slow a whole batch."""

import numpy as np

from arimajax._runtime.batch import align
from arimajax._runtime.job import Routes
from arimajax._runtime.precision import AnyArray, namespace

# The `gaps` flag of the jobs that `route` chooses between, in order.
GAP_ROUTES = (False, True)


def route(y: AnyArray, exog: AnyArray, *, to_the_end: bool = False) -> Routes:
    """Find the series with a gap. With `to_the_end`, missing values at the end are one too."""
    xp = namespace(y, exog)
    observed = ~xp.isnan(y)
    if exog.shape[-1]:
        observed = observed & ~xp.isnan(exog).any(-1)
    count = xp.count_nonzero(observed, axis=-1)
    if not y.shape[-1]:
        return Routes(count, count)
    after = 0 if to_the_end else xp.argmax(observed[..., ::-1], axis=-1)
    span = y.shape[-1] - xp.argmax(observed, axis=-1) - after
    return Routes(((count > 0) & (count < span)).astype(np.int32), xp.where(count > 0, span, 0))


def history(y: AnyArray, exog: AnyArray, batch: tuple[int, ...]) -> tuple[AnyArray, AnyArray]:
    """The data as a job takes it, with at least one time step."""
    y, exog = align(y, 1, batch), align(exog, 2, batch)
    if y.shape[-1]:
        return y, exog
    return np.full((*y.shape[:-1], 1), np.nan), np.full(
        (*exog.shape[:-2], 1, exog.shape[-1]), np.nan
    )
