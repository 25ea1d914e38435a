"""Draw series from a model."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import ArrayLike

from arimajax._estimate.warning import list_series, warn
from arimajax._filter.filters import Chandrasekhar, Innovation
from arimajax._filter.series import Series
from arimajax._filter.task import Plan, Task
from arimajax._filter.tile import Tile
from arimajax._filter.volatility import next_variance
from arimajax._model.box_cox import restore, transform
from arimajax._model.mixed import (
    AnyParams,
    as_params,
    models_of,
    structure_of,
)
from arimajax._model.params import (
    Noise,
    align_params,
    arma_of,
    batch_shape,
    box_cox_of,
    map_leaves,
    noise_of,
)
from arimajax._model.polynomials import extend, resize
from arimajax._predict.forecast import regression_effect
from arimajax._runtime.batch import align, first_steps
from arimajax._runtime.emulated import draw
from arimajax._runtime.habits import known_keywords
from arimajax._runtime.inputs import (
    MAX_LENGTH,
    as_array,
    as_integer,
    as_regressors,
    broadcast_batches,
)
from arimajax._runtime.precision import AnyArray, Caller, namespace, untraced
from arimajax._runtime.sizes import SHORTEST, round_up


@known_keywords()
def simulate(
    key: Array | int,
    params: AnyParams,
    length: int,
    *,
    shape: int | Sequence[int] = (),
    exog: ArrayLike | None = None,
    initial: ArrayLike | None = None,
) -> AnyArray:
    """Draw series of shape `(*shape, ..., length)`, where `...` is the batch shape of the inputs.

    The ARMA part starts from its stationary distribution, and differenced models are summed from 0.
    A GARCH variance starts at its long-run mean, or at 1,000 times `sigma2` if that is less.

    Args:
        key: A JAX random key, or an integer seed.
        params: The model.
        length: The number of steps.
        shape: Independent draws for each member of the batch.
        exog: `(..., length, k)`, needed if `params` has `beta`.
        initial: `(..., n)`, the values of y - x' beta before the first step, oldest first, or one
            number for them all. The last p + d + s(P + D) are used, and earlier shocks are zero.
            With these, the coefficients need not be stationary. `box_cox` applies to them too.

    Returns:
        `(*shape, ..., length)`.

    Examples:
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

    steps = length if caller.traced else round_up(length, SHORTEST)
    spread = map_leaves(
        lambda x, n: namespace(x).broadcast_to(x, batch + x.shape[x.ndim - n :]), params
    )
    plan = Plan.make(Task(_draw, (steps, kind), steps), spread, None, caller)
    if past is not None:  # A longer past has no weight, and 1 is a value under any transformation.
        widths = [(0, 0)] * (past.ndim - 1) + [(max(plan.longest_lag - past.shape[-1], 0), 0)]
        past = align(namespace(past).pad(past, widths, constant_values=1), 1, batch)
    y = plan.run(align(bits, 1, batch), series_numbers(batch), past, crop=first_steps(length))
    if not caller.traced:
        _report_invalid(np.isnan(y[..., 0]))
    y = y + align(regression_effect(params.beta, exog), 1, batch) if exog.shape[-1] else y
    if box_cox := box_cox_of(align_params(params, batch)):
        y = restore(y, box_cox.over_time())
    return caller.deliver(y)


def _draw(
    tile: Tile, bits: Array, index: Array, past: Array | None, length: int, kind: Any
) -> Array:
    def unit(bits: Array, index: Array, degrees: Array | None) -> Array:
        key = series_key(bits, index, kind)
        if degrees is None:
            return draw(jax.random.normal, key, (length,), tile.target)
        return student_draws(key, (length,), degrees)

    params, differences, noise = tile.params, tile.differences, noise_of(tile.params)
    shocks = jax.vmap(unit, -1, -1)(bits, index, noise.degrees)
    if noise.arch is not None:
        shocks = with_garch(noise, shocks, 1 / jnp.maximum(1 - noise.arch - noise.garch, 1e-3))
    shocks = jnp.where(noise.valid, shocks * jnp.sqrt(params.sigma2), jnp.nan)
    mean = 0 if params.mean is None else params.mean
    if past is None:
        w = draw_values(Chandrasekhar.stationary(tile.arma, 1), shocks[:, None])[:, 0]
        w = jnp.where(tile.stationary, w, jnp.nan)
        return extend(jnp.zeros((differences.max_degree, *index.shape)), w + mean, differences)
    arma = arma_of(params)
    past = resize(transform(past, tile.box_cox)[::-1], arma.ar_degree + differences.max_degree)
    intercept = mean * jnp.sum(arma.ar_polynomial(arma.ar_degree), axis=0)
    return extend(
        past[::-1], arma.times_ma(shocks) + intercept, lambda x: arma.times_ar(differences(x))
    )


def student_draws(key: Array, shape: tuple[int, ...], degrees: Array) -> Array:
    """With unit variance, by the polar method of Bailey (1994)."""
    u, v = jnp.unstack(jax.random.uniform(key, (*shape, 2), jnp.float32).astype(float), axis=-1)
    radius = jnp.expm1(-2 / degrees * jnp.log(u + 2.0**-24))
    return jnp.sqrt((degrees - 2) * radius) * jnp.cos(2 * np.pi * v)


def with_garch(noise: Noise, draws: Array, first: Array) -> Array:
    """Shocks in units of sigma, from draws (time, ..., *lanes) and the `first` one's variance."""

    def step(h: Array, unit: Array) -> tuple[Array, Array]:
        return next_variance(noise, h * unit**2, h), jnp.sqrt(h) * unit

    return lax.scan(step, jnp.broadcast_to(first, draws.shape[1:]), draws)[1]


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
    if isinstance(key, int | np.integer) and not isinstance(key, bool):
        key = jax.random.key(as_integer(key, "key, as a seed,", 0, 2**32 - 1))
    try:
        bits, kind = jax.random.key_data(key), jax.random.key_impl(key)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"key must be a JAX random key, such as jax.random.key(0), or an integer; got {key!r}."
        ) from error
    if bits.ndim != 1:
        raise ValueError("key must be a single key. Pass shape= for several draws.")
    return bits, kind


def _read_initial(initial: ArrayLike | None, params: AnyParams) -> AnyArray | None:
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
        "pass d=1, and for explosive coefficients pass initial=. Any arch and garch must be 0 or "
        "more, and degrees above 2."
    )
    if invalid.size and invalid.all():
        raise ValueError(reason)
    if invalid.any():
        warn(invalid, f"Draws are NaN for {list_series(invalid)}.", reason)
