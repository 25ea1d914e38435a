"""Put given parameters to work on any data."""

from typing import Any

import numpy as np

from arimajax._estimate.result import Fit, make_fit
from arimajax._estimate.status import Status, first_that_holds, is_ok, warn_of_failures
from arimajax._filter.loglik import read_model_and_data, score
from arimajax._model.mixed import AnyParams, as_params, models_of, structure_of
from arimajax._model.params import Coefficients, build_params, map_leaves
from arimajax._runtime.precision import AnyArray, Caller, namespace, untraced


def apply(params_or_fit: AnyParams | Fit, y: Any, *, exog: Any = None) -> Fit:
    """A `Fit` of given parameters on any data, with no estimation.

    From a `Fit`, each series keeps its count of estimated coefficients and its correction to the
    forecast variance. From `Params`, nothing counts as estimated and the variance is as given.

    Args:
        params_or_fit: Broadcasts against the batch.
        y: `(..., T)`, with NaN for a missing value, or a list of series of any lengths.
        exog: `(..., T, k)`, needed if the model has regressors.

    Example:
        >>> import arimajax as aj
        >>> walk = aj.apply(aj.Params(d=1, mean=0.5), [1.0, 3.0, 2.0])
        >>> aj.forecast(walk, 2).mean
        array([2.5, 3. ])
    """
    source = params_or_fit
    given = (
        source.params
        if isinstance(source, Fit)
        else as_params(source, "Pass a Params or a Fit to apply")
    )
    caller = Caller.of(given, y, exog)
    params, y, exog, batch = read_model_and_data(given, y, exog)
    if isinstance(source, Fit):
        estimated, before, correction = untraced(
            (source.estimated, source.status, source._variance_correction)
        )
    else:
        no = map_leaves(lambda x, _: np.zeros(x.shape, bool), params)
        estimated = build_params(models_of(params)[0], no, no.beta, no.sigma2, no.mean, None)
        before, correction = np.int32(Status.CONVERGED), np.float64(1)

    loglik, nobs, observed, finite, _, vanished = score(params, y, exog, batch, caller)
    xp, structure = namespace(loglik), structure_of(params)
    status = first_that_holds(
        before,
        (~is_ok(before), before),
        (~finite, Status.NOT_FINITE),
        (observed == 0, Status.NO_DATA),
        (observed < structure.d + structure.season * structure.D, Status.TOO_SHORT),
        (vanished, Status.LOW_PRECISION),
        (loglik == np.inf, Status.EXACT_FIT),
        (~xp.isfinite(loglik) & (params.sigma2 != np.inf), Status.NOT_FINITE),
    )
    if not caller.traced:
        warn_of_failures(status)

    def spread(x: AnyArray, ndim: int) -> AnyArray:
        return xp.broadcast_to(x, batch + x.shape[x.ndim - ndim :])

    def where_ok(x: AnyArray, ndim: int = 0) -> AnyArray:
        ok = is_ok(status)
        return xp.where(ok[..., None] if ndim else ok, x, np.nan)

    fields = (
        map_leaves(spread, map_leaves(where_ok, params, Coefficients.LEAVES)),
        map_leaves(spread, estimated),
        where_ok(loglik),
        nobs,
        status,
        where_ok(correction),
    )
    return make_fit(fields, y, exog, caller)
