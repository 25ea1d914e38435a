"""Draw futures of a fitted batch."""

from collections.abc import Hashable
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from arimajax._estimate.fitted import AnyFit, Fitted, by_kind, for_kind, open_fitted
from arimajax._estimate.result import Fit
from arimajax._filter.task import Task, run_task
from arimajax._filter.tile import Tile
from arimajax._filter.volatility import tile_variances
from arimajax._model.box_cox import restore
from arimajax._model.params import box_cox_of, noise_of
from arimajax._model.polynomials import extend
from arimajax._predict.bounds import Extent
from arimajax._predict.forecast import (
    forecast_sigma,
    read_future,
    read_variance,
    regression_effect,
    warn_of_forecasts,
)
from arimajax._predict.in_sample import standardised_errors
from arimajax._predict.moments import final_state, future_mean
from arimajax._predict.simulate import (
    draw_values,
    read_key,
    series_key,
    series_numbers,
    student_draws,
    with_garch,
)
from arimajax._runtime.batch import align
from arimajax._runtime.emulated import draw
from arimajax._runtime.habits import known_keywords
from arimajax._runtime.inputs import as_integer
from arimajax._runtime.precision import AnyArray, Caller, broadcasting, namespace, untraced
from arimajax.stats._basics import centred, close_up

_MAX_DRAWS = 10**8
_FACTORED = 128


@known_keywords()
def sample_paths(
    key: Array | int,
    fit: AnyFit,
    horizon: int,
    n_paths: int,
    *,
    exog: ArrayLike | None = None,
    bootstrap: bool = False,
    variance: Literal["corrected", "ml"] = "corrected",
) -> AnyArray:
    """Possible futures of each series, `(..., n_paths, horizon)`, on the original scale.

    At each step they have the distribution that `forecast` gives.

    Args:
        key: A JAX random key, or an integer seed.
        fit: A `Fit` or an `Ensemble`.
        horizon: The number of steps.
        n_paths: The number of draws for each series.
        exog: The future regressors, as for `forecast`.
        bootstrap: Draw the shocks from the series' own standardised residuals, centred and scaled,
            in place of the model's distribution.
        variance: As for `forecast`.

    Returns:
        `(..., n_paths, horizon)`.

    Examples:
        >>> import arimajax as aj, jax
        >>> fit = aj.apply(aj.Params(d=1), [[1.0, 2.0], [5.0, 3.0]])
        >>> aj.sample_paths(jax.random.key(0), fit, 6, 100).shape
        (2, 100, 6)
    """
    bits, kind = read_key(key)
    fit, caller = open_fitted(fit, exog, bits if isinstance(bits, jax.core.Tracer) else None)
    future, bits = untraced((read_future(exog, horizon, fit), bits))
    steps, corrected = future.shape[-2], read_variance(variance)
    count = as_integer(n_paths, "n_paths", 1, _MAX_DRAWS // steps)
    centre, paths = draw_paths(
        fit, future, Draws(bits, kind, count, bool(bootstrap)), corrected, caller
    )
    warn_of_forecasts(fit, centre, future, caller)
    return caller.deliver(paths)


class Draws(NamedTuple):
    bits: AnyArray  # Those of the key.
    kind: Hashable  # Its generator.
    paths: int
    bootstrap: bool
    shared: bool = False  # Whether all series get the same random numbers.

    def numbers(self, batch: tuple[int, ...]) -> AnyArray:
        """What the key is joined with for each series. They broadcast against the batch."""
        return series_numbers((1,) * len(batch) if self.shared else batch)


@by_kind
def draw_paths(
    fit: Fitted, future: AnyArray, draws: Draws, corrected: bool, caller: Caller
) -> tuple[AnyArray, AnyArray]:
    """The centre of the paths, on any scale, and the paths."""
    raise NotImplementedError


@for_kind(draw_paths, Fit)
def _draw_for_fit(
    fit: Fit, future: AnyArray, draws: Draws, corrected: bool, caller: Caller
) -> tuple[AnyArray, AnyArray]:
    steps, (bits, kind, count, bootstrap, _) = future.shape[-2], draws
    task = Task(_paths, (steps, count, bootstrap, kind), steps * count)
    extras = forecast_sigma(fit, corrected), align(bits, 1, fit.shape), draws.numbers(fit.shape)
    centre, deviations = run_task(task, fit.params, fit._panel, caller, *extras)
    if future.shape[-1]:
        centre = centre + regression_effect(fit.params.beta, future)
    if (box_cox := box_cox_of(fit.params)) is None:
        return centre, centre[..., None, :] + deviations
    with broadcasting():
        box_cox, extent = box_cox.over_time(), Extent.of(fit)
        z = extent.raised(centre, box_cox)[..., None, :] + deviations
        floor = extent.floor(box_cox)[..., None]
        return centre, namespace(z).maximum(restore(z, box_cox.over_time()), floor)


def _paths(
    tile: Tile, sigma: Array, bits: Array, index: Array, *settings: Any
) -> tuple[Array, Array]:
    """The forecast, and the deviations of the paths from it."""
    horizon, count, bootstrap, kind = settings

    def shocks(bits: Array, index: Array, residuals: Array | None, degrees: Array | None) -> Array:
        key = series_key(bits, index, kind)
        if residuals is None and degrees is not None:
            return student_draws(key, (horizon, count), degrees)
        if residuals is None:
            # Seven digits are plenty for a shock, and take a fraction of the time to draw.
            return jax.random.normal(key, (horizon, count), jnp.float32).astype(float)
        seen = ~jnp.isnan(residuals)
        pool, n = close_up(centred(residuals, seen), seen), jnp.sum(seen, dtype=jnp.int32)
        size = jnp.sqrt(jnp.sum(pool**2) / n)
        drawn = pool[
            (n * draw(jax.random.uniform, key, (horizon, count), tile.target)).astype(jnp.int32)
        ]
        return drawn / jnp.where(size > 0, size, np.nan)

    pool = standardised_errors(tile) if bootstrap else None
    draws = jax.vmap(shocks, -1, -1)(bits, index, pool, tile.params.degrees)
    if tile.params.arch is not None:
        draws = with_garch(noise_of(tile.params), draws, tile_variances(tile)[1])
    draws = jnp.where(sigma == 0, 0, sigma * draws)
    state, recent, known = final_state(tile, horizon)
    if horizon > min(count, _FACTORED):
        deviations = deviations_from(tile, state, draws).swapaxes(0, 1)
    else:
        # Deviations are linear in the shocks, so many short paths share one response to each.
        unit = jnp.eye(horizon)[..., None] * jnp.ones_like(sigma)
        factor = deviations_from(tile, state, unit)
        deviations = jnp.einsum("tsl,spl->ptl", factor, draws, precision="highest")
    return future_mean(tile, state, recent, known, horizon), deviations


def deviations_from(tile: Tile, state: Any, shocks: Array) -> Array:
    """From the forecast, for shocks (time, path, *lanes). The paths are columns of one filter."""
    blank = state.predictor._replace(a=jnp.zeros((len(state.predictor.a), *shocks.shape[1:])))
    w = draw_values(state._replace(predictor=blank), shocks)
    return extend(jnp.zeros((tile.differences.max_degree, *w.shape[1:])), w, tile.differences)
