"""The exact mean and variance of future regression errors. Trailing axes are lanes."""

import dataclasses
import functools
from typing import ClassVar

import jax.numpy as jnp
from jax import Array, lax

from arimajax._filter.filters import Chandrasekhar, Innovation, Kalman
from arimajax._filter.likelihood import run_filter
from arimajax._filter.loglik import centred_series, regression_errors, stationary_arma
from arimajax._filter.series import fill_forward, observed_steps
from arimajax._model.box_cox import transform
from arimajax._model.mixed import AnyParams, in_lanes
from arimajax._model.orders import Orders
from arimajax._model.params import Params
from arimajax._model.polynomials import Arma, divide, extend, one, resize
from arimajax._model.structure import Differences
from arimajax._runtime.job import Rows
from arimajax._runtime.loops import map_tiles
from arimajax._runtime.sizes import Target


@dataclasses.dataclass(frozen=True)
class ForecastJob:
    """Gives the mean of y - x' beta at each step ahead, and its deviation at unit sigma."""

    orders: Orders
    gaps: bool
    horizon: int
    differentiable: ClassVar[bool] = True

    def footprint(self) -> tuple[int, int]:
        return self.orders.state_numbers(self.gaps), 2 * self.horizon

    def __call__(self, rows: Rows, count: Array, target: Target) -> tuple[Array, Array]:
        moments = functools.partial(self.moments, target=target)
        return map_tiles(moments, (rows.other, *rows.history), count, target)

    def moments(
        self, given: AnyParams, y: Array, exog: Array, target: Target
    ) -> tuple[Array, Array]:
        params, differences = in_lanes(given, self.orders)
        y = transform(y, params.box_cox)
        observed, _ = observed_steps(y, exog)
        errors = regression_errors(params, y, exog, observed)
        arma, stationary = stationary_arma(params)
        predict = self.through_gaps if self.gaps else self.from_generators
        mean, variance, known = predict(params, arma, differences, errors, observed, target)
        known &= stationary & ~jnp.isnan(params.sigma2)
        return jnp.where(known, mean, jnp.nan), jnp.where(
            known, jnp.sqrt(jnp.maximum(variance, 1)), jnp.nan
        )

    def from_generators(
        self,
        params: Params,
        arma: Arma,
        differences: Differences,
        errors: Array,
        observed: Array,
        target: Target,
    ) -> tuple[Array, Array, Array]:
        """Read the future off the state of the O(r) filter.

        Dividing the generators g and h by the AR and differencing polynomials gives those of the
        forecast errors, so the variance k steps ahead is the sum of (g_j^2 - h_j^2) / F for j < k.
        """
        degree = differences.max_degree
        series = centred_series(params, errors, observed, differences, gaps=False)
        state, _ = run_filter(Chandrasekhar, arma, series, target)
        differenced = divide(
            resize(state.predictor.a[:, 0], self.horizon), arma.ar_polynomial(arma.ar_degree)
        )
        if params.mean is not None:
            differenced += params.mean
        last = resize(errors[::-1], degree)[::-1]
        mean = extend(last, differenced, differences)

        polynomial = differences(arma.ar_polynomial(arma.ar_degree + degree))
        generators = resize(jnp.stack(state.generators.polynomials(), axis=1), self.horizon)
        g, h = divide(generators, polynomial[:, None]).swapaxes(0, 1)
        variance = divide((g - h) * (g + h) / state.generators.F, Differences((1,))(one(2, g)))
        return mean, variance, observed[-1]

    def through_gaps(
        self,
        params: Params,
        arma: Arma,
        differences: Differences,
        errors: Array,
        observed: Array,
        target: Target,
    ) -> tuple[Array, Array, Array]:
        """Treat the future as one more gap."""
        length, total = len(errors), len(errors) + self.horizon
        series = centred_series(
            params, resize(errors, total), resize(observed, total), differences, gaps=True
        )
        stop = jnp.full_like(series.stop, length)
        state, _ = run_filter(
            Kalman, arma, series._replace(values=series.values[:length], stop=stop), target
        )
        series = series._replace(stop=stop + self.horizon)

        def step(state: Kalman, t: Array) -> tuple[Kalman, Innovation]:
            return state.step(series, t)

        _, future = lax.scan(step, state, jnp.arange(length, total))
        # The filter sees a stand-in at each gap, and its innovation is that value's error.
        stand_in = fill_forward(errors, observed, errors[0])[-1] if self.orders.lags else 0
        unknown = series.gaps.unknown[length:] if series.gaps else False
        return stand_in - future.value[:, 0], future.variance, ~jnp.asarray(unknown)
