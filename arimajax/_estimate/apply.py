"""Put given parameters to work on any data."""

import dataclasses
from typing import overload

import numpy as np
from numpy.typing import ArrayLike

from arimajax._estimate.estimation import Estimates
from arimajax._estimate.fitted import Fitted, by_kind, for_kind, open_fitted
from arimajax._estimate.models import Arima, OwnOrders, Transformed
from arimajax._estimate.noise import with_noise
from arimajax._estimate.recipe import Model, Recipe
from arimajax._estimate.result import Fit
from arimajax._estimate.status import Status, first_that_holds, is_ok
from arimajax._estimate.warning import count_lost_values, warn_of_failures
from arimajax._filter.loglik import read_data, score
from arimajax._filter.panel import Panel
from arimajax._filter.state import filter_through
from arimajax._model.mixed import AnyParams, as_params, is_seasonal, models_of, structure_of
from arimajax._model.params import (
    Params,
    align_params,
    batch_shape,
    build_params,
    map_leaves,
    noise_of,
)
from arimajax._runtime.labels import unlabel
from arimajax._runtime.precision import AnyArray, Caller, broadcasting, namespace, untraced


@overload
def apply(params_or_fit: AnyParams, y: ArrayLike, *, exog: ArrayLike | None = None) -> Fit: ...
@overload
def apply[Kind: Fitted](
    params_or_fit: Kind, y: ArrayLike, *, exog: ArrayLike | None = None
) -> Kind: ...
def apply(
    params_or_fit: AnyParams | Fitted, y: ArrayLike, *, exog: ArrayLike | None = None
) -> Fitted:
    """A `Fit` of given parameters on any data, with no estimation.

    From a `Fit`, each series keeps its count of estimated coefficients and its correction to the
    forecast variance. From `Params`, nothing counts as estimated and the variance is as given.
    An `Ensemble` gives another, with the same members and weights.

    Args:
        params_or_fit: Broadcasts against the batch.
        y: `(..., T)`, with NaN for a missing value, or a list of series of any lengths.
        exog: `(..., T, k)`, needed if the model has regressors.

    Returns:
        A `Fit`, or an `Ensemble` if one was given, that holds the new data.

    Examples:
        >>> import arimajax as aj
        >>> walk = aj.apply(aj.Params(d=1, mean=0.5), [1.0, 3.0, 2.0])
        >>> aj.forecast(walk, 2).mean
        array([2.5, 3. ])
    """
    source = params_or_fit
    if isinstance(source, Fitted):
        source, caller = open_fitted(source, y, exog)
        y, exog, labels = unlabel(y, exog, source._seasonal, source._labels)
        panel = read_data(y, exog, source.shape, source._data.regressors)
    else:
        params = as_params(source, "Pass a Params or a Fit to apply")
        caller = Caller.of(params, y, exog)
        y, exog, labels = unlabel(y, exog, is_seasonal(params))
        panel = read_data(y, exog, batch_shape(params), params.beta.shape[-1])
        source = _as_given(untraced(params), panel)
    fit = advance(source, panel, caller)
    if not caller.traced:
        warn_of_failures(fit.status, type(fit).__name__)
        count_lost_values(panel)
    return fit._handed_over(caller, labels)


def _as_given(params: AnyParams, panel: Panel) -> Fit:
    """A fit in which nothing was estimated."""
    batch, (orders, *_) = batch_shape(params), models_of(params)
    no = map_leaves(lambda x, _: np.zeros(x.shape, bool), params)
    estimated = build_params(orders, no, no.beta, no.sigma2, no.mean, None, noise_of(no))
    model: Model[Fit] = (
        Arima(orders, params.mean is not None) if isinstance(params, Params) else OwnOrders()
    )
    given = {}
    if params.box_cox is not None:
        model, given = Transformed(model, False), {"box_cox": align_params(params, batch).box_cox}
    tails, volatility = params.degrees is not None, params.arch is not None
    model = with_noise(model, "t" if tails else "normal", "garch" if volatility else None)
    zero, unknown, one = (np.broadcast_to(x, batch) for x in (np.int32(0), np.nan, 1.0))
    estimates = Estimates(params, estimated, unknown, zero, zero, zero, unknown, one)
    return Fit._of(estimates, panel, Recipe.of(model, batch, given))


@by_kind
def advance[Kind: Fitted](fit: Kind, panel: Panel, caller: Caller, new: int | None = None) -> Kind:
    """The same estimates on other data, of which perhaps only the `new` last columns differ."""
    raise NotImplementedError


@for_kind(advance, Fit)
@broadcasting()
def _advance_fit(fit: Fit, panel: Panel, caller: Caller, new: int | None = None) -> Fit:
    def spread(x: AnyArray, ndim: int) -> AnyArray:
        return namespace(x).broadcast_to(x, panel.shape + x.shape[x.ndim - ndim :])

    params, state = fit.params, None if new is None else fit._state
    if caller.traced or noise_of(params):
        loglik, nobs, observed, finite, vanished = score(params, panel, caller)
    else:
        found, state = filter_through(params, panel, caller, state, new or 0)
        loglik, nobs, observed, finite, vanished = found
    structure = structure_of(params)
    status = first_that_holds(
        fit.status,
        (~is_ok(fit.status), fit.status),
        (~finite, Status.NOT_FINITE),
        (observed == 0, Status.NO_DATA),
        (observed < structure.d + structure.season * structure.D, Status.TOO_SHORT),
        (vanished, Status.LOW_PRECISION),
        (loglik == np.inf, Status.EXACT_FIT),
        (~namespace(loglik).isfinite(loglik) & (params.sigma2 != np.inf), Status.NOT_FINITE),
    )
    fit = dataclasses.replace(fit)._map(spread, panel)  # The copy has no state to spread.
    estimates = fit._estimates._replace(loglik=loglik, nobs=nobs, status=status).masked()
    advanced = Fit._of(estimates, panel, fit._recipe, fit._candidates)
    return advanced._holding(None if caller.traced else state)
