"""Calls inside JAX programs, and the search in float32."""

import statistics
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.measure import heading, isolated, row, seconds
from benchmarks.scale import AIRLINE

_ORDERS = AIRLINE, ((1, 1, 1), (1, 1, 1, 12)), ((1, 1, 1), None), ((2, 1, 2), None)


def dense_loglik(coefficients: Any, y: Any) -> Any:
    """The airline model by a textbook Kalman filter, with a state of 14."""
    import jax
    import jax.numpy as jnp

    ma, seasonal, sigma2 = coefficients
    theta = (
        jnp.zeros(14).at[np.array([0, 1, 12, 13])].set(jnp.array([1, ma, seasonal, ma * seasonal]))
    )
    move, noise = jnp.eye(14, k=1), sigma2 * jnp.outer(theta, theta)
    start = sum(jnp.eye(14, k=k) @ noise @ jnp.eye(14, k=-k) for k in range(14))

    def step(state: Any, w: Any) -> Any:
        a, P = state
        v, F = w - a[0], P[0, 0]
        a, P = a + P[0] * v / F, P - jnp.outer(P[0], P[0]) / F
        return (move @ a, move @ P @ move.T + noise), jnp.log(2 * jnp.pi * F) + v**2 / F

    return -jax.lax.scan(step, (jnp.zeros(14), start), jnp.diff(y[12:] - y[:-12]))[1].sum() / 2


def cold_and_warm(call: Callable[[], Any]) -> tuple[float, float]:
    import jax

    first, *rest = (seconds(lambda: jax.block_until_ready(call())) for _ in range(6))
    return first, statistics.median(rest)


def traced() -> dict[str, tuple[float, float]]:
    import jax

    import arimajax as aj

    jax.config.update("jax_enable_x64", True)
    y = datasets.airline(1000, 126)
    point, on_device = np.tile([[-0.4], [-0.5], [1.0]], 1000), jax.device_put(y)

    def ours(x: Any, y: Any) -> Any:
        terms = {"ma": x[0, :, None], "seasonal_ma": x[1, :, None], "sigma2": x[2]}
        return aj.loglik(aj.Params(**terms, d=1, D=1, season_length=12), y).sum()

    def through_fit(y: Any) -> Any:
        return aj.forecast(aj.fit(y, *AIRLINE), 1).mean.sum()

    slopes = jax.jit(jax.value_and_grad(ours))
    dense = jax.jit(jax.value_and_grad(lambda x, y: jax.vmap(dense_loglik, (1, 0))(x, y).sum()))
    fit, learn = jax.jit(lambda y: aj.fit(y, *AIRLINE)), jax.jit(jax.grad(through_fit))
    calls = {
        "`fit`, eager": lambda: aj.fit(y, *AIRLINE),
        "`fit`, jitted": lambda: fit(on_device),
        "Gradient of a forecast through `fit`": lambda: learn(on_device),
        "Value and gradient of `loglik`": lambda: slopes(point, on_device),
        "The same by a vmapped dense Kalman filter": lambda: dense(point, on_device),
    }
    found = {name: cold_and_warm(call) for name, call in calls.items()}
    np.testing.assert_allclose(slopes(point, y)[1], dense(point, y)[1], atol=1e-6)
    return found


def narrow(order: Any, seasonal: Any) -> tuple[Any, ...]:
    import arimajax as aj

    y = datasets.ragged_monthly().series
    fits = {p: aj.fit(y, order, seasonal, precision=p) for p in ("float64", "float32")}
    wide, fast = (
        cold_and_warm(lambda p=p: aj.fit(y, order, seasonal, precision=p))[1] for p in fits
    )
    found = fits["float32"]
    close = np.mean(found.loglik > fits["float64"].loglik - 0.05)
    error = np.max(np.abs(found.loglik - aj.loglik(found.params, y)))
    return len(y) / fast, wide / fast, f"{close:.1%}", float(error)


def run(peers: list[str], cores: int | None) -> None:
    heading("1,000 airline series with T = 126.", "Call", "First call s", "Warm ms")
    for name, (cold, warm) in isolated(traced, cores=cores).items():
        row(name, cold, 1000 * warm)
    heading(
        'precision="float32" on the monthly series.',
        *("Order", "Series/s", "Speed-up", "Within 0.05 of float64", "Largest reported error"),
    )
    for order, seasonal in _ORDERS:
        row(f"{order}{seasonal or ''}", *isolated(narrow, order, seasonal, cores=cores))
