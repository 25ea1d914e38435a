"""Put given parameters to work on any data."""

import dataclasses
from typing import Any

import jax
import numpy as np

from arimajax._estimate.recipe import GivenOrders, OwnOrders, Recipe
from arimajax._estimate.result import Fit, make_fit, own_copy
from arimajax._estimate.status import Status, first_that_holds, is_ok
from arimajax._estimate.warning import count_lost_values, warn_of_failures
from arimajax._filter.loglik import read_model_and_data, score
from arimajax._model.mixed import AnyParams, as_params, is_seasonal, models_of, structure_of
from arimajax._model.params import (
    Coefficients,
    Params,
    align_params,
    batch_shape,
    build_params,
    map_leaves,
)
from arimajax._runtime.labels import unlabel
from arimajax._runtime.precision import AnyArray, Caller, broadcasting, namespace, untraced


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
    caller, like = Caller.of(given, y, exog), source._labels if isinstance(source, Fit) else None
    y, exog, labels = unlabel(y, exog, is_seasonal(given), like)
    params, y, exog, batch = read_model_and_data(given, y, exog)
    source = untraced(source) if isinstance(source, Fit) else _as_given(params)
    y, exog = own_copy(y, exog)
    fit = rescore(source, params, y, exog, batch, caller)
    if not caller.traced:
        warn_of_failures(np.asarray(fit.status))
        count_lost_values(y, exog)
    return dataclasses.replace(fit, _labels=labels)


def _as_given(params: AnyParams) -> Fit:
    """A fit without data, in which nothing was estimated."""
    batch, (orders, *_) = batch_shape(params), models_of(params)
    no = map_leaves(lambda x, _: np.zeros(x.shape, bool), params)
    plain = isinstance(params, Params)
    estimated = build_params(orders, no, no.beta, no.sigma2, no.mean, None)
    method = GivenOrders(orders, params.mean is not None) if plain else OwnOrders()
    recipe = Recipe.of(method, batch, box_cox=align_params(params, batch).box_cox)
    status = np.broadcast_to(np.int32(Status.CONVERGED), batch)
    return Fit(params, estimated, None, None, status, np.float64(1), None, None, recipe)


@broadcasting()
def rescore(
    source: Fit,
    params: AnyParams,
    y: AnyArray,
    exog: AnyArray,
    batch: tuple[int, ...],
    caller: Caller,
) -> Fit:
    """`source` with these parameters, on data that it may keep."""
    before = source.status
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

    def spread(x: AnyArray, ndim: int) -> AnyArray:
        return namespace(x).broadcast_to(x, batch + x.shape[x.ndim - ndim :])

    def where_ok(x: AnyArray, ndim: int = 0) -> AnyArray:
        ok = is_ok(status)
        return xp.where(ok[..., None] if ndim else ok, x, np.nan)

    fields = (
        map_leaves(spread, map_leaves(where_ok, params, Coefficients.LEAVES)),
        map_leaves(spread, source.estimated),
        where_ok(loglik),
        nobs,
        status,
        where_ok(source._variance_correction),
    )
    record = source._recipe, source._candidates
    record = jax.tree.map(lambda x: spread(x, x.ndim - len(source.shape)), record)
    return make_fit(fields, y, exog, caller, source._labels, *record)
