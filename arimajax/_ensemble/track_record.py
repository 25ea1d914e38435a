"""What the members' errors over the history say of each. Arrays end with (member, lane)."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from arimajax._model.polynomials import shift

# Members are judged by their errors a season ahead, or this many steps if that is more.
SHORTEST_LEAD = 6
# A member's weight goes as its mean squared error to the power of minus a number. That grows with
# the count of errors towards the first figure, and is halfway there at the second.
_STRONGEST, _HALFWAY = 8, 200
# An error counts half as much after this many steps, or after a season if that is longer. The
# variance of the whole history counts as this many errors of today.
_HALF_LIFE, _PRIOR_ERRORS = 12, 5
# A fit without errors is believed from this many values on, or with a season from two cycles on.
_BELIEVED = 12


class Variances(NamedTuple):
    """Those of each member's shocks."""

    overall: Array
    recent: Array
    exact: Array  # Whether they are 0, and there are enough values to believe it.


class TrackRecord(NamedTuple):
    """The one-step errors, in units of the series' largest value. Time is the first axis."""

    errors: Array  # On each member's own scale, and 0 where they are not known.
    unit_variances: Array  # Theirs, if the shocks have a variance of 1.
    known: Array
    nobs: Array
    season: int

    def variances(self, estimated: Array, seasonal: Array, rounding: Array) -> Variances:
        """Given how many numbers were `estimated`, and whether those include a season."""
        squares = self.errors**2 / jnp.where(self.known, self.unit_variances, 1)
        count, weights = jnp.sum(self.known, axis=0), _recency(len(squares), self.season)[:, None]
        overall = jnp.sum(squares, axis=0) / jnp.maximum(count, 1)
        recent = jnp.sum(weights * squares, axis=0) + _PRIOR_ERRORS * overall
        recent /= jnp.sum(weights * self.known, axis=0) + _PRIOR_ERRORS
        spare = jnp.maximum(count - estimated, jnp.maximum(count / 5, 1))

        errorless = overall <= rounding**2
        needed = jnp.where(seasonal, max(2 * self.season, _BELIEVED), _BELIEVED)
        exact = errorless & (self.nobs >= needed)
        guess = jnp.where(exact, 0, 1 / jnp.maximum(self.nobs, 1.0) ** 2)
        overall, recent = (
            jnp.where(errorless, guess, x * count / spare) for x in (overall, recent)
        )
        return Variances(overall, recent, exact)

    def merit(self, usable: Array, factors: Array, response: Array, variances: Variances) -> Array:
        """What to multiply each member's share by. The seasonal `factors` make errors comparable.

        The one-step variance counts as one more error, so that a few lucky ones decide nothing.
        """
        errors, judged = self._errors_ahead(usable, response)
        squares = jnp.sum(jnp.where(judged[:, None], errors * factors, 0) ** 2, axis=0)
        squares = jnp.maximum(squares + variances.overall, np.finfo(np.float32).tiny)
        count, least = jnp.sum(judged, axis=0), jnp.min(jnp.where(usable, squares, np.inf), axis=0)
        merit = jnp.where(usable, (least / squares) ** (_STRONGEST * count / (count + _HALFWAY)), 0)
        exact = variances.exact & usable
        return jnp.where(jnp.any(exact, axis=0), exact, merit)

    def _errors_ahead(self, usable: Array, response: Array) -> tuple[Array, Array]:
        """Those of forecasts several steps ahead, and the steps at which every member has one.

        Such an error is the sum of the responses to the one-step errors since the forecast.
        """
        lead = jnp.maximum(jnp.minimum(self.nobs // 4, self.season), SHORTEST_LEAD)

        def add(lag: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            total, earlier = carry
            return total + jnp.where(lag < lead, response[lag], 0) * earlier, shift(earlier, 1)

        start = jnp.zeros_like(self.errors), self.errors
        errors = lax.fori_loop(0, max(self.season, SHORTEST_LEAD), add, start)[0]
        shared = jnp.all(self.known | ~usable, axis=1)
        begun = jnp.arange(len(shared))[:, None] >= jnp.argmax(shared, axis=0) + lead - 1
        return errors, shared & begun


def _recency(length: int, season: int) -> Array:
    """How much each step of the history counts towards what is recent, (time, 1)."""
    return jnp.asarray(0.5 ** (np.arange(length)[::-1, None] / max(season, _HALF_LIFE)))
