"""The working scale, on which the effects on a series add up. Time is first, and lanes are last."""

import enum
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from arimajax._effects.profiles import totals_by_code
from arimajax._filter.series import first_observed, times_of
from arimajax._model.polynomials import shift
from arimajax._optimize.linear import eliminate
from arimajax._runtime.precision import AnyArray, namespace

# Before its logarithm is taken, a series is lifted to at least this share of its typical value.
_LEAST = 0.1
# Several terms multiply unless that makes the typical step of the series this much larger.
_TOLERATED = 0.05
# Regressors multiply only if that gains this much log-likelihood.
_CONVINCING = 3
# A step is a shock if it is this many times as large as a typical one.
_WILD = 15


class Form(enum.IntEnum):
    """What multiplies the level of a series, and is not added to it."""

    UNKNOWN = -1
    NOTHING = 0
    CALENDAR = 1  # And shocks.
    REGRESSORS_TOO = 2


class Scale(NamedTuple):
    """z is log((y + lift) / unit) where `logs` holds, and elsewhere (y + lift) / unit."""

    logs: AnyArray
    lift: AnyArray
    unit: AnyArray

    @property
    def over_time(self) -> "Scale":
        """For arrays that have the batch first, and time last."""
        return Scale(*(x[..., None] for x in self))

    def working(self, y: Array, seen: Array) -> Array:
        ratio = jnp.where(seen, (y + self.lift) / self.unit, self.logs * 1.0)
        return jnp.where(self.logs, jnp.log(jnp.where(self.logs, ratio, 1)), ratio)

    def original(self, z: Array) -> Array:
        return jnp.where(self.logs, jnp.exp(z), z) * self.unit - self.lift

    def affine(self, effect: AnyArray) -> tuple[AnyArray, AnyArray]:
        """The factor and the offset that add this effect to a value on the original scale."""
        xp = namespace(effect)
        factor = xp.exp(xp.where(self.logs, effect, 0))
        return factor, xp.where(self.logs, self.lift * (factor - 1), effect * self.unit)


def find_scale(
    y: Array, x: Array, seen: Array, season: Array, several: Array, form: Array, size: int
) -> tuple[Scale, Array]:
    """The scale and the form, which is chosen where it is unknown. A season is below `size`."""
    positive, lowest = seen & (y > 0), jnp.min(jnp.where(seen, y, np.inf), axis=0)
    total = jnp.sum(jnp.log(jnp.where(positive, y, 1)), axis=0)
    typical = jnp.exp(total / jnp.maximum(jnp.sum(positive, axis=0), 1))
    logs = Scale(True, jnp.maximum(_LEAST * typical - lowest, 0), typical)
    origin = first_observed(y[:, None], seen)[0]
    reach = jnp.max(jnp.where(seen, abs(y - origin), 0), axis=0)
    plain = Scale(False, -origin, jnp.where(reach > 0, reach, 1))

    gain, count = _gain_from_logs(
        y, x, seen, times_of(seen) % jnp.minimum(season, size), size, plain, logs
    )
    chosen = (gain > -_TOLERATED * several * count) * 1 + (
        (gain > _CONVINCING) & jnp.any(x != 0, (0, 1))
    )
    form = jnp.where(form == Form.UNKNOWN.value, chosen * (lowest >= 0), form)
    sides = zip(logs[1:], plain[1:], strict=True)
    return Scale(form > 0, *(jnp.where(form > 0, a, b) for a, b in sides)), form


def _gain_from_logs(
    y: Array, x: Array, seen: Array, periods: Array, size: int, plain: Scale, logs: Scale
) -> tuple[Array, Array]:
    """In the log-likelihood of a random walk with a season and regressors, and the count of steps.

    The steps are taken to have very long tails, and the wildest are left out on a second look, so
    that a few shocks do not decide.
    """
    both = jnp.stack([plain.working(y, seen), logs.working(y, seen)], axis=1)
    columns, k = jnp.concatenate([x, both], axis=1), x.shape[1]

    def look(_: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        used = carry[0]
        count = jnp.maximum(jnp.sum(used, axis=0), 1)
        steps = jnp.where(used[:, None], columns - shift(columns, 1), 0)
        counted = jnp.concatenate([used[:, None], steps], axis=1).swapaxes(1, 2)
        totals = totals_by_code(counted, periods, size)
        times, sums = jnp.split(
            jnp.take_along_axis(totals, periods[..., None], 0).swapaxes(1, 2), [1], 1
        )
        means = jnp.where(times > 2, sums / jnp.maximum(times, 1), jnp.sum(steps, axis=0) / count)
        x, errors = jnp.split(used[:, None] * (steps - means), [k], axis=1)
        errors = abs(errors - jnp.sum(x[:, :, None] * least_squares(x, errors, used * 1.0), axis=1))
        typical = (jnp.sum(jnp.sqrt(errors), axis=0) / count) ** 2 + 1e-12
        slope = jnp.sum(used * (both[:, 1] + shift(both[:, 1], 1)), axis=0) / 2 / count
        gain = jnp.log(typical[0] / typical[1]) + jnp.log(plain.unit / logs.unit) - slope
        return used & jnp.all(errors <= _WILD * typical, axis=1), count * gain, count * 1.0

    nothing = jnp.zeros_like(y[0])
    return lax.fori_loop(0, 2, look, (seen & shift(seen, 1), nothing, nothing))[1:]


def least_squares(x: Array, y: Array, weights: Array) -> Array:
    """The coefficients (k, m, lane) of x (time, k, lane) for y (time, m, lane)."""
    k, columns = x.shape[1], jnp.concatenate([x, y], axis=1)
    if not k:
        return jnp.zeros((0, *y.shape[1:]))
    products = jnp.einsum("til,tjl->ijl", weights[:, None] * x, columns, precision="highest")
    floors = 1e-9 * jnp.sum(weights[:, None] * x**2, axis=0) + 1e-18
    return eliminate(products, floors)[0][:, k:]
