"""The program behind `fit`: standardise, optimise, report."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from arimajax._estimate.fixed import Fixed, overlay
from arimajax._estimate.objective import Objective, Profile, Sample, place
from arimajax._estimate.regression import Design, Standard, standardise
from arimajax._estimate.single_precision import in_two_precisions
from arimajax._estimate.starts import Restarts
from arimajax._estimate.status import Status, first_that_holds, is_ok
from arimajax._filter.dummies import KALMAN, dummies_of
from arimajax._filter.factored import factored_size
from arimajax._filter.series import Aligned, observed_steps, rounding_noise
from arimajax._model.box_cox import BoxCox, Tally, transform
from arimajax._model.constraints import any_in_polynomial, round_inside
from arimajax._model.orders import Orders
from arimajax._model.params import Coefficients, Params, build_params, map_leaves
from arimajax._model.polynomials import Arma
from arimajax._model.structure import Structure
from arimajax._optimize.bfgs import bfgs
from arimajax._optimize.driver import Limits, Queue, Solution, minimize
from arimajax._runtime.job import Job
from arimajax._runtime.loops import map_tiles
from arimajax._runtime.precision import AnyArray, namespace
from arimajax._runtime.sizes import Target

# Not a round number, so that full steps from a round start do not land on the MA boundary.
MAX_STEP = 0.73
# An exact fit needs this many observations beyond the coefficients to be believed.
_SPARE = 3
UNFINISHED = -1


class Estimates(NamedTuple):
    """The leading fields of a `Fit`."""

    params: Any
    estimated: Params
    loglik: AnyArray
    nobs: AnyArray
    status: AnyArray
    evaluations: AnyArray
    remaining_gain: AnyArray
    variance_correction: AnyArray

    def masked(self) -> "Estimates":
        """With NaN for the results of series that failed."""
        ok = is_ok(self.status)
        if isinstance(ok, np.ndarray | np.bool_) and ok.all():
            return self

        def mask(x: AnyArray, ndim: int = 0) -> AnyArray:
            return namespace(ok, x).where(ok[..., None] if ndim else ok, x, np.nan)

        floats = {
            x: mask(getattr(self, x)) for x in ("loglik", "remaining_gain", "variance_correction")
        }
        return self._replace(params=map_leaves(mask, self.params, Coefficients.LEAVES), **floats)


class FitInputs(NamedTuple):
    """What a series brings beside its data."""

    limits: Limits
    start: Arma | None
    power: Array | None
    structure: Structure | None = None  # Its own orders, within those of the program.
    restarts: Restarts | None = None  # By default, the ridges unless it has a start.
    fixed: Fixed | None = None
    loglik_needed: AnyArray | None = None  # Give up on it once this seems out of reach.
    held: Array | None = None  # With a structure: the optimiser's coordinates, and NaN where free.


class _Prepared(NamedTuple):
    standard: Standard
    status: Array  # For a series that needs no optimiser. CONVERGED for the others.
    spare: Array  # The observations beyond the coefficients.
    box_cox: BoxCox | None
    log_jacobian: Array
    needed: Array | None  # The log-likelihood that is needed, on the scale of the objective.


@dataclasses.dataclass(frozen=True)
class Estimator:
    """A program of whole chunks, since its lanes take their next series from a queue."""

    design: Design
    dtype: np.dtype[Any]  # Of the results.
    exact: bool = True
    optimizer: optax.GradientTransformation | None = None
    lost_resolution: float = 0.0  # That of `y`, if JAX may have rounded it on the way in.
    slots: int | None = None  # The most ARMA coefficients to estimate, where series differ.
    float32: bool = False  # Whether to search in float32 first.
    fused: bool = False
    paired: bool = True
    tuned: bool = False  # Whether to take a CPU's shortcuts, which rule out fixed coefficients.
    restarting: bool = True  # Otherwise the first descent is the only one.
    impatient: bool = False  # As for a `Queue`. A series that it leaves has UNFINISHED evaluations.

    @property
    def orders(self) -> Orders:
        return self.design.orders

    def under(self, gaps: int) -> "Estimator":
        """For another of the `GAP_METHODS`."""
        return dataclasses.replace(self, design=self.design._replace(gaps=gaps))

    @property
    def aligns(self) -> bool:
        """Whether it moves all series to the same start."""
        return self.tuned and self.exact and not self.fused and self.design.gaps != KALMAN

    @property
    def factored(self) -> int | None:
        """As `factored_size`, if that filter applies."""
        return factored_size(self.orders) if self.aligns else None

    @property
    def passes(self) -> int:
        """Roughly how often a fit takes a filter or a derivative of one over its series."""
        n = self.slots or sum(self.orders.sizes)
        return (8 * n + 1) * (n + 1)

    def job(self, regressors: int) -> Job:
        n = self.slots or sum(self.orders.sizes)
        columns = regressors + self.design.constant + 1
        like = self.orders if self.factored is None else Orders(0, 0, self.factored, 0, 0, 0, 1)
        state = like.state_numbers(self.design.gaps)
        # The table of gains that pin down the differencing is stored with each series.
        table = (sum(self.orders.lags) + 1) ** 2 if self.design.gaps == KALMAN else 0
        gls = columns * (columns + like.longest_lag) if columns > 1 else 0
        state, results = max(state * (n + 1) + n * n, gls), table + 2 * (n + columns)
        job = Job(self, (), state, results, passes=8 * n + 1, queued=True, build="own")
        return job._replace(columns=dummies_of(self.design.gaps))

    def __call__(
        self, target: Target, count: Array, y: Array, exog: Array, given: FitInputs
    ) -> Estimates:
        objective = Objective(
            self.orders,
            self.exact,
            target._replace(paired=self.paired),
            self.fused,
            self.restarting,
            self.factored is not None,
        )
        limits = Limits(*(x[0] for x in given.limits))
        prepare = functools.partial(self.prepare, target=target)
        sample, start, prepared = map_tiles(prepare, (y, exog, given), count, target)
        solution = None
        if sum(self.orders.sizes):
            queue = Queue(sample, start, 1 / sample.nobs, count, prepared.needed, self.impatient)
            optimizer = optax.with_extra_args_support(self.optimizer or bfgs(MAX_STEP))
            solve = in_two_precisions if self.float32 else minimize
            solution = solve(objective, queue, optimizer, limits, target)
        report = functools.partial(self.report, objective)
        return map_tiles(report, (sample, given, prepared, solution), count, target)

    def prepare(
        self, raw: Array, exog: Array, given: FitInputs, target: Target
    ) -> tuple[Sample, Array, _Prepared]:
        box_cox = self.transformation(raw, given)
        y, structure, fixed = transform(raw, box_cox), given.structure, given.fixed
        rest, x = (y, exog) if fixed is None else fixed.remove_regression(y, exog)
        series, standard = standardise(
            rest, x, self.design, target, structure, fixed and fixed.mean
        )
        free = self.free(given, len(y.T))
        jacobian, vanished = jnp.zeros_like(standard.spread), jnp.zeros_like(standard.finite)
        if box_cox and (tally := Tally.of(raw, box_cox, series.counted)):
            jacobian, vanished = tally.log_jacobian(box_cox), tally.vanished
        terms = jnp.sum(free, axis=0, dtype=jnp.int32) + jnp.sum(standard.independent, axis=0)
        spare = standard.nobs - terms
        conditioned = 0 if self.exact else self.orders.ar_degree
        status = first_that_holds(
            Status.CONVERGED,
            (~standard.finite, Status.NOT_FINITE),
            (~standard.has_data, Status.NO_DATA),
            (vanished, Status.LOW_PRECISION),
            ((spare <= conditioned) | (standard.noiseless & (spare < _SPARE)), Status.TOO_SHORT),
            (self.is_rounded_away(y, exog, standard, given.power), Status.LOW_PRECISION),
            (standard.noiseless, Status.EXACT_FIT),
        )
        # A series that needs no optimiser gets no time steps, and leaves its lane at once.
        series = series._replace(stop=jnp.where(status == Status.CONVERGED, series.stop, 0))
        series = Aligned.of(series) if self.aligns else series
        start = jnp.zeros((sum(self.orders.sizes), *status.shape))
        cold = jnp.ones(status.shape, bool)
        direct = fixed and any_in_polynomial(~free, self.orders)
        if given.start is not None:
            warm = Objective(self.orders, self.exact, target).coordinates(given.start, direct)
            cold = jnp.any(jnp.isnan(warm), axis=0)
            start = jnp.where(cold, start, warm)
        nobs = jnp.where(status == Status.CONVERGED, standard.nobs, jnp.nan)
        placement, always = place(free, self.slots) if self.slots else None, jnp.ones_like(cold)
        restarts = given.restarts or Restarts(~always, ~always, always, always)
        restarts = restarts._replace(ridges=restarts.ridges | cold)
        sizes, needed = structure and structure.sizes, given.loglik_needed
        held = given.held if fixed is None else fixed.arma
        sample = Sample(series, nobs, restarts, sizes, placement, held, direct)
        needed = None if needed is None else (standard.loglik(1.0, 0.0) + jacobian - needed) / nobs
        prepared = _Prepared(standard, status, spare, box_cox, jacobian, needed)
        return sample, sample.compress(start), prepared

    def transformation(self, raw: Array, given: FitInputs) -> BoxCox | None:
        if given.power is None:
            return None
        own, fixed = given.structure, given.fixed
        levelless = not (self.design.constant or self.orders.lags)
        # A regressor that is held at zero has no units to keep.
        held = fixed is not None and ~jnp.isnan(fixed.mean) | jnp.any(abs(fixed.beta) > 0, axis=0)
        return BoxCox.choose(
            raw, given.power, levelless if own is None else own.levelless, held, self.dtype
        )

    def free(self, given: FitInputs, lanes: int) -> Array:
        """Which ARMA coefficients are to be estimated."""
        if given.structure is not None:
            active = given.structure.active(self.orders)
            return active if given.held is None else active & jnp.isnan(given.held)
        if given.fixed is not None:
            return jnp.isnan(given.fixed.arma)
        return jnp.ones((sum(self.orders.sizes), lanes), bool)

    def is_rounded_away(
        self, y: Array, exog: Array, standard: Standard, box_cox: Array | None
    ) -> Array:
        """Whether the residuals are smaller than what JAX may have rounded off."""
        if not self.lost_resolution:
            return jnp.zeros_like(standard.finite)
        observed, _ = observed_steps(y, exog)
        count, resolution = len(self.orders.lags), self.lost_resolution / 4
        # A relative error in the data moves their transform by that share of 1 + lambda z.
        size = y if box_cox is None else 1 + box_cox * y
        lost = rounding_noise(size[:, None], observed, count, resolution, 0)[0]
        return standard.spread * standard.scale[-1] < lost

    def report(
        self,
        objective: Objective,
        sample: Sample,
        given: FitInputs,
        prepared: _Prepared,
        solution: Solution | None,
    ) -> Estimates:
        standard, status = prepared.standard, prepared.status
        fitted = status == Status.CONVERGED
        x = jnp.zeros((0, *status.shape)) if solution is None else sample.expand(solution.point)
        arma, converged = objective.model(x, sample.direct), jnp.ones_like(fitted)
        evaluations, gain = jnp.zeros_like(status), jnp.zeros(status.shape)
        if solution is None:
            profile = objective.exact_profile(
                arma, sample.series, jnp.zeros_like(standard.coefficients)
            )
        else:
            profile, converged = solution.extra, solution.converged
            optimised = fitted & jnp.any(self.free(given, len(fitted)), axis=0)
            evaluations = jnp.where(optimised, solution.evaluations, 0)
            if self.impatient:
                evaluations = jnp.where(solution.evaluations == 0, UNFINISHED, evaluations)
            gain = jnp.where(optimised, jnp.maximum(solution.gain, 0) * standard.nobs, 0)
            if not self.exact:
                profile = objective.exact_profile(arma, sample.series, profile.coefficients)
        params, loglik = self.restore(arma, profile, prepared, fitted, given)

        info = jnp.finfo(self.dtype)
        leaves = [x.reshape(x.size // status.size, *status.shape) for x in jax.tree.leaves(params)]
        in_range = jnp.all(jnp.abs(jnp.concatenate(leaves)) <= float(info.max), axis=0)
        in_range &= ~fitted | ((params.sigma2 >= float(info.tiny)) & jnp.isfinite(loglik))
        status = first_that_holds(
            status,
            (is_ok(status) & ~in_range, Status.NOT_FINITE),
            (fitted & ~converged, Status.STEP_LIMIT),
        )
        loglik, correction = (
            loglik + prepared.log_jacobian,
            standard.nobs / prepared.spare.astype(float),
        )
        estimated = self.flag_estimates(standard, given)
        return Estimates(
            params, estimated, loglik, standard.nobs, status, evaluations, gain, correction
        )

    def flag_estimates(self, standard: Standard, given: FitInputs) -> Params:
        mean = always = jnp.ones_like(standard.finite)
        arma = Arma.split(self.free(given, len(always)), self.orders.sizes, self.orders.season)
        mean = mean if given.structure is None else given.structure.constant > 0
        mean = mean if given.fixed is None else jnp.isnan(given.fixed.mean)
        beta = standard.independent[self.design.constant :]
        return build_params(
            self.orders, arma, beta, always, mean if self.design.constant else None, None
        )

    def restore(
        self, arma: Arma, profile: Profile, prepared: _Prepared, fitted: Array, given: FitInputs
    ) -> tuple[Params, Array]:
        """The parameters and log-likelihood in the user's units. Series not `fitted` are exact."""
        standard = prepared.standard
        arma, coefficients = jax.tree.map(
            lambda x: jnp.where(fitted, x, 0), (arma, profile.coefficients)
        )
        beta, mean = standard.restore(coefficients, self.design)
        if (fixed := given.fixed) is not None:
            arma = Arma.split(overlay(arma.joined(), fixed.arma), self.orders.sizes, arma.season)
            beta = overlay(beta, fixed.beta)
            mean = None if mean is None else overlay(mean, fixed.mean)
        variance = profile.squares / standard.nobs
        sigma, loglik = standard.sigma(variance), standard.loglik(variance, profile.log_det)
        params = build_params(
            self.orders,
            round_inside(arma, self.dtype),
            beta,
            jnp.where(fitted, sigma**2, 0),
            mean,
            prepared.box_cox,
        )
        return params, jnp.where(fitted, loglik, jnp.inf)
