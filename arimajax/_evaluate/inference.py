"""How well the data determine the estimates."""

import dataclasses
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array

from arimajax._estimate.result import Fit, open_fit
from arimajax._evaluate.information import tile_covariance
from arimajax._filter.tile import Task, Tile, run_task
from arimajax._model.mixed import AnyParams, structure_of
from arimajax._model.params import ARMA_LEAVES, Params
from arimajax._model.structure import Structure
from arimajax._runtime.batch import align
from arimajax._runtime.inputs import as_choice
from arimajax._runtime.precision import AnyArray, namespace

Method = Literal["hessian", "opg", "sandwich"]


def covariance(fit: Fit, method: Method = "hessian") -> AnyArray:
    """The covariance of the estimates, `(..., n, n)`.

    The order is that of the leaves: ar, ma, seasonal_ar, seasonal_ma, beta, sigma2, and any mean.
    A row is NaN for a coefficient that was not estimated, is not identified, or belongs to a
    polynomial with a root on the unit circle. The other rows then take that one as known.

    Args:
        fit: Any `Fit`.
        method: The inverse of the Hessian, as in R; the inverse of the outer product of the scores,
            as in statsmodels; or the sandwich of the two, which allows for shocks that are not
            normal or that change in size.

    Example:
        >>> import arimajax as aj
        >>> aj.covariance(aj.fit([1.0, 3.0, 1.0, 3.0], (0, 0, 0))).round(6) + 0
        array([[0.5 , 0.  ],
               [0.  , 0.25]])
    """
    as_choice(method, "method", ("hessian", "opg", "sandwich"))
    fit, caller = open_fit(fit)
    size = sum(_widths(fit.params).values())
    structure = Structure._make(align(x, 0, fit.shape) for x in structure_of(fit.params))
    task = Task(_padded_covariance, (method,), size**2, states=4, to_the_end=False)
    return caller.deliver(run_task(task, fit._model, caller, (fit.estimated, structure)))


def standard_errors(fit: Fit, method: Method = "hessian") -> AnyParams:
    """The square roots of the diagonal of `covariance`, laid out like `fit.params`.

    Example:
        >>> import arimajax as aj
        >>> aj.standard_errors(aj.fit([1.0, 3.0, 1.0, 3.0], (0, 0, 0)))
        Params(sigma2=0.7071, mean=0.5)
    """
    matrix = covariance(fit, method)
    xp, widths = namespace(matrix), _widths(fit.params)
    errors = xp.sqrt(xp.abs(xp.diagonal(matrix, axis1=-2, axis2=-1)))
    parts = xp.split(errors, np.cumsum(list(widths.values()))[:-1].tolist(), axis=-1)
    leaves: dict[str, Any] = {
        name: x if Params.LEAVES[name] else x[..., 0] for name, x in zip(widths, parts, strict=True)
    }
    return dataclasses.replace(fit.params, box_cox=None, **leaves)


def _widths(params: AnyParams) -> dict[str, int]:
    vectors = {name: getattr(params, name).shape[-1] for name in (*ARMA_LEAVES, "beta")}
    return vectors | {"sigma2": 1} | ({} if params.mean is None else {"mean": 1})


def _padded_covariance(tile: Tile, estimated: Params, structure: Structure, method: str) -> Array:
    """With a NaN row for each coefficient that pads the batch beyond this program's orders."""
    matrix = tile_covariance(tile, estimated, structure, method)
    widths = [len(getattr(estimated, name)) for name in ARMA_LEAVES]
    present = [np.arange(width) < n for width, n in zip(widths, tile.orders.sizes, strict=True)]
    mask = np.concatenate([*present, np.ones(len(matrix) - sum(tile.orders.sizes), bool)])
    source = np.cumsum(mask) - 1
    return jnp.where(np.outer(mask, mask)[..., None], matrix[source][:, source], jnp.nan)
