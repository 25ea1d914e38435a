"""Run the ensemble's programs over a batch, whose series may differ in their seasons."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from arimajax._ensemble.adjustment import find_adjustment
from arimajax._ensemble.assessment import Assessment, Blend, Settings, assess, is_bounded
from arimajax._ensemble.members import bounds_of, places_of
from arimajax._filter.panel import GAP_ROUTES, Panel
from arimajax._predict.forecast import padded_horizon
from arimajax._runtime.batch import align, map_series
from arimajax._runtime.indexing import resized
from arimajax._runtime.job import Job, Routes
from arimajax._runtime.precision import AnyArray, Caller, broadcasting
from arimajax._runtime.sizes import SHORTEST, Target, round_up


class Seasons(NamedTuple):
    lengths: tuple[int, ...]
    index: AnyArray  # The place of each series' own among them. It broadcasts against the batch.


class History(NamedTuple):
    """The seasonal adjustment of each value, (..., T), and whether the series is held at zero."""

    factor: AnyArray
    offset: AnyArray
    bounded: AnyArray


def assessment_of(
    panel: Panel,
    seasons: Seasons,
    blend: Blend,
    future: AnyArray,
    caller: Caller,
    *,
    corrected: bool = True,
    cumulative: bool = False,
    by_member: bool = False,
) -> Assessment:
    """For the future regressors (..., horizon, k). The members' own means come only `by_member`."""
    horizon, own = future.shape[-2], panel.shape
    batch = np.broadcast_shapes(own, future.shape[:-2])
    panel = panel if batch == own else Panel.of(*panel.joined(), batch)
    steps = padded_horizon(horizon, caller)
    future = align(resized(future, steps, panel.regressors), 2, batch)
    blend = jax.tree.map(lambda x: align(x, x.ndim - len(own), batch), blend)

    def job(season: int, gaps: bool) -> Job:
        places = places_of(season)
        state = len(places) * bounds_of(places, season).state_numbers(gaps)
        series = round_up(panel.length, SHORTEST) * (panel.regressors + 3)
        settings = Settings(season, gaps, corrected, cumulative)
        return Job(assess, (settings,), state, len(places) * (series + 3 * steps), passes=4)

    def crop(found: Assessment) -> Assessment:
        means = found.member_means[..., : horizon * by_member]
        return Assessment._make([*(x[..., :horizon] for x in found[:5]), means, *found[6:]])

    jobs, routes = _jobs(job, panel, seasons)
    return map_series(jobs, panel.rows(future, blend), batch, caller, routes, crop=crop)


def history_of(panel: Panel, seasons: Seasons, bounded: AnyArray, caller: Caller) -> History:
    def last(x: AnyArray) -> AnyArray:
        return x[..., x.shape[-1] - panel.length :]

    def crop(found: History) -> History:
        return History(last(found.factor), last(found.offset), found.bounded)

    jobs, routes = _jobs(lambda *settings: Job(_history, settings), panel, seasons)
    return map_series(jobs, panel.rows(bounded), panel.shape, caller, routes, crop=crop)


def _history(
    target: Target, y: Array, exog: Array, rule: Array, season: int, gaps: bool
) -> History:
    return History(*find_adjustment(y, exog, season, gaps).at(-len(y), len(y)), is_bounded(y, rule))


@broadcasting()
def _jobs(
    job: Callable[[int, bool], Job], panel: Panel, seasons: Seasons
) -> tuple[list[Job], Routes]:
    """One for each season with and without gaps, and the route of each series to its own."""
    gaps, work = panel.routes(to_the_end=True)
    jobs = list(itertools.starmap(job, itertools.product(seasons.lengths, GAP_ROUTES)))
    return jobs, Routes(len(GAP_ROUTES) * seasons.index + gaps, work)
