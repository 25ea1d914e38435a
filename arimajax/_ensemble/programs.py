"""Run the ensemble's programs over a batch, whose series may differ in their seasons."""

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np
from jax import Array

from arimajax._effects.batches import blocks_of
from arimajax._effects.decomposition import Decomposition
from arimajax._ensemble.adjustment import find_adjustment
from arimajax._ensemble.assessment import Assessment, Blend, Settings, assess
from arimajax._ensemble.members import bounds_of, places_of
from arimajax._ensemble.preparation import adjusted_panel
from arimajax._estimate.result import count_coefficients
from arimajax._filter.panel import GAP_ROUTES, Panel
from arimajax._predict.forecast import padded_horizon
from arimajax._runtime.batch import align, map_series
from arimajax._runtime.indexing import flatten, resized, unflatten
from arimajax._runtime.job import Job, Routes
from arimajax._runtime.precision import AnyArray, Caller, broadcasting
from arimajax._runtime.sizes import Target, padded_length

if TYPE_CHECKING:
    from arimajax._ensemble.result import Ensemble


class Seasons(NamedTuple):
    lengths: tuple[int, ...]
    index: AnyArray  # The place of each series' own among them. It broadcasts against the batch.


class Indices(NamedTuple):
    factor: AnyArray
    offset: AnyArray


def assessment_of(
    ensemble: "Ensemble", future: AnyArray, caller: Caller, **wanted: bool
) -> Assessment:
    """For the future regressors (..., horizon, k). `assess_prepared` has the options."""
    if ensemble._ahead is not None:
        return ensemble._ahead
    batch = np.broadcast_shapes(ensemble.shape, future.shape[:-2])
    if batch != ensemble.shape:
        ensemble = ensemble._spread_over(Panel.of(*ensemble._panel.joined(), batch))

    def run(part: "Ensemble", future: AnyArray) -> Assessment:
        return assess_prepared(part, part._prepared(future, caller)[0], future, caller, **wanted)

    blocks = blocks_of(ensemble._panel, caller)
    if len(blocks) == 1:
        return run(ensemble, future)
    future = flatten(align(future, 2, batch), batch)
    parts = (run(ensemble._take(rows), future[rows]) for rows in blocks)
    return unflatten(jax.tree.map(lambda *x: np.concatenate(x), *parts), batch)


def assess_prepared(
    ensemble: "Ensemble",
    prepared: Decomposition,
    future: AnyArray,
    caller: Caller,
    *,
    corrected: bool = True,
    by_member: bool = False,
    residuals: bool = False,
) -> Assessment:
    """The members' own means come only `by_member`, and the `residuals` only if asked for."""
    panel, horizon, batch = ensemble._panel, future.shape[-2], ensemble.shape
    steps, estimates = padded_horizon(horizon, caller), ensemble._estimates
    future = align(resized(future, steps, panel.regressors), 2, batch)
    members = estimates.params, count_coefficients(estimates.estimated), ensemble._weights
    ahead = (resized(x, steps) for x in (prepared.factor, prepared.offset, prepared.doubt))
    blend = Blend(*members, ensemble._bounded(prepared.traits), prepared.traits, *ahead)

    def job(season: int, gaps: bool) -> Job:
        places = places_of(season)
        state = len(places) * bounds_of(places, season).state_numbers(gaps)
        series = padded_length(panel.length) * (panel.regressors + 3)
        settings = Settings(season, gaps, corrected)
        return Job(assess, (settings,), state, len(places) * (series + 3 * steps), passes=4)

    def crop(found: Assessment) -> Assessment:
        means = found.member_means[..., : horizon * by_member]
        last = found.residuals[..., : None if residuals else 0]
        return Assessment._make([*(x[..., :horizon] for x in found[:4]), means, last, *found[6:]])

    jobs, routes = _jobs(job, panel, ensemble._seasons)
    rows = adjusted_panel(panel, prepared).rows(future, blend)
    return map_series(jobs, rows, batch, caller, routes, crop=crop)


def indices_of(panel: Panel, seasons: Seasons, horizon: int, caller: Caller) -> Indices:
    """The members' own seasonal adjustment, of the history and of so many steps after it."""
    steps = padded_horizon(max(horizon, 1), caller)

    def crop(found: Indices) -> Indices:
        end = found.factor.shape[-1] - steps
        return Indices(*(x[..., end - panel.length : end + horizon] for x in found))

    jobs, routes = _jobs(lambda *settings: Job(_indices, (*settings, steps)), panel, seasons)
    return map_series(jobs, panel.rows(), panel.shape, caller, routes, crop=crop)


def _indices(target: Target, y: Array, exog: Array, season: int, gaps: bool, steps: int) -> Indices:
    return Indices(*find_adjustment(y, exog, season, gaps).at(-len(y), len(y) + steps))


@broadcasting()
def _jobs(
    job: Callable[[int, bool], Job], panel: Panel, seasons: Seasons
) -> tuple[list[Job], Routes]:
    """One for each season with and without gaps, and the route of each series to its own."""
    gaps, work, _ = panel.routes(to_the_end=True)
    jobs = list(itertools.starmap(job, itertools.product(seasons.lengths, GAP_ROUTES)))
    return jobs, Routes(len(GAP_ROUTES) * seasons.index + gaps, work)
