"""The exact mean and variance of future regression errors. Trailing axes are lanes."""

import functools
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from arimajax._filter.filters import Kalman, exact_filter
from arimajax._filter.likelihood import run_filter
from arimajax._filter.tile import Tile
from arimajax._model.polynomials import Arma, divide, extend, one, resize, shift
from arimajax._model.structure import Differences
from arimajax._runtime.loops import one_kernel

_SUM = Differences((1,))


def final_state(tile: Tile) -> Any:
    """The filter after the last column, whether or not that was observed."""
    series = tile.whole_series()
    return run_filter(exact_filter(series), tile.arma, series, tile.target)[0]


def future_mean(tile: Tile, state: Any, horizon: int) -> Array:
    """The mean of y - x' beta at each step ahead, or NaN where it is unknown."""
    last = resize(tile.stand_ins[::-1], tile.differences.max_degree)[::-1]
    expected = one_kernel(functools.partial(expected_errors, horizon=horizon), tile.target)
    mean = expected(tile.arma, tile.differences, tile.params.mean, state, last)
    gaps = tile.series(horizon).gaps
    known = tile.observed[-1] if gaps is None else ~gaps.unknown[-horizon:]
    return jnp.where(known & tile.usable, mean, jnp.nan)


def future_moments(tile: Tile, horizon: int, cumulative: bool) -> tuple[Array, Array]:
    """The means, and at unit sigma the deviations: of each step, or of the running total."""
    state = final_state(tile)
    deviations: Any = functools.partial(unit_deviations, horizon=horizon, cumulative=cumulative)
    # The variance from a matrix has a reduction, which a single kernel cannot hold.
    deviations = deviations if tile.gaps else one_kernel(deviations, tile.target)
    std = deviations(tile.arma, tile.differences, state)
    return future_mean(tile, state, horizon), std


def expected_errors(
    arma: Arma, differences: Differences, mean: Array | None, state: Any, last: Array, horizon: int
) -> Array:
    """From the filter's state, and the `last` values that the differencing reaches back to."""
    w = divide(resize(state.predictor.a[:, 0], horizon), arma.ar_polynomial(arma.ar_degree))
    return extend(last, w if mean is None else w + mean, differences)


def unit_deviations(
    arma: Arma, differences: Differences, state: Any, horizon: int, cumulative: bool
) -> Array:
    polynomial = differences(
        arma.ar_polynomial(arma.ar_degree + differences.max_degree + cumulative)
    )
    polynomial = _SUM(polynomial) if cumulative else polynomial
    find = _variance_from_matrix if isinstance(state, Kalman) else _variance_from_generators
    return jnp.sqrt(jnp.maximum(find(state, polynomial, horizon), 1))


def _variance_from_generators(state: Any, polynomial: Array, horizon: int) -> Array:
    """Dividing the generators g and h by the polynomial gives those of the forecast errors.

    So the variance k steps ahead is the sum of (g_j^2 - h_j^2) / F for j < k.
    """
    generators = resize(jnp.stack(state.generators.polynomials(), axis=1), horizon)
    g, h = divide(generators, polynomial[:, None]).swapaxes(0, 1)
    return divide((g - h) * (g + h) / state.generators.F, _SUM(one(2, g)))


def _variance_from_matrix(state: Kalman, polynomial: Array, horizon: int) -> Array:
    """The errors are (x + theta(B) e) / polynomial, where the state's error x has covariance P."""
    weights = divide(one(horizon, polynomial), polynomial)

    def step(window: Array, weight: Array) -> tuple[Array, Array]:
        window = shift(window, 1) + one(len(window), window) * weight
        return window, jnp.sum(window[:, None] * state.P * window, axis=(0, 1))

    from_state = lax.scan(step, jnp.zeros_like(state.theta), weights)[1]
    return from_state + divide(state.arma.times_ma(weights) ** 2, _SUM(one(2, weights)))
