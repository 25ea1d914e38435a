"""Small symmetric systems, solved without LAPACK. Trailing axes are lanes."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

_UNROLLED = 4
# A parameter is unidentified if the others explain all but this share of its information.
_SINGULAR = 1e-9


def eliminate(augmented: Array, floors: Array) -> tuple[Array, Array]:
    """Gauss-Jordan elimination of the first k variables of a matrix, where k = len(floors).

    With [A b] on top, the last column ends up holding the solution of A x = b. A further row
    [b' c] ends with c - b'x. A variable whose pivot is not above its floor is left out, with x = 0.
    Also returns which variables were solved for.
    """
    k = len(floors)
    rows = lax.broadcasted_iota(jnp.int32, augmented.shape, 0)

    def step(matrix: Array, j: Array) -> tuple[Array, Array]:
        pivoted = matrix[j, j] > floors[j]
        row = jnp.where(pivoted, matrix[j] / jnp.where(pivoted, matrix[j, j], 1), 0)
        return jnp.where(rows == j, row, matrix - matrix[:, j, None] * row), pivoted

    if not k:
        return augmented, jnp.zeros(floors.shape, bool)
    if k > _UNROLLED:
        return lax.scan(step, augmented, jnp.arange(k))
    flags = []
    for j in range(k):
        augmented, pivoted = step(augmented, j)  # type: ignore[arg-type]
        flags.append(pivoted)
    return augmented, jnp.stack(flags)


def solve(matrix: Array, vector: Array) -> Array:
    """Solve a positive definite system."""
    augmented = jnp.concatenate([matrix, vector[:, None]], axis=1)
    return eliminate(augmented, jnp.zeros_like(vector))[0][:, -1]


def invert(matrix: Any, used: Array) -> tuple[Array, Array]:
    """The inverse over the parameters that are used, and which of those are identified."""
    n = len(used)
    diagonal = jnp.moveaxis(jnp.diagonal(matrix), -1, 0)
    positive = used & (diagonal > 0)
    scale = jnp.where(positive, lax.rsqrt(jnp.where(positive, diagonal, 1)), 0)
    scaled = jnp.where(used[:, None] & used, matrix, 0) * scale[:, None] * scale
    identity = jnp.eye(n)[..., None] * jnp.ones_like(scaled)
    solved, pivoted = eliminate(
        jnp.concatenate([scaled, identity], axis=1), jnp.full_like(scale, _SINGULAR)
    )
    # A parameter that can stand in for an unidentified one is not identified either.
    involved = jnp.any(~pivoted & (jnp.abs(solved[:, :n]) > 1e-3), axis=1)
    return solved[:, n:] * scale[:, None] * scale, pivoted & ~involved
