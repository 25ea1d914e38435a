"""The exact mean and variance of future regression errors. Trailing axes are lanes."""

import functools
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from arimajax._filter.advance import Position
from arimajax._filter.filters import ExactFilter, Kalman
from arimajax._filter.likelihood import run_filter
from arimajax._filter.regressed import exact_filter
from arimajax._filter.tile import Tile
from arimajax._filter.volatility import variances_ahead
from arimajax._model.polynomials import Arma, divide, extend, one, resize, shift
from arimajax._model.structure import Differences
from arimajax._runtime.xla import one_kernel

_SUM = Differences((1,))


def final_state(tile: Tile, horizon: int) -> tuple[ExactFilter, Array, Array]:
    """After the last column, whether or not that was observed: the filter, the values that the
    differencing reaches back to with the latest first, and which steps ahead the data determine.
    """
    series, unknown = tile.whole_series(), tile.series(horizon).unknown
    state = run_filter(exact_filter(series), tile.arma, series, tile.target)[0]
    known = tile.observed[-1] if unknown is None else ~unknown[-horizon:]
    return state, resize(tile.stand_ins[::-1], tile.differences.max_degree), known


def future_moments(
    tile: Tile, start: tuple[Position, Array | None] | None, horizon: int, cumulative: bool
) -> tuple[Array, Array]:
    """The means, and at unit sigma the deviations: of each step, or of the running total.

    Without a position and any matrix to `start` from, the filter goes over the tile's data.
    """
    if start is None:
        state, recent, known = final_state(tile, horizon)
    else:
        state = start[0].filter(tile.arma, tile.differences.max_degree, start[1], 1)
        recent, known = start[0].recent(tile), tile.usable
    deviations: Any = functools.partial(unit_deviations, horizon=horizon, cumulative=cumulative)
    # The variance from a matrix has a reduction, which a single kernel cannot hold.
    deviations = deviations if tile.gaps else one_kernel(deviations, tile.target)
    std = deviations(tile.arma, tile.differences, state)
    if tile.params.arch is not None:
        std = _under_garch(tile, std)
    return future_mean(tile, state, recent, known, horizon), std


def _under_garch(tile: Tile, std: Array) -> Array:
    """Each shock's share of the variance u is multiplied by its expected h. Summed by parts,

        variance_k = h_1 u_k + sum_j (h_(j+1) - h_j) u_(k-j),

    where the differences of h shrink by arch + garch at each step.
    """
    h, u = variances_ahead(tile, max(len(std), 2)), std**2
    decay = jnp.stack([jnp.ones_like(h[0]), -tile.params.arch - tile.params.garch])
    variance = h[0] * u + (h[1] - h[0]) * divide(shift(u, 1), decay)
    return jnp.sqrt(jnp.maximum(variance, u))


def future_mean(tile: Tile, state: ExactFilter, recent: Array, known: Array, horizon: int) -> Array:
    """The mean of y - x' beta at each step ahead, or NaN where it is unknown."""

    def expected(
        arma: Arma, differences: Differences, mean: Array | None, a: Array, recent: Array
    ) -> Array:
        w = divide(resize(a, horizon), arma.ar_polynomial(arma.ar_degree))
        return extend(recent[::-1], w if mean is None else w + mean, differences)

    inputs = tile.arma, tile.differences, tile.params.mean, state.predictor.a[:, 0], recent
    return jnp.where(known & tile.usable, one_kernel(expected, tile.target)(*inputs), jnp.nan)


def unit_deviations(
    arma: Arma, differences: Differences, state: Any, horizon: int, cumulative: bool
) -> Array:
    polynomial = differences.ar_polynomial(arma, cumulative)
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
