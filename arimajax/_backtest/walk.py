"""Estimate and forecast at every origin. Each (series, origin) pair is one more row of a batch."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from arimajax._backtest.between import moments_along
from arimajax._backtest.result import Backtest
from arimajax._backtest.windows import (
    MAX_FORECASTS,
    Schedule,
    Windows,
    future_regressors,
    pairs,
    read_future_exog,
)
from arimajax._estimate.apply import rescore
from arimajax._estimate.caveats import lacks_regressor
from arimajax._estimate.estimation import Estimates
from arimajax._estimate.recipe import OwnOrders, Recipe
from arimajax._estimate.result import Fit
from arimajax._estimate.status import is_ok
from arimajax._filter.tile import Task, run_task
from arimajax._maintain.combine import join_estimates
from arimajax._model.params import Coefficients, map_leaves
from arimajax._predict.bounds import Extent
from arimajax._predict.forecast import error_moments, finish
from arimajax._runtime.precision import AnyArray, Caller
from arimajax._runtime.sizes import round_up
from arimajax._select.auto import flatten
from arimajax._select.identify import Data
from arimajax._select.search import take

# Takes windows, and the series that each is from.
Estimator = Callable[[Data, AnyArray], Estimates]
# From this many origins to a refit, one pass over an expanding window is the quicker way.
_ONE_PASS = 4


class Walk:
    """The data and the origins of a backtest, on which any estimator can be tried."""

    def __init__(
        self, y: AnyArray, exog: AnyArray, schedule: Schedule, future_exog: Any, caller: Caller
    ) -> None:
        self.batch = np.broadcast_shapes(y.shape[:-1], exog.shape[:-2])
        self.size, self.schedule, self.caller = math.prod(self.batch), schedule, caller.host
        if (total := self.size * schedule.count * schedule.horizon) > MAX_FORECASTS:
            raise ValueError(
                f"A backtest may make at most {MAX_FORECASTS:,} forecasts; this one has {total:,}. "
                "Split the series into several calls."
            )
        known = read_future_exog(future_exog, exog.shape[-1])
        self.data = flatten(y, exog, self.batch)
        self.future = future_regressors(self.data.exog, known, schedule)
        self.windows = Windows(self.data, schedule, caller.platform)

    def estimate(self, estimator: Estimator, origins: AnyArray) -> Estimates:
        """(series, origin) estimates."""
        series, ends = pairs(self.size, origins)
        parts = [estimator(data, series[rows]) for rows, data in self.windows.blocks(series, ends)]
        return jax.tree.map(
            lambda x: x.reshape(self.size, len(origins), *x.shape[1:]), join_estimates(parts)
        )

    def forecast(self, refits: Estimates, seasons: AnyArray, corrected: bool) -> Backtest:
        """With one batch axis, given the estimates at each refit."""
        schedule = self.schedule
        shape = self.size, schedule.count
        held = take(refits, (slice(None), np.arange(schedule.count) // schedule.refit_every))
        mean, std = np.full((2, *shape, schedule.horizon), np.nan)
        pending = is_ok(held.status)
        if schedule.window is None and schedule.refit_every >= _ONE_PASS:
            self._in_one_pass(refits, mean, std, pending)

        series, places = np.nonzero(pending)
        for rows, data in self.windows.blocks(series, schedule.origins[places]):
            where = series[rows], places[rows]
            if not len(data.y):
                continue
            fit = _as_fit(take(held, where), *data)
            if schedule.refit_every > 1:
                fit = rescore(fit, fit.params, *data, fit.shape, self.caller)
                held.status[where] = fit.status
            mean[where], std[where] = error_moments(fit, schedule.horizon, self.caller)

        def where_ok(x: AnyArray, ndim: int) -> AnyArray:
            return np.where(is_ok(held.status)[(..., *[None] * ndim)], x, np.nan)

        params = map_leaves(where_ok, held.params, Coefficients.LEAVES)
        fit, y = _as_fit(held._replace(params=params), None, None), self.data.y
        extent = None
        if params.box_cox is not None:
            extent = Extent(schedule.total(y < 0)[..., None] > 0, schedule.peak(y)[..., None])
        distribution = finish(fit, mean, std, self.future, corrected, extent=extent)
        lacking = lacks_regressor(params.beta, self.future)
        return Backtest(distribution, params, held.status, y, seasons, lacking, schedule)

    def _in_one_pass(
        self, refits: Estimates, mean: AnyArray, std: AnyArray, pending: AnyArray
    ) -> None:
        """Fill in the moments from each refit up to the next, and strike those off `pending`."""
        schedule, every = self.schedule, self.schedule.refit_every
        settings = round_up(every, 32), round_up(schedule.horizon, 1)
        task = Task(moments_along, settings, 2 * math.prod(settings))
        whole, rest = divmod(schedule.count, every)
        for count, own in (every, slice(0, whole)), (rest, slice(whole, None)):
            series, groups = np.nonzero(is_ok(refits.status[:, own]))
            groups += own.start
            ends = schedule.origins[groups * every + count - 1]
            for rows, data in self.windows.blocks(series, ends) if len(series) else ():
                model = take(refits.params, (series[rows], groups[rows])), *data, ends[rows].shape
                extras = np.full(1, count, np.int32), np.full(1, schedule.step, np.int32)
                *moments, sound = run_task(task, model, self.caller, extras)
                where = series[rows][:, None], groups[rows][:, None] * every + np.arange(count)
                mean[where], std[where] = (x[:, :count, : schedule.horizon] for x in moments)
                pending[where] = ~sound[:, None]

    def deliver(self, result: Backtest, caller: Caller) -> Backtest:
        """With the caller's batch shape and kind of array, and its own copy of the data."""
        result = dataclasses.replace(result, _y=result._y.copy())
        return caller.deliver(jax.tree.map(lambda x: x.reshape(self.batch + x.shape[1:]), result))


def _as_fit(estimates: Estimates, y: AnyArray, exog: AnyArray) -> Fit:
    return Fit(*estimates, y, exog, Recipe.of(OwnOrders(), estimates.status.shape))
