"""What later observations say about the gaps."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from arimajax._filter.filters import Kalman
from arimajax._filter.series import Series
from arimajax._model.polynomials import Arma, one, shift


def smooth_gaps(arma: Arma, series: Series) -> tuple[Array, Array]:
    """At each gap, the expected error of its stand-in and that error's variance, (time, *lanes).

    This is the backward pass of de Jong (1989). The state's error moves by L = S - G e_0', and r
    and N hold what the later innovations say about it. With c, the covariance of a gap's own
    prediction error with the next state's, that error has mean c'r and variance F - c'Nc.
    """

    def forward(state: Kalman, t: Array) -> tuple[Kalman, Any]:
        F, M, gain = state.gains(series, t)
        following, innovation = state.step(series, t)
        return following, (innovation.value[0], innovation.weight, F, gain, M - gain * F)

    def backward(carry: tuple[Array, Array], step: Any) -> tuple[Any, Any]:
        (r, N), (v, weight, F, gain, c) = carry, step

        def back(x: Array) -> Array:
            """L' times each column."""
            return shift(x, 1) - first[:, None] * jnp.sum(gain[:, None] * x, axis=0)

        moments = v - jnp.sum(c * r, axis=0), F - jnp.sum(c[:, None] * N * c, axis=(0, 1))
        r = back(r[:, None])[:, 0] + first * (v * weight)
        return (r, back(back(N).swapaxes(0, 1)) + first[:, None] * first * weight), moments

    start = Kalman.start(arma, series)
    first = one(len(start.theta), start.theta)
    steps = lax.scan(forward, start, jnp.arange(len(series.values)))[1]
    return lax.scan(backward, (0 * first, jnp.zeros_like(start.P)), steps, reverse=True)[1]
