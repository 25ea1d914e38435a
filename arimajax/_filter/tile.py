"""Run a function of a model and its data over a batch."""

import dataclasses
from collections.abc import Callable, Hashable
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from arimajax._filter.routing import history, route_models
from arimajax._filter.series import Series, fill_forward, make_series, observed_steps
from arimajax._model.box_cox import log_slopes, transform
from arimajax._model.constraints import is_stationary
from arimajax._model.mixed import AnyParams, in_lanes
from arimajax._model.orders import Orders
from arimajax._model.params import Params, align_params, arma_of, box_cox_of
from arimajax._model.polynomials import Arma, resize
from arimajax._model.structure import Differences
from arimajax._runtime.batch import run_batch
from arimajax._runtime.job import Rows
from arimajax._runtime.loops import map_tiles
from arimajax._runtime.precision import AnyArray, Caller
from arimajax._runtime.sizes import Target


class Tile(NamedTuple):
    """Parameters and data, with the lanes last."""

    params: Params
    differences: Differences
    raw: Array  # `y`, before any Box-Cox transformation.
    exog: Array
    gaps: bool
    orders: Orders
    target: Target

    @property
    def y(self) -> Array:
        return transform(self.raw, box_cox_of(self.params))

    def log_slopes(self, counted: Array) -> Array:
        """What the transformation adds to the log-density of each value."""
        return log_slopes(self.raw, box_cox_of(self.params), counted)

    @property
    def observed(self) -> Array:
        return observed_steps(self.y, self.exog)[0]

    @property
    def errors(self) -> Array:
        """y - x' beta, and zero where not observed."""
        observed = self.observed
        explained = jnp.sum(jnp.where(observed[:, None], self.exog, 0) * self.params.beta, axis=1)
        return jnp.where(observed, self.y, 0) - explained

    @property
    def stand_ins(self) -> Array:
        """The errors, with the values that the filter sees at gaps."""
        errors = self.errors
        filled = self.gaps and self.differences.lags
        return fill_forward(errors, self.observed, errors[0]) if filled else errors

    @property
    def arma(self) -> Arma:
        return stationary_arma(self.params)[0]

    @property
    def usable(self) -> Array:
        """Whether the model is stationary, and not that of a failed fit."""
        return stationary_arma(self.params)[1] & ~jnp.isnan(self.params.sigma2)

    def series(self, ahead: int = 0) -> Series:
        """The differenced errors less their mean, which is what the ARMA part describes."""
        errors, observed = (resize(x, len(x) + ahead) for x in (self.errors, self.observed))
        series = make_series(errors[:, None], observed, self.differences, self.gaps)
        if self.params.mean is None:
            return series
        return series._replace(values=series.values - self.params.mean * series.ones)

    def whole_series(self) -> Series:
        """With the filter running up to the last column, whether or not that was observed."""
        series = self.series()
        return series._replace(stop=jnp.full_like(series.stop, len(self.raw)))


def stationary_arma(params: Params) -> tuple[Arma, Array]:
    """The ARMA part, with white noise standing in where it is not stationary, and where it is."""
    stationary = is_stationary(params.ar) & is_stationary(params.seasonal_ar)
    return jax.tree.map(lambda x: jnp.where(stationary, x, 0), arma_of(params)), stationary


class Task(NamedTuple):
    """`function(tile, *extras, *settings)`, and how to run it."""

    function: Callable[..., Any]
    settings: tuple[Hashable, ...] = ()
    results: int = 0  # The numbers that it gives for a series, beyond a few for each time step.
    states: int = 1  # How many filters' worth of state it carries.
    to_the_end: bool = True  # Whether missing values at the end must be filtered through.


def run_task(
    task: Task,
    model: tuple[AnyParams, AnyArray, AnyArray, tuple[int, ...]],
    caller: Caller,
    extras: tuple[Any, ...] = (),
    steps: int | None = None,
) -> Any:
    """`model` holds the parameters, `y`, `exog` and their batch shape, which `extras` must have."""
    params, y, exog, batch = model
    models, routes = route_models(params, y, exog, to_the_end=task.to_the_end)
    jobs = [TaskJob(task, orders, gaps) for orders, gaps in models]
    rows = Rows(history(y, exog, batch), (align_params(params, batch), *extras))
    return run_batch(jobs, rows, routes, batch, caller, steps=steps)


@dataclasses.dataclass(frozen=True)
class TaskJob:
    task: Task
    orders: Orders
    gaps: bool
    alone: ClassVar[bool] = True

    def footprint(self) -> tuple[int, int]:
        return self.task.states * self.orders.state_numbers(self.gaps), self.task.results

    def __call__(self, rows: Rows, count: Array, target: Target) -> Any:
        def run(y: Array, exog: Array, params: AnyParams, *extras: Any) -> Any:
            tile = Tile(*in_lanes(params, self.orders), y, exog, self.gaps, self.orders, target)
            return self.task.function(tile, *extras, *self.task.settings)

        return map_tiles(run, (*rows.history, *rows.other), count, target)
