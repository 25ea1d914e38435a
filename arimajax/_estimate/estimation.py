"""The program behind `fit`: standardise, optimise, report."""

import dataclasses
import functools
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from arimajax._estimate.objective import Objective, Profile, Sample
from arimajax._estimate.regression import Design, Standard, standardise
from arimajax._estimate.status import Status, first_that_holds, is_ok
from arimajax._filter.likelihood import gaussian_loglik
from arimajax._filter.series import observed_steps, rounding_noise
from arimajax._model.constraints import arma_partials, round_inside, to_coordinates
from arimajax._model.orders import Orders
from arimajax._model.params import Params, build_params
from arimajax._model.polynomials import Arma
from arimajax._optimize.bfgs import bfgs
from arimajax._optimize.driver import Limits, Queue, Solution, minimize
from arimajax._runtime.job import Rows
from arimajax._runtime.loops import map_tiles
from arimajax._runtime.sizes import Target

# Not a round number, so that full steps from a round start do not land on the MA boundary.
_MAX_STEP = 0.73
# An exact fit needs this many observations beyond the coefficients to be believed.
_SPARE = 3


class Estimates(NamedTuple):
    """The leading fields of a `Fit`."""

    params: Params
    estimated: Params
    loglik: Array
    nobs: Array
    status: Array
    variance_correction: Array


@dataclasses.dataclass(frozen=True)
class FitJob:
    orders: Orders
    design: Design
    regressors: int
    exact: bool
    optimizer: optax.GradientTransformation | None
    limits: Limits
    dtype: np.dtype[Any]  # Of the results.
    lost_resolution: float  # That of `y`, if JAX may have rounded it on the way in, or 0.
    differentiable: ClassVar[bool] = False

    def footprint(self) -> tuple[int, int]:
        n, columns = sum(self.orders.sizes), self.regressors + self.design.constant + 1
        state = self.orders.state_numbers(self.design.gaps)
        # The table of gains that pin down the differencing is stored with each series.
        table = (sum(self.orders.lags) + 1) ** 2 if self.design.gaps else 0
        gls = columns * (columns + self.orders.longest_lag) if columns > 1 else 0
        return max(state * (n + 1) + n * n, gls), table + 2 * (n + columns)

    def __call__(self, rows: Rows, count: Array, target: Target) -> Estimates:
        objective = Objective(self.orders, self.exact, target)
        prepare = functools.partial(self.prepare, target=target)
        sample, start, standard, status = map_tiles(
            prepare, (*rows.history, rows.other), count, target
        )
        solution = None
        if sum(self.orders.sizes):
            queue = Queue(sample, start, 1 / sample.nobs, count)
            optimizer = optax.with_extra_args_support(self.optimizer or bfgs(_MAX_STEP))
            solution = minimize(objective, queue, optimizer, self.limits, target)
        report = functools.partial(self.report, objective)
        return map_tiles(report, (sample, standard, status, solution), count, target)

    def prepare(
        self, y: Array, exog: Array, init: Arma | None, target: Target
    ) -> tuple[Sample, Array, Standard, Array]:
        series, standard = standardise(y, exog, self.design, target)
        status = self.screen(y, exog, standard)
        # A series that needs no optimiser gets no time steps, and leaves its lane at once.
        series = series._replace(stop=jnp.where(status == Status.CONVERGED, series.stop, 0))
        start = jnp.zeros((sum(self.orders.sizes), *status.shape))
        cold = jnp.ones(status.shape, bool)
        if init is not None:
            given = to_coordinates(arma_partials(init), self.orders, fold=self.exact)
            cold = jnp.any(jnp.isnan(given), axis=0)
            start = jnp.where(cold, start, given)
        nobs = jnp.where(status == Status.CONVERGED, standard.nobs, jnp.nan)
        return Sample(series, nobs, cold), start, standard, status

    def screen(self, y: Array, exog: Array, standard: Standard) -> Array:
        """The status of each series that needs no optimiser, and CONVERGED for the others."""
        observed, _ = observed_steps(y, exog)
        spread = standard.spread * standard.scale[-1]
        noiseless = spread <= rounding_noise(y[:, None], observed, self.design.lags)[0]
        lost = rounding_noise(y[:, None], observed, self.design.lags, self.lost_resolution / 4, 0)[
            0
        ]
        spare = standard.nobs - sum(self.orders.sizes) - jnp.sum(standard.kept, axis=0)
        conditioned = 0 if self.exact else self.orders.ar_degree
        return first_that_holds(
            Status.CONVERGED,
            (~standard.finite, Status.NOT_FINITE),
            (~standard.has_data, Status.NO_DATA),
            ((spare <= conditioned) | (noiseless & (spare < _SPARE)), Status.TOO_SHORT),
            (spread < lost, Status.LOW_PRECISION),
            (noiseless, Status.EXACT_FIT),
        )

    def report(
        self,
        objective: Objective,
        sample: Sample,
        standard: Standard,
        status: Array,
        solution: Solution | None,
    ) -> Estimates:
        fitted = status == Status.CONVERGED
        if solution is None:
            x, converged = jnp.zeros((0, *status.shape)), jnp.ones_like(fitted)
            profile = objective.exact_profile(
                x, sample.series, jnp.zeros_like(standard.coefficients)
            )
        else:
            x, converged, profile = solution.point, solution.converged, solution.extra
            if not self.exact:
                profile = objective.exact_profile(x, sample.series, profile.coefficients)
        params, loglik = self.restore(objective.model(x), profile, standard, fitted)

        info = jnp.finfo(self.dtype)
        leaves = [x.reshape(x.size // status.size, *status.shape) for x in jax.tree.leaves(params)]
        in_range = jnp.all(jnp.abs(jnp.concatenate(leaves)) <= float(info.max), axis=0)
        in_range &= ~fitted | ((params.sigma2 >= float(info.tiny)) & jnp.isfinite(loglik))
        status = first_that_holds(
            status,
            (is_ok(status) & ~in_range, Status.NOT_FINITE),
            (fitted & ~converged, Status.STEP_LIMIT),
        )

        every = jax.tree.map(lambda x: jnp.ones(x.shape, bool), params)
        estimated = build_params(
            self.orders, every, standard.kept[self.design.constant :], every.sigma2, every.mean
        )
        spare = standard.nobs - sum(self.orders.sizes) - jnp.sum(standard.kept, axis=0)
        floats = params, loglik, standard.nobs / spare.astype(float)
        params, loglik, correction = jax.tree.map(
            lambda x: jnp.where(is_ok(status), x, jnp.nan), floats
        )
        return Estimates(params, estimated, loglik, standard.nobs, status, correction)

    def restore(
        self, arma: Arma, profile: Profile, standard: Standard, fitted: Array
    ) -> tuple[Params, Array]:
        """The parameters and log-likelihood in the user's units. Series not `fitted` are exact."""
        arma, coefficients = jax.tree.map(
            lambda x: jnp.where(fitted, x, 0), (arma, profile.coefficients)
        )
        beta, mean = standard.restore(coefficients, self.design)
        sigma = jnp.sqrt(profile.squares / standard.nobs) * standard.spread * standard.scale[-1]
        loglik = gaussian_loglik(standard.nobs, profile.log_det, standard.nobs, 2 * jnp.log(sigma))
        params = build_params(
            self.orders, round_inside(arma, self.dtype), beta, jnp.where(fitted, sigma**2, 0), mean
        )
        return params, jnp.where(fitted, loglik, jnp.inf)
