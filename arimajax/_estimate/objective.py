"""The objective: the likelihood with `beta`, `mean` and `sigma2` concentrated out."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from arimajax._estimate.regression import generalised_least_squares, subtract
from arimajax._estimate.starts import Tries, restarts
from arimajax._filter.filters import Conditional, exact_filter
from arimajax._filter.likelihood import run_filter, run_with_slopes
from arimajax._filter.series import Series
from arimajax._model.constraints import from_coordinates
from arimajax._model.orders import Orders
from arimajax._model.polynomials import Arma
from arimajax._optimize.driver import Evaluation
from arimajax._runtime.sizes import Target

# Added to the Gauss-Newton Hessian, which is singular wherever an AR and an MA root cancel.
_RIDGE = 0.05


class Sample(NamedTuple):
    """A standardised series to fit."""

    series: Series
    nobs: Array
    tries: Tries
    sizes: tuple[Array, ...] | None  # Its own p, q, P and Q, where orders differ by lane.
    # Where orders differ by lane, the optimiser has a few slots, (slot, coordinate, *lanes). Each
    # stands for the coordinate at which its row is 1, so that padding costs no derivatives.
    placement: Array | None

    def expand(self, x: Array) -> Array:
        return x if self.placement is None else jnp.sum(self.placement * x[:, None], axis=0)

    def compress(self, x: Array) -> Array:
        return x if self.placement is None else jnp.sum(self.placement * x, axis=1)


def place(active: Array, slots: int) -> Array:
    """A placement that gives each active coordinate the next free slot."""
    return (active & (jnp.cumsum(active, axis=0) == jnp.arange(1, slots + 1)[:, None, None])) * 1.0


class Profile(NamedTuple):
    """The rest of the model at given ARMA coefficients, on the standard scale."""

    coefficients: Array
    squares: Array
    log_det: Array


@dataclasses.dataclass(frozen=True)
class Objective:
    """Minus the log-likelihood per observation, up to a constant. Trailing axes are lanes."""

    orders: Orders
    exact: bool  # Otherwise it is the conditional sum of squares.
    target: Target

    def model(self, x: Array) -> Arma:
        return from_coordinates(x, self.orders, fold=self.exact)

    def evaluate(self, x: Array, data: Sample) -> Evaluation:
        series, nobs = data.series, data.nobs
        identity = jnp.eye(len(x)).reshape(len(x), len(x), *(1,) * nobs.ndim)
        basis = identity * jnp.ones_like(x) if data.placement is None else data.placement
        x = data.expand(x)
        kind = exact_filter(series) if self.exact else Conditional
        # These are optimal for x, so their own change with x does not move the value.
        coefficients = generalised_least_squares(kind, self.model(x), series, self.target)
        sums, slopes = run_with_slopes(
            kind, self.model, x, basis, subtract(series, coefficients), self.target
        )
        # The floor gives a minimum to a recursion that holds without error.
        squares = sums.products[0, 0] + 1e-26 * nobs
        return Evaluation(
            value=(jnp.log(squares / nobs) + sums.log_det / nobs) / 2,
            gradient=(slopes.squares / squares + slopes.log_det / nobs) / 2,
            curvature=slopes.products / squares + _RIDGE * identity,
            extra=Profile(coefficients, squares, sums.log_det),
        )

    def starts(self, best: Array, solved: Array, data: Sample) -> tuple[Array, Array]:
        sizes = data.sizes or self.orders.sizes
        points, wanted = restarts(
            self.orders, self.exact, data.expand(best), solved, data.tries, sizes
        )
        return jax.vmap(data.compress)(points), wanted

    def exact_profile(self, x: Array, series: Series, coefficients: Array) -> Profile:
        """The exact likelihood's sums at estimates that were found in another way."""
        residuals = subtract(series, coefficients)
        _, sums = run_filter(exact_filter(series), self.model(x), residuals, self.target)
        return Profile(coefficients, sums.products[0, 0], sums.log_det)
