"""Where to start again, once the first descent has ended.

Models with both AR and MA terms have several optima. The others lie near ridges on which an AR root
and an MA root cancel, at any frequency. An MA root near the unit circle adds a choice between the
boundary and the inside. The points below cover those cases; they were chosen on M3 monthly series.
"""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from arimajax._model.constraints import is_ma, principal, to_coordinates
from arimajax._model.orders import Orders

# Inverse AR and MA roots.
_REAL = ((0.98, 0.9), (0.8, 0.95), (-0.98, -0.9))
_REAL_IF_SEASONAL = ((0.98, 0.9), (-0.8, -0.95))
_SEASONAL = ((-0.98, -0.9),)
# The angle in degrees of a complex pair, and the moduli of its inverse AR and MA roots.
_COMPLEX = (
    (10, 0.85, 0.95),
    (150, 0.95, 0.85),
    (60, 0.95, 0.85),
    (120, 0.85, 0.95),
    (30, 0.95, 0.85),
)

# An MA partial autocorrelation past the first value is tried again at the second.
_TOWARDS_BOUNDARY = 0.6, 0.97
_OFF_BOUNDARY = 0.99, 0.8
# The boundary is always a stationary point. One step inside shows whether it is a maximum.
_JUST_INSIDE = 0.98
# What a start keeps of the best point is pulled this far in.
_INSIDE = 0.9


def restarts(
    orders: Orders, fold: bool, explore: bool, best: Array, solved: Array, cold: Array
) -> tuple[Array, Array]:
    """Starting points, (start, coordinate, lane), and which of them each lane should try.

    Without `explore`, none leads towards a ridge or the boundary. A search has no use for those
    optima, which its root check would reject.
    """

    def uniform(partial: float) -> Array:
        return to_coordinates(jnp.full((len(best), 1), partial), orders, fold)

    best = principal(best, orders, fold)
    size, sign = jnp.abs(best), jnp.sign(best)
    points, wanted = [jnp.zeros_like(best)], [~solved]
    for ridge in _ridges(orders) if explore else ():
        point = to_coordinates(jnp.asarray(ridge)[:, None], orders, fold)
        points.append(
            jnp.where(jnp.isnan(point), sign * jnp.minimum(size, uniform(_INSIDE)), point)
        )
        wanted.append(solved & cold)

    ma = is_ma(orders)[:, None]
    on_boundary = ma & (size > uniform(_OFF_BOUNDARY[0]))
    plain = (np.arange(len(best)) < orders.p + orders.q)[:, None]
    close = ma & plain & ~on_boundary & (size > uniform(_TOWARDS_BOUNDARY[0]))
    moves = [(close, _TOWARDS_BOUNDARY[1]), (on_boundary, _JUST_INSIDE)] if explore else []
    for moved, partial in [*moves, (on_boundary, _OFF_BOUNDARY[1])]:
        points.append(jnp.where(moved, sign * uniform(partial), best))
        wanted.append(solved & jnp.any(moved, axis=0))
    return jnp.stack(points), jnp.stack(wanted)


def _ridges(orders: Orders) -> list[np.ndarray[Any, Any]]:
    """Partial autocorrelations on the ridges, with NaN for those that keep their best value."""
    p, q, P, Q = orders.sizes

    def block(size: int, *partials: float) -> list[float]:
        return [*partials, *[0.0] * (size - len(partials))]

    def pair(angle: float, modulus: float) -> tuple[float, float]:
        return 2 * modulus * math.cos(math.radians(angle)) / (1 + modulus**2), -(modulus**2)

    ridges = []
    if min(p, q) >= 2:
        ridges += [
            block(p, *pair(angle, ar)) + block(q, *pair(angle, ma)) for angle, ar, ma in _COMPLEX
        ]
    if p and q:
        ridges += [
            block(p, ar) + block(q, ma) for ar, ma in (_REAL_IF_SEASONAL if P or Q else _REAL)
        ]
    ridges = [ridge + [math.nan] * (P + Q) for ridge in ridges]
    if P and Q:
        ridges += [[math.nan] * (p + q) + block(P, ar) + block(Q, ma) for ar, ma in _SEASONAL]
    return [np.array(ridge) for ridge in ridges]
