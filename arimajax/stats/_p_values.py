"""The null distributions of the test statistics."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.scipy.special import gammaincc, ndtr

from arimajax._runtime.precision import AnyArray


class Significance(NamedTuple):
    """The result of a test. Both numbers are NaN for a series too short or too flat to test."""

    statistic: AnyArray
    p_value: AnyArray
    lags: AnyArray


class _Surface(NamedTuple):
    """Polynomials, by rising power, for the normal quantile of a p-value (MacKinnon 1994)."""

    low: float  # The statistic is held within these bounds, where the polynomials turn.
    high: float
    switch: float
    left: tuple[float, ...]
    right: tuple[float, ...]


_TAU = {
    "n": _Surface(
        -19.04, 50, -1.04, (0.6344, 1.2378, 0.032496), (0.4797, 0.93557, -0.06999, 0.033066)
    ),
    "c": _Surface(
        -18.83, 2.74, -1.61, (2.1659, 1.4412, 0.038269), (1.7339, 0.93202, -0.12745, -0.010368)
    ),
    "ct": _Surface(
        -16.18, 0.7, -2.89, (3.2512, 1.6047, 0.049588), (2.5261, 0.61654, -0.37956, -0.060285)
    ),
}
# For the coefficient statistic, the left polynomial is in log(-z).
_ALPHA = {
    "n": _Surface(
        -1e9, 50, -2.9, (0.0342, -0.6376, 0, -0.03872), (0.4927, 0.6906, 0.132331, 0.012099)
    ),
    "c": _Surface(
        -1e9, 50, -8.9, (2.2142, -1.7863, 0.32828, -0.07727), (1.717, 0.55243, 0.043463, 0.0016671)
    ),
    "ct": _Surface(
        -1e9,
        50,
        -15.0,
        (4.6476, -2.8932, 0.5832, -0.0999),
        (2.7117, 0.45731, 0.022868, 0.0006362, 0.000005),
    ),
}
# Table 1 of Kwiatkowski, Phillips, Schmidt and Shin (1992).
_KPSS_LEVELS = 0.1, 0.05, 0.025, 0.01
_KPSS_CRITICAL = {"c": (0.347, 0.463, 0.574, 0.739), "ct": (0.119, 0.146, 0.176, 0.216)}


def chi_squared_tail(statistic: Array, freedom: Array) -> Array:
    return gammaincc(freedom.astype(float) / 2, statistic / 2)


def dickey_fuller_p_value(statistic: Array, trend: str, kind: str) -> Array:
    surface = (_TAU if kind == "tau" else _ALPHA)[trend]
    x = jnp.clip(statistic, surface.low, surface.high)
    tail = x if kind == "tau" else jnp.log(jnp.maximum(-x, 1))
    left = jnp.polyval(jnp.array(surface.left[::-1]), tail)
    right = jnp.polyval(jnp.array(surface.right[::-1]), x)
    return jnp.where(statistic > surface.high, 1, ndtr(jnp.where(x <= surface.switch, left, right)))


def kpss_p_value(statistic: Array, trend: str) -> Array:
    p_value = jnp.interp(statistic, jnp.array(_KPSS_CRITICAL[trend]), jnp.array(_KPSS_LEVELS))
    return jnp.where(jnp.isnan(statistic), jnp.nan, p_value)
