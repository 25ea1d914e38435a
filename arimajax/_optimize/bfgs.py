"""BFGS as an optax transformation that asks for exactly one evaluation per update.

A line search that loops would make a batch wait for its slowest member. Here the search is spread
over the updates: each one either accepts the point just tried or proposes a shorter step.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from arimajax._optimize.linear import solve

_SUFFICIENT_DECREASE = 1e-4
_DAMPING = 0.2


class BfgsState(NamedTuple):
    point: Array  # The last point accepted, with its value and gradient.
    value: Array
    gradient: Array
    hessian: Array
    step: Array  # From there to the point being tried.
    gain: Array  # The decrease that this step is expected to bring.


def bfgs(max_step: float) -> optax.GradientTransformationExtraArgs:
    """Minimise a function of one vector, moving no coordinate by more than `max_step` at a time.

    `update` takes the `value` at `params`, and a positive definite guess at the Hessian there,
    `curvature`. As in Fletcher and Xu (1987), the guess replaces the secant matrix while the value
    still falls by more than `far` a step: far from the optimum, old curvature misleads.
    """

    def init(params: Any) -> BfgsState:
        zeros, inf = jnp.zeros_like(params), jnp.full((), jnp.inf, params.dtype)
        return BfgsState(params, inf, zeros, jnp.eye(len(params), dtype=params.dtype), zeros, inf)

    def update(
        updates: Any,
        state: Any,
        params: Any = None,
        *,
        value: Array,
        curvature: Array,
        far: Array,
        **_: Any,
    ) -> tuple[Array, BfgsState]:
        slope = -2 * state.gain
        finite = jnp.isfinite(value + _dot(updates, updates))
        first = jnp.isinf(state.value)
        accepted = finite & (first | (value <= state.value + _SUFFICIENT_DECREASE * slope))

        secant = _secant_update(state.hessian, state.step, updates - state.gradient)
        hessian = jnp.where(state.value - value > far, curvature, secant)
        step = -solve(hessian, updates)
        step *= max_step / jnp.maximum(jnp.max(jnp.abs(step)), max_step)
        onward = BfgsState(params, value, updates, hessian, step, -_dot(step, updates) / 2)

        # The minimum of the parabola through both values and the first slope.
        share = -slope / (2 * (value - state.value - slope))
        share = jnp.where(finite, jnp.clip(share, 0.1, 0.5), 0.1)
        back = state._replace(step=share * state.step, gain=jnp.where(first, 0, share * state.gain))

        state = jax.tree.map(lambda a, b: jnp.where(accepted, a, b), onward, back)
        return state.point + state.step - params, state

    return optax.GradientTransformationExtraArgs(init, update)


def _secant_update(hessian: Array, step: Array, change: Array) -> Array:
    """The BFGS update, with Powell's damping so that the matrix stays positive definite."""
    expected = _dot(hessian, step[:, None])
    assumed, seen = _dot(step, expected), _dot(step, change)
    weight = jnp.where(seen < _DAMPING * assumed, (1 - _DAMPING) * assumed / (assumed - seen), 1)
    change = weight * change + (1 - weight) * expected
    seen = weight * seen + (1 - weight) * assumed
    return hessian - expected[:, None] * expected / assumed + change[:, None] * change / seen


def _dot(a: Array, b: Array) -> Array:
    """Not a matrix product, which an accelerator would round and `vmap` would transpose."""
    return jnp.sum(a * b, axis=0)
