"""The sums over a series from which its log-likelihood follows. Trailing axes are lanes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from arimajax._filter.likelihood import Sums, gaussian_loglik
from arimajax._filter.series import Series, observed_steps, rounding_noise
from arimajax._filter.tile import Tile
from arimajax._model.box_cox import Tally
from arimajax._runtime.precision import AnyArray


class Score(NamedTuple):
    loglik: AnyArray
    nobs: AnyArray
    observed: AnyArray  # The count of observed steps.
    finite: AnyArray  # Whether the data are.
    vanished: AnyArray  # Whether a Box-Cox transformation has lost them.


class Totals(NamedTuple):
    """Each is a float, and can be carried on over later columns."""

    squares: Array  # With the next two, the filter's `Sums` in units of `scale`.
    det: Array
    overflows: Array
    nobs: Array
    observed: Array
    infinite: Array  # Positive once an infinity has been seen.
    noise: Array  # The size up to which a differenced value may be rounding alone.
    tally: Tally | None

    @classmethod
    def start(cls, tile: Tile, series: Series, before: "Totals | None" = None) -> "Totals":
        """With all of the tile's columns counted, and none of them filtered yet."""
        observed, finite = observed_steps(tile.y, tile.exog)
        noise = rounding_noise(tile.y[:, None], observed, tile.differences.count)[0]
        tally = Tally.of(tile.raw, tile.box_cox, series.counted[-len(tile.raw) :])
        if before is None:
            zero = jnp.zeros_like(noise)
            before = cls(zero, zero + 1, zero, zero, zero, zero, zero, None)
        return before._replace(
            nobs=before.nobs + series.nobs,
            observed=before.observed + jnp.sum(observed, axis=0),
            infinite=before.infinite + ~finite,
            noise=jnp.maximum(before.noise, lax.stop_gradient(noise)),
            tally=before.tally.then(tally) if before.tally and tally else tally,
        )

    @classmethod
    def unpack(cls, numbers: AnyArray) -> "Totals":
        """The inverse of stacking the leaves."""
        plain = len(cls._fields) - 1
        return cls._make(
            [*numbers[:plain], Tally(*numbers[plain:]) if len(numbers) > plain else None]
        )

    @property
    def sums(self) -> Sums:
        return Sums(self.squares[None, None], self.det, self.overflows)

    def holding(self, sums: Sums) -> "Totals":
        return self._replace(squares=sums.products[0, 0], det=sums.det, overflows=sums.overflows)

    def scale(self, sigma2: Array) -> Array:
        """The unit in which the filter works.

        Without variance, the only question is whether the innovations are more than rounding.
        """
        usable = (sigma2 > 0) & (sigma2 < jnp.inf)
        return jnp.where(
            usable | (self.noise == 0), jnp.sqrt(jnp.where(usable, sigma2, 1)), 2 * self.noise
        )

    def score(self, tile: Tile) -> Score:
        params, nobs, finite = tile.params, self.nobs, self.infinite == 0
        positive, log_det = params.sigma2 > 0, self.sums.log_det
        log_sigma2 = jnp.log(jnp.where(positive & (nobs > 0), params.sigma2, 1))
        value = gaussian_loglik(self.squares, log_det, nobs, log_sigma2)
        vanished = jnp.zeros_like(finite)
        if self.tally is not None and tile.box_cox is not None:
            value, vanished = value + self.tally.log_jacobian(tile.box_cox), self.tally.vanished
        exact = (params.sigma2 == 0) & (self.squares <= jnp.where(self.noise > 0, nobs, 0))
        value = jnp.where(positive, value, jnp.where(exact, jnp.inf, -jnp.inf))
        value = jnp.where(tile.stationary & ~jnp.isnan(log_det), value, -jnp.inf)
        leaves = [x.reshape(x.size // nobs.size, *nobs.shape) for x in jax.tree.leaves(params)]
        known = finite & ~jnp.any(jnp.isnan(jnp.concatenate(leaves)), axis=0)
        nobs, observed = (jnp.where(finite, x, 0).astype(jnp.int32) for x in (nobs, self.observed))
        return Score(jnp.where(known, value, jnp.nan), nobs, observed, finite, finite & vanished)
