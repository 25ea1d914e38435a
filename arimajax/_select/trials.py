"""Fit (series, candidate) pairs, on a few programs whose orders are data."""

import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from arimajax._estimate.estimation import Estimates, FitJob, Given
from arimajax._estimate.fit import read_limits
from arimajax._estimate.regression import Design
from arimajax._estimate.starts import Tries
from arimajax._model.constraints import is_stationary
from arimajax._model.orders import Orders
from arimajax._model.params import Params, box_cox_of, build_params, resized_arma
from arimajax._model.polynomials import Arma
from arimajax._model.structure import Structure
from arimajax._runtime.batch import run_batch
from arimajax._runtime.job import Routes, Rows
from arimajax._runtime.precision import AnyArray, Caller, resolution
from arimajax._runtime.sizes import Target
from arimajax._select.identify import Data
from arimajax._select.options import Options

# R rejects a model with a root inside this radius. Seasonal roots in B^s are held to its power s,
# but to no more than its twelfth, which would otherwise rule out nearly all of a long season's.
_RADIUS, _LONGEST_POWER = 1.01, 12


class _Tier(NamedTuple):
    """The size of a program. A filter's cost is its state, set by the orders, times its slots."""

    plain: int  # The most for p and q.
    seasonal: int
    slots: int


# Cheapest first. One more tier, as wide as the search's bounds, takes the rest.
_PLAIN_TIERS = _Tier(2, 0, 3), _Tier(4, 0, 5)
_SEASONAL_TIERS = _Tier(3, 1, 3), _Tier(5, 1, 6), _Tier(5, 2, 7)


class Trial(NamedTuple):
    """Results with one row per pair. Coefficients are padded, and their static fields unused."""

    estimates: Estimates
    roots_clear: AnyArray


def run_trials(
    data: Data,
    structure: Structure,
    routes: Routes,
    given: tuple[Arma, AnyArray, Tries, AnyArray],
    options: Options,
    caller: Caller,
) -> Trial:
    """`routes` has each pair's gaps and span, and `given` its start, lambda, tries and bar."""
    init, power, tries, bar = given
    plain, seasonal = np.maximum(structure.p, structure.q), np.maximum(structure.P, structure.Q)
    needs = np.column_stack([plain, seasonal, sum(structure.sizes)])
    tier = np.where(
        structure.season > 1, _first_fit(needs, _SEASONAL_TIERS), _first_fit(needs, _PLAIN_TIERS)
    )
    # Differencing adds to the state only with gaps. Otherwise all D can share a program.
    D = np.where(routes.job, structure.D, np.maximum(structure.D, structure.season > 1))
    kinds = np.column_stack([structure.season, tier, np.maximum(structure.d, 2), D, routes.job])
    keys = np.ravel_multi_index(tuple(kinds.T), tuple(kinds.max(0, initial=0) + 1))
    _, first, index = np.unique(keys, return_index=True, return_inverse=True)
    jobs = [
        _job(data, options, caller, *kind) for kind in kinds[first].tolist() or [[1, 0, 2, 0, 0]]
    ]
    rows = Rows(tuple(data), Given(init, power, structure, tries, None, bar))
    return run_batch(jobs, rows, Routes(index, routes.work), data.y.shape[:1], caller)


def _first_fit(needs: AnyArray, tiers: tuple[_Tier, ...]) -> AnyArray:
    fits = (needs[:, None] <= np.array(tiers)).all(-1)
    return np.where(fits.any(-1), fits.argmax(-1), len(tiers))


def _job(data: Data, options: Options, caller: Caller, *kind: int) -> "_TrialJob":
    season, index, d, D, gaps = kind
    widths, limits = options.widths, read_limits(options.max_steps, options.tolerance)
    tiers = _SEASONAL_TIERS if season > 1 else _PLAIN_TIERS
    if index < len(tiers):
        plain, seasonal, slots = tiers[index]
        orders = Orders(plain, d, plain, seasonal, D, seasonal, season)
    else:
        P, Q = (widths.P, widths.Q) if season > 1 else (0, 0)
        orders = Orders(widths.p, d, widths.q, P, D, Q, season)
        slots = sum(orders.sizes)
    design = Design(orders, True, bool(gaps), resolution(data.exog))
    narrow = options.precision == "float32"
    job = FitJob(design, data.exog.shape[-1], limits, caller.dtype, slots=slots, float32=narrow)
    return _TrialJob(job, widths)


@dataclasses.dataclass(frozen=True)
class _TrialJob:
    fit: FitJob
    widths: Orders

    def footprint(self) -> tuple[int, int]:
        return self.fit.footprint()

    def __call__(self, rows: Rows, count: Array, target: Target) -> Trial:
        given = rows.other._replace(init=resized_arma(rows.other.init, self.fit.orders))
        estimates = self.fit(Rows(rows.history, given), count, target)
        params, estimated = map(self.widen, estimates[:2])
        clear = _roots_clear(estimates.params)
        return Trial(estimates._replace(params=params, estimated=estimated), clear)

    def widen(self, params: Params) -> Params:
        arma = resized_arma(params, self.widths)
        return build_params(
            self.widths, arma, params.beta, params.sigma2, params.mean, box_cox_of(params)
        )


def _roots_clear(params: Params) -> Array:
    seasonal = _RADIUS ** min(params.season_length, _LONGEST_POWER)
    blocks = params.ar, -params.ma, params.seasonal_ar, -params.seasonal_ma
    width = max(block.shape[1] for block in blocks)
    # The roots of c(radius B) are those of c(B), divided by the radius.
    padded = jnp.stack([jnp.pad(x, ((0, 0), (0, width - x.shape[1]))) for x in blocks], axis=1)
    radii = np.array([_RADIUS, _RADIUS, seasonal, seasonal])[:, None] ** np.arange(1, width + 1)
    return jnp.all(is_stationary(jnp.transpose(padded * radii)), axis=0)
