"""The log-likelihood of given parameters."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from numpy.typing import ArrayLike

from arimajax._filter.likelihood import run_filter
from arimajax._filter.panel import Panel
from arimajax._filter.regressed import exact_filter
from arimajax._filter.state import filter_through
from arimajax._filter.task import Task, run_task
from arimajax._filter.tile import Tile
from arimajax._filter.totals import Score, Totals
from arimajax._filter.volatility import log_densities, tile_shocks
from arimajax._model.mixed import AnyParams, as_params, is_seasonal
from arimajax._model.params import batch_shape, noise_of
from arimajax._runtime.batch import last_steps
from arimajax._runtime.inputs import as_data, as_regressors, broadcast_batches
from arimajax._runtime.labels import unlabel
from arimajax._runtime.precision import AnyArray, Caller, untraced


def loglik(
    params: AnyParams, y: ArrayLike, *, exog: ArrayLike | None = None, per_step: bool = False
) -> AnyArray:
    """The exact Gaussian log-likelihood of each series, differentiable in every argument.

    Without gaps it is that of the differenced series. With gaps it is the density of the observed
    values given the earliest ones that pin down the start of the differencing. It is `-inf` for a
    non-stationary AR part or a negative variance, and 0 where there is nothing left to observe.
    With `box_cox` it includes the Jacobian, and so is a density of the original values.
    With `arch`, `garch` or `degrees` it is the likelihood that `docs/volatility.md` defines.

    Args:
        params: Broadcasts against the batch.
        y: `(..., T)`, with NaN for a missing value, or a list of series of any lengths.
        exog: `(..., T, k)`, needed if `params` has `beta`.
        per_step: Give `(..., T)`, the log-density of each value given those before it. The terms
            add up to the whole, and are 0 at gaps and while the differencing starts up.

    Returns:
        `(...)`, or `(..., T)` with `per_step`.

    Examples:
        >>> import arimajax as aj
        >>> aj.loglik(aj.Params(d=1), [0.0, 1.0, 3.0]).round(4).item()
        -4.3379
    """
    caller = Caller.of(params, y, exog)
    params, panel = read_model_and_data(params, y, exog)
    if per_step:
        task, crop = Task(_terms, to_the_end=False), last_steps(panel.length)
        return caller.deliver(run_task(task, params, panel, caller, crop=crop))
    return caller.deliver(score(params, panel, caller).loglik)


def read_model_and_data(
    params: Any, y: ArrayLike, exog: ArrayLike | None
) -> tuple[AnyParams, Panel]:
    """Checked inputs. The panel has the batch shape that they broadcast to."""
    params = as_params(params)
    y, exog, _ = unlabel(y, exog, is_seasonal(params))
    return untraced(params), read_data(y, exog, batch_shape(params), params.beta.shape[-1])


def read_data(
    y: ArrayLike, exog: ArrayLike | None, batch: tuple[int, ...], regressors: int
) -> Panel:
    """Data without labels, for models of this batch shape with so many regressors."""
    y, x = as_data(y, exog)
    as_regressors(None if exog is None else x, y.shape[-1], "time step", regressors)
    batch = broadcast_batches(params=batch, y=y.shape[:-1], exog=x.shape[:-2])
    return Panel.of(*untraced((y, x), fetch=False), batch)


def score(params: AnyParams, panel: Panel, caller: Caller) -> Score:
    if caller.traced or noise_of(params):
        return run_task(Task(_score, to_the_end=False), params, panel, caller)
    return filter_through(params, panel.knowing(routes=panel.routes()), caller, score_only=True)[0]


def _score(tile: Tile) -> Score:
    found = _gaussian_score(tile)
    if not (noise := noise_of(tile.params)):
        return found
    value = jnp.where(noise.valid, jnp.sum(_log_densities(tile, found.loglik), axis=0), -jnp.inf)
    return found._replace(loglik=jnp.where(jnp.isfinite(found.loglik), value, found.loglik))


def _gaussian_score(tile: Tile) -> Score:
    series = tile.series()
    totals = Totals.start(tile, series)
    series = series._replace(values=series.values / totals.scale(tile.params.sigma2))
    _, sums = run_filter(exact_filter(series), tile.arma, series, tile.target)
    return totals.holding(sums).score(tile)


def _terms(tile: Tile) -> Array:
    """Where the whole is not finite, every step has that value."""
    whole = jax.lax.stop_gradient(_score(tile).loglik)
    return jnp.where(jnp.isfinite(whole), _log_densities(tile, whole), whole)


def _log_densities(tile: Tile, whole: Array) -> Array:
    """They mean nothing where the `whole` is not finite, and must then spoil no derivative."""
    squares, F, steps = tile_shocks(tile)
    counted = steps.counted & jnp.isfinite(whole)
    squares, F = jnp.where(counted, squares, 0), jnp.where(counted, F * tile.params.sigma2, 1)
    terms = log_densities(noise_of(tile.params), squares, F, steps._replace(counted=counted))
    return terms + tile.log_slopes(counted)
