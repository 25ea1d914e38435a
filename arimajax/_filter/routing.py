"""Choose the filter for each series, so that one gap does not slow a whole batch."""

import itertools

import numpy as np

from arimajax._model.mixed import AnyParams, model_index, models_of
from arimajax._model.orders import Orders
from arimajax._runtime.batch import align
from arimajax._runtime.job import Routes, at_least_one_step
from arimajax._runtime.precision import AnyArray, broadcasting, namespace

# The `gaps` flag of the jobs that `route` chooses between, in order.
GAP_ROUTES = (False, True)


@broadcasting()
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


@broadcasting()
def route_models(
    params: AnyParams, y: AnyArray, exog: AnyArray, *, to_the_end: bool = False
) -> tuple[list[tuple[Orders, bool]], Routes]:
    """The orders and `gaps` flag of each job that `params` may need, and the routes to them."""
    gaps, work = route(y, exog, to_the_end=to_the_end)
    jobs = list(itertools.product(models_of(params), GAP_ROUTES))
    index = model_index(params)
    xp = namespace(gaps, index)
    return jobs, Routes(xp.add(*xp.broadcast_arrays(len(GAP_ROUTES) * index, gaps)), work)


def history(y: AnyArray, exog: AnyArray, batch: tuple[int, ...]) -> tuple[AnyArray, AnyArray]:
    """The data as a job takes it."""
    return at_least_one_step(align(y, 1, batch), -1), at_least_one_step(align(exog, 2, batch), -2)
