"""The covariance of the estimates, for a tile. Trailing axes are lanes.

Inside, the parameters are the ARMA coefficients, changes to the coefficients of the standardised
columns (the constant first), and sigma2 as a multiple of its estimate.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from arimajax._estimate.regression import Design, scale_columns
from arimajax._filter.filters import exact_filter
from arimajax._filter.likelihood import filter_sums, innovations
from arimajax._filter.series import Series
from arimajax._filter.tile import Tile
from arimajax._model.constraints import on_boundary
from arimajax._model.params import ARMA_LEAVES, Params
from arimajax._model.polynomials import Arma, resize
from arimajax._optimize.linear import invert
from arimajax._runtime.xla import one_kernel


def tile_covariance(tile: Tile, estimated: Params, method: str) -> Array:
    """(n, n, *lanes) over ar, ma, seasonal_ar, seasonal_ma, beta, sigma2 and any mean."""
    params, arma, widths = tile.params, tile.arma, tile.orders.sizes
    design = Design(tile.orders, params.mean is not None, tile.gaps, 0.0)
    columns, level, scale, *_ = scale_columns(tile.y, tile.exog, design, tile.structure)
    sigma = jnp.sqrt(params.sigma2)
    values = jnp.concatenate([columns.values[:, :-1], tile.series().values / sigma], axis=1)
    series = columns._replace(values=values)

    blocks = [
        resize(getattr(estimated, name), n) for name, n in zip(ARMA_LEAVES, widths, strict=True)
    ]
    free = jnp.concatenate(blocks) & ~on_boundary(arma, tile.orders, series.nobs)
    mean = [] if estimated.mean is None else [estimated.mean[None]]
    used = jnp.concatenate([free, *mean, estimated.beta, estimated.sigma2[None]])
    outer = None if method == "hessian" else _outer_product(arma, series, tile)
    inverse, known = invert(outer if method == "opg" else _hessian(arma, series, free, tile), used)
    if method == "sandwich":
        outer = jnp.where(used[:, None] & used, outer, 0)  # type: ignore[arg-type]
        inverse = jnp.einsum(
            "ij...,jk...,kl...->il...", inverse, outer, inverse, precision="highest"
        )

    n, first = len(free), len(free) + design.constant

    def to_natural(x: Array) -> Array:
        """A linear map of the first axis, into the user's units and order."""
        slopes = x[n:-1] * (sigma / scale[:-1])[:, None]
        beta = slopes[design.constant :]
        mean = slopes[: design.constant] - jnp.sum(beta * level[:-1, None], axis=0)
        return jnp.concatenate([x[:n], beta, x[-1:] * params.sigma2, mean])

    covariance = to_natural(to_natural(inverse).swapaxes(0, 1))
    known = jnp.concatenate([known[:n], known[first:], known[n:first]])
    known &= tile.usable & (params.sigma2 > 0) & (params.sigma2 < jnp.inf)
    return jnp.where(known[:, None] & known, covariance, jnp.nan)


def _direction(arma: Arma, index: Array) -> Arma:
    """A unit change in one coefficient."""
    sizes = [len(x) for x in jax.tree.leaves(arma)]
    unit = (jnp.arange(sum(sizes)) == index)[:, None] * jnp.ones(arma.ar.shape[1:])
    return Arma.split(unit, sizes, arma.season)


def _hessian(arma: Arma, series: Series, free: Array, tile: Tile) -> Array:
    """Minus the second derivatives of the log-likelihood.

    It is quadratic in the regression, so only pairs of ARMA coefficients need autodiff. They are
    taken one at a time, which keeps the filter's state small and skips those that are padding.
    """

    def derivatives(arma: Arma, u: Arma, w: Arma, series: Series, span: Any) -> Any:
        def sums(arma: Arma) -> tuple[Array, Array]:
            found = filter_sums(exact_filter(series), arma, series, span, tile.target)[1]
            return found.products, found.log_det

        (value, first), (_, second) = jax.jvp(lambda a: jax.jvp(sums, (a,), (u,)), (arma,), (w,))
        return value, first, second

    def pair(index: Array) -> tuple[Array, Array, Array]:
        def compute() -> tuple[Array, Array, Array]:
            u, w = _direction(arma, index[0]), _direction(arma, index[1])
            value, first, second = one_kernel(derivatives, tile.target)(
                arma, u, w, series, series.span
            )
            return value[0], first[0][-1], second[0][-1, -1] + second[1]

        def skip() -> tuple[Array, Array, Array]:
            column = jnp.zeros_like(series.values[0])
            return column[:, None] * column, column, column[0]

        if not len(free):
            return compute()
        return lax.cond(jnp.any(free[index[0]] & free[index[1]]) | (index[1] == 0), compute, skip)

    n = len(free)
    upper = np.triu_indices(max(n, 1))
    place = np.zeros((max(n, 1),) * 2, int)
    place[upper] = place.T[upper] = np.arange(len(upper[0]))
    products, first, second = lax.map(pair, np.column_stack(upper))
    products, first = products[0], first[place.diagonal()[:n]]
    mixed = -jnp.concatenate([first[:, :-1], first[:, -1:] / 2], axis=1)
    top = jnp.concatenate([second[place[:n, :n]] / 2, mixed], axis=1)
    rest = products.at[-1, -1].add(-series.nobs / 2)
    return jnp.concatenate([top, jnp.concatenate([mixed.swapaxes(0, 1), rest], axis=1)])


def _outer_product(arma: Arma, series: Series, tile: Tile) -> Array:
    """The sum over time of each step's score times itself."""

    def derivatives(arma: Arma, u: Arma, series: Series, span: Any) -> Any:
        return jax.jvp(
            lambda a: innovations(exact_filter(series), a, series, span, tile.target), (arma,), (u,)
        )

    def score(rest: Array, index: Array) -> tuple[Array, Array]:
        run = one_kernel(derivatives, tile.target)
        (v, F), (dv, dF) = run(arma, _direction(arma, index), series, series.span)
        e = v[:, -1]
        surprise = (e**2 / F - 1) / 2
        rest = jnp.concatenate([v[:, :-1] * (e / F)[:, None], surprise[:, None]], axis=1)
        return rest, (surprise * dF - e * dv[:, -1]) / F

    n = sum(tile.orders.sizes)
    rest, scores = lax.scan(score, jnp.zeros_like(series.values), jnp.arange(max(n, 1)))
    scores = jnp.where(series.counted, jnp.concatenate([scores[:n], rest.swapaxes(0, 1)]), 0)
    return lax.map(lambda row: jnp.sum(row * scores, axis=1), scores)
