"""Stationary and invertible coefficients, by way of partial autocorrelations.

1 - c_1 B - ... - c_n B^n has all its roots outside the unit circle exactly when its partial
autocorrelations lie between -1 and 1 (Barndorff-Nielsen and Schou 1973). The optimiser moves one
free coordinate for each of them. Trailing axes are lanes.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from arimajax._model.orders import Orders
from arimajax._model.polynomials import Arma, one, shift

# Estimates stay this far inside the boundary.
_EDGE = 1 - 1e-8
_UNROLLED = 3


def from_partials(partials: Array) -> Array:
    """The Durbin-Levinson recursion, on the polynomial and its mirror image."""
    if len(partials) < 2:
        return partials

    def step(carry: tuple[Array, Array], partial: Array) -> tuple[tuple[Array, Array], None]:
        polynomial, mirror = carry[0], shift(carry[1], 1)
        return (polynomial - partial * mirror, mirror - partial * polynomial), None

    unit = one(len(partials) + 1, partials)
    return -lax.scan(step, (unit, unit), partials, unroll=len(partials) <= _UNROLLED)[0][0][1:]


def to_partials(coefficients: Array) -> Array:
    """The inverse of `from_partials`. Values that are not within (-1, 1) show non-stationarity."""
    if len(coefficients) < 2:
        return coefficients

    def step(carry: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        polynomial, mirror = carry
        partial = -mirror[0]
        inside = jnp.where(jnp.abs(partial) < 1, partial, jnp.sign(partial) * _EDGE)
        scale = 1 / ((1 - inside) * (1 + inside))
        lowered = (
            (polynomial + inside * mirror) * scale,
            shift(mirror + inside * polynomial, -1) * scale,
        )
        return lowered, partial

    polynomial = jnp.concatenate([one(1, coefficients), -coefficients])
    return lax.scan(step, (polynomial, polynomial[::-1]), length=len(coefficients), reverse=True)[1]


def is_stationary(coefficients: Array) -> Array:
    return jnp.all(jnp.abs(to_partials(coefficients)) < 1, axis=0)


def is_ma(orders: Orders) -> np.ndarray[Any, np.dtype[np.bool_]]:
    """Which coordinates belong to an MA polynomial."""
    return np.repeat([False, True, False, True], orders.sizes)


def arma_partials(arma: Arma) -> Array:
    """The partial autocorrelations of all four polynomials, end to end."""
    blocks = arma.ar, -arma.ma, arma.seasonal_ar, -arma.seasonal_ma
    return jnp.concatenate([to_partials(block) for block in blocks])


def to_coordinates(partials: Array, orders: Orders, fold: bool) -> Array:
    """Coordinates for partial autocorrelations, which are first pulled inside the boundary."""
    partials = jnp.clip(partials / _EDGE, -1, 1)
    # The top of the sine is flat, so an optimiser would never leave it.
    angles = jnp.arcsin(jnp.clip(partials, -_EDGE, _EDGE))
    return jnp.where(_along_lanes(is_ma(orders) & fold, partials), partials, angles)


def from_coordinates(x: Array, orders: Orders, fold: bool) -> Arma:
    """Coefficients for any real coordinates.

    A sine reaches optima on the boundary in a few steps, where tanh would chase them to infinity.
    The exact likelihood is already flat across the MA boundary, and a sine would flatten it twice.
    With `fold`, MA coordinates are instead reflected back at -1 and 1.
    """
    ar, ma, seasonal_ar, seasonal_ma = jnp.split(x, np.cumsum(orders.sizes)[:-1])
    squash = _reflect if fold else jnp.sin
    return Arma(
        from_partials(_EDGE * jnp.sin(ar)),
        -from_partials(_EDGE * squash(ma)),
        from_partials(_EDGE * jnp.sin(seasonal_ar)),
        -from_partials(_EDGE * squash(seasonal_ma)),
        orders.season,
    )


def principal(x: Array, orders: Orders, fold: bool) -> Array:
    """The coordinates nearest to zero that give the same coefficients."""
    half_period = jnp.where(_along_lanes(is_ma(orders) & fold, x), 1, jnp.pi / 2)
    return half_period * _reflect(x / half_period)


def round_inside(arma: Arma, dtype: np.dtype[Any]) -> Arma:
    """Round to a narrower float type, moving roots outwards as far as it takes to stay inside."""
    info = jnp.finfo(dtype)
    if info.bits == 64:
        return arma
    radii = np.maximum(1 - np.append(0, info.eps * 4.0 ** np.arange(info.nmant // 2 + 2)), 0)

    def inside(coefficients: Array) -> Array:
        powers = radii ** np.arange(1, len(coefficients) + 1)[:, None]
        shrunk = coefficients[:, None] * _along_lanes(powers, coefficients[:, None])
        rounded = lax.reduce_precision(shrunk, info.nexp, info.nmant)
        first = jnp.argmax(is_stationary(rounded), axis=0)
        return jnp.take_along_axis(rounded, first[None, None], axis=1)[:, 0]

    ar, ma, seasonal_ar, seasonal_ma = arma.ar, -arma.ma, arma.seasonal_ar, -arma.seasonal_ma
    return Arma(inside(ar), -inside(ma), inside(seasonal_ar), -inside(seasonal_ma), arma.season)


def _reflect(x: Array) -> Array:
    turns = jnp.floor((x + 1) / 2)
    odd = turns != 2 * jnp.floor(turns / 2)
    return jnp.where(odd, 2 * turns - x, x - 2 * turns)


def _along_lanes(values: Any, like: Array) -> Any:
    return values.reshape(values.shape + (1,) * (like.ndim - values.ndim))
