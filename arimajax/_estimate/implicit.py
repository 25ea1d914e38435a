"""Derivatives of the estimates, by the implicit function theorem.

At an optimum the gradient g(z, data) is zero. So dz = -H^-1 dg, where H is the Hessian in the
coefficients z, and dg is the change that the data make to g. No step of the optimiser takes part.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.core import Tracer

from arimajax._estimate.estimation import Estimates
from arimajax._estimate.fixed import NAMES
from arimajax._estimate.status import is_ok
from arimajax._filter.filters import Conditional, exact_filter
from arimajax._filter.likelihood import filter_sums, gaussian_loglik
from arimajax._filter.panel import Panel
from arimajax._filter.task import Task, run_task
from arimajax._filter.tile import Tile
from arimajax._model.constraints import is_ma, on_boundary
from arimajax._model.params import Params, map_leaves
from arimajax._optimize.linear import invert
from arimajax._runtime.batch import align
from arimajax._runtime.precision import AnyArray, Caller


def with_derivatives(
    estimates: Estimates, inputs: dict[str, AnyArray], exact: bool, caller: Caller
) -> Estimates:
    """`inputs` holds `y`, `exog` and any fixed coefficients. The estimates must be constants."""
    batch = estimates.status.shape
    traced = {name: x for name, x in inputs.items() if isinstance(x, Tracer)}
    constants = {name: x for name, x in inputs.items() if name not in traced}

    @jax.custom_jvp
    def optimum(found: Estimates, traced: dict[str, Array]) -> tuple[Params, Array]:
        return found.params, found.loglik

    @optimum.defjvp
    def _(primals: Any, tangents: Any) -> tuple[Any, Any]:
        # Asking for the optimum again gives the derivatives of this rule their own.
        (params, loglik), (found, traced) = optimum(*primals), primals
        data, ndims = constants | traced, {"y": 1, "exog": 2} | Params.LEAVES
        moves = {name: align(x, ndims[name], batch) for name, x in tangents[1].items()}
        task = Task(_changes, (exact,), states=8, to_the_end=False)
        panel = Panel.of(data["y"], data["exog"], batch)
        change = run_task(task, params, panel, caller, found.estimated, is_ok(found.status), moves)
        return (params, loglik), change

    params, loglik = optimum(caller.deliver(estimates), traced)
    return estimates._replace(params=params, loglik=loglik)


class _Point(NamedTuple):
    z: Array  # The coefficients, end to end, with the lanes last.
    y: Array
    exog: Array


def _changes(
    tile: Tile, estimated: Params, ok: Array, moves: dict[str, Array], exact: bool
) -> tuple[Params, Array]:
    """In the parameters and the log-likelihood, as the inputs move."""
    params = jax.tree.map(lambda x: jnp.where(ok, x, 0), tile.params)
    if tile.params.box_cox_scale is not None:
        params = params.replaced(box_cox_scale=jnp.where(ok, tile.params.box_cox_scale, 1))
    tile = tile._replace(params=params, raw=jnp.where(ok, tile.raw, jnp.nan))
    still = map_leaves(lambda x, _: jnp.zeros_like(x), params)
    free, nobs = _pack(estimated), tile.series().nobs
    # The exact likelihood is smooth across the MA boundary, so only other edges hold an estimate.
    held = on_boundary(tile.arma, tile.orders, nobs) & ~(is_ma(tile.orders)[:, None] & exact)
    free = ok & free.at[: len(held)].set(free[: len(held)] & ~held)
    given = still.replaced(**moves)
    point = _Point(_pack(params), tile.raw, tile.exog)
    move = _Point(
        jnp.where(_pack(estimated), 0, _pack(given)),
        moves.get("y", jnp.zeros_like(tile.raw)),
        moves.get("exog", jnp.zeros_like(tile.exog)),
    )
    unit = lax.stop_gradient(jnp.sqrt(jnp.where(params.sigma2 > 0, params.sigma2, 1)))
    sums = functools.partial(_sums, tile, unit)

    def objective(z: Array, y: Array, exog: Array) -> Array:
        """It has the likelihood's optimum, and unlike the likelihood is finite at an exact fit."""
        squares, log_det, _ = sums(_Point(z, y, exog), exact)
        return jnp.sum(squares * jnp.exp(log_det / jnp.maximum(nobs, 1)))

    def gradient_change(move: _Point) -> Array:
        return jax.jvp(jax.grad(objective), tuple(point), tuple(move))[1]

    def along(unit: Array) -> Array:
        return gradient_change(_Point(unit, *map(jnp.zeros_like, point[1:])))

    if len(free):
        inverse, _ = invert(
            lax.map(along, jnp.eye(len(free))[..., None] * jnp.ones_like(unit)), free
        )
        pull = jnp.where(free, gradient_change(move), 0)
        move = move._replace(z=move.z - jnp.sum(inverse * pull, axis=1))

    def rest(point: _Point) -> tuple[Array, Array]:
        squares, log_det, jacobian = sums(point, True)
        variance = squares / jnp.maximum(nobs, 1)
        log_variance = jnp.log(jnp.where(params.sigma2 > 0, variance, 1))
        return variance * unit**2, gaussian_loglik(0.0, log_det, nobs, log_variance) + jacobian

    sigma2, loglik = jax.jvp(rest, (point,), (move,))[1]
    change = _unpack(move.z, still).replaced(sigma2=sigma2)
    return jax.tree.map(lambda x: jnp.where(ok, x, 0), (change, loglik))


def _sums(tile: Tile, unit: Array, point: _Point, exact: bool) -> tuple[Array, Array, Any]:
    tile = tile._replace(params=_unpack(point.z, tile.params), raw=point.y, exog=point.exog)
    series = tile.series()
    series = series._replace(values=series.values / unit)
    kind = exact_filter(series) if exact else Conditional
    target = tile.target._replace(reversible=True)
    sums = filter_sums(kind, tile.arma, series, series.span, target)[1]
    jacobian = jnp.sum(tile.log_slopes(series.counted), axis=0)
    return sums.products[0, 0], sums.log_det, jacobian


def _pack(params: Params) -> Array:
    mean = [] if params.mean is None else [params.mean[None]]
    return jnp.concatenate([*(getattr(params, name) for name in NAMES[:-1]), *mean])


def _unpack(z: Array, like: Params) -> Params:
    *parts, mean = jnp.split(z, np.cumsum([len(getattr(like, name)) for name in NAMES[:-1]]))
    return like.replaced(**dict(zip(NAMES, [*parts, *mean], strict=False)))
