"""Draw series from a model."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from arimajax._estimate.warning import list_series, warn
from arimajax._filter.filters import Chandrasekhar, Innovation
from arimajax._filter.series import Series
from arimajax._filter.tile import stationary_arma
from arimajax._model.box_cox import restore, transform
from arimajax._model.mixed import (
    AnyParams,
    as_params,
    in_lanes,
    model_index,
    models_of,
    structure_of,
)
from arimajax._model.orders import Orders
from arimajax._model.params import align_params, arma_of, batch_shape, box_cox_of
from arimajax._model.polynomials import extend, resize
from arimajax._predict.forecast import regression_effect
from arimajax._runtime.batch import align, run_batch
from arimajax._runtime.inputs import (
    MAX_LENGTH,
    as_array,
    as_integer,
    as_regressors,
    broadcast_batches,
)
from arimajax._runtime.job import Routes, Rows
from arimajax._runtime.loops import map_tiles
from arimajax._runtime.precision import AnyArray, Caller, untraced
from arimajax._runtime.sizes import Target, round_up

_SHORTEST = 160


def simulate(
    key: Array,
    params: AnyParams,
    length: int,
    *,
    shape: int | Sequence[int] = (),
    exog: Any = None,
    initial: Any = None,
) -> AnyArray:
    """Draw series of shape `(*shape, ..., length)`, where `...` is the batch shape of the inputs.

    The ARMA part starts from its stationary distribution, and differenced models are summed from 0.

    Args:
        key: A JAX random key.
        params: The model.
        length: The number of steps.
        shape: Independent draws for each member of the batch.
        exog: `(..., length, k)`, needed if `params` has `beta`.
        initial: `(..., n)`, the values of y - x' beta before the first step, oldest first, or one
            number for them all. The last p + d + s(P + D) are used, and earlier shocks are zero.
            With these, the coefficients need not be stationary. `box_cox` applies to them too.

    Example:
        >>> import arimajax as aj, jax
        >>> aj.simulate(jax.random.key(0), aj.Params(ar=[0.5]), 100, shape=(3,)).shape
        (3, 100)
        >>> aj.simulate(jax.random.key(0), aj.Params(ar=[2.0], sigma2=0), 3, initial=[1.0])
        array([2., 4., 8.])
    """
    bits, kind = read_key(key)
    caller = Caller.of(params, exog, initial, bits if isinstance(bits, jax.core.Tracer) else None)
    params = as_params(params)
    length = as_integer(length, "length", 1, MAX_LENGTH)
    exog = as_regressors(exog, length, "time step", params.beta.shape[-1])
    past = _read_initial(initial, params)
    params, exog, past, bits = untraced((params, exog, past, bits))
    inner = broadcast_batches(
        params=batch_shape(params),
        exog=exog.shape[:-2],
        initial=() if past is None else past.shape[:-1],
    )
    sizes = shape if isinstance(shape, Sequence) else (shape,)
    batch = (*(as_integer(size, "shape", 0, 2**32) for size in sizes), *inner)

    inputs = (
        align_params(params, batch),
        align(bits, 1, batch),
        series_numbers(batch),
        None if past is None else align(past, 1, batch),
    )
    steps = length if caller.traced else round_up(length, _SHORTEST)
    jobs = [_SimulateJob(orders, steps, kind) for orders in models_of(params)]
    routes = Routes(model_index(params), np.int32(0))
    y = run_batch(jobs, Rows(None, inputs), routes, batch, caller, steps=length)
    if not caller.traced:
        _report_invalid(np.isnan(y[..., 0]))
    y = y + align(regression_effect(params.beta, exog), 1, batch) if exog.shape[-1] else y
    if box_cox := box_cox_of(align_params(params, batch)):
        y = restore(y, box_cox.over_time())
    return caller.deliver(y)


@dataclasses.dataclass(frozen=True)
class _SimulateJob:
    orders: Orders
    length: int
    key_kind: Any

    def footprint(self) -> tuple[int, int]:
        return self.orders.state_numbers(gaps=False), self.length

    def __call__(self, rows: Rows, count: Array, target: Target) -> Array:
        return map_tiles(self.draw, rows.other, count, target)

    def draw(self, given: AnyParams, bits: Array, index: Array, past: Array | None) -> Array:
        def normal(bits: Array, index: Array) -> Array:
            key = series_key(bits, index, self.key_kind)
            return jax.random.normal(key, (self.length,), jnp.float64)

        params, differences = in_lanes(given, self.orders)
        shocks = jax.vmap(normal, -1, -1)(bits, index) * jnp.sqrt(params.sigma2)
        mean = 0 if params.mean is None else params.mean
        if past is None:
            arma, stationary = stationary_arma(params)
            w = draw_values(Chandrasekhar.stationary(arma, 1), shocks[:, None])[:, 0]
            w = jnp.where(stationary, w, jnp.nan)
            return extend(jnp.zeros((differences.max_degree, *index.shape)), w + mean, differences)
        arma = arma_of(params)
        past = resize(
            transform(past, box_cox_of(params))[::-1], arma.ar_degree + differences.max_degree
        )
        intercept = mean * jnp.sum(arma.ar_polynomial(arma.ar_degree), axis=0)
        return extend(
            past[::-1], arma.times_ma(shocks) + intercept, lambda x: arma.times_ar(differences(x))
        )


def draw_values(state: Any, shocks: Array) -> Array:
    """Run an exact filter the other way round, from shocks (time, column, *lanes) to values."""
    now = jnp.int32(0)

    def step(state: Any, shock: Array) -> tuple[Any, Array]:
        def observe(w: Array) -> tuple[Any, Innovation]:
            return state.step(Series(w[None], now, now + 1, None), now)

        expected = state.predictor.a[0]
        w = expected + jnp.sqrt(observe(expected)[1].variance) * shock
        return observe(w)[0], w

    return lax.scan(step, state, shocks)[1]


def series_numbers(batch: tuple[int, ...]) -> AnyArray:
    return np.arange(math.prod(batch), dtype=np.uint32).reshape(batch)


def series_key(bits: Array, number: Array, kind: Any) -> Array:
    return jax.random.fold_in(jax.random.wrap_key_data(bits, impl=kind), number)


def read_key(key: Any) -> tuple[Array, Any]:
    try:
        bits, kind = jax.random.key_data(key), jax.random.key_impl(key)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"key must be a JAX random key, such as jax.random.key(0); got {key!r}."
        ) from error
    if bits.ndim != 1:
        raise ValueError("key must be a single key. Pass shape= for several draws.")
    return bits, kind


def _read_initial(initial: Any, params: AnyParams) -> AnyArray | None:
    if initial is None:
        return None
    past, own = as_array(initial, "initial"), structure_of(params)
    most = max(orders.ar_degree + sum(orders.lags) for orders in models_of(params))
    reach = own.p + own.d + own.season * (own.P + own.D)
    needed = most if isinstance(reach, jax.core.Tracer) else int(np.max(reach, initial=0))
    if not past.ndim:
        return past[None].repeat(needed)
    if past.shape[-1] < needed:
        raise ValueError(
            f"For this model, initial needs {needed} values on its last axis; got shape "
            f"{past.shape}."
        )
    return past[..., past.shape[-1] - needed :]


def _report_invalid(invalid: AnyArray) -> None:
    reason = (
        "The parameters must be finite, with sigma2 >= 0 and a stationary AR part. For a unit root "
        "pass d=1, and for explosive coefficients pass initial=."
    )
    if invalid.size and invalid.all():
        raise ValueError(reason)
    if invalid.any():
        warn(invalid, f"Draws are NaN for {list_series(invalid)}.", reason)
