"""The effect of each code of one term, shrunk by its noise. Time is first, and lanes are last."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from arimajax._calendar.terms import Rules
from arimajax._model.polynomials import resize

# The variance of all codes counts as this many values of each code's own.
_PRIOR_VALUES = 3
# An event stands out if its squared t statistic is above this. A season's many codes need more.
_EVENT_BAR = 3
# A period that was seen once may differ this many times as much as the others typically do.
_UNCONFIRMED = 20
# A code with less than this effective number of values may add at most this many times the level.
_ONCE, _LARGEST = 1.3, 9
_TINY = 1e-30


class Profile(NamedTuple):
    effect: Array  # (time + horizon, lane)
    freedom: Array  # The degrees of freedom that it has used up.


def totals_by_code(values: Array, codes: Array, size: int) -> Array:
    """The sums of values (time, lane, column) over the steps of each code, (code, lane, column)."""
    lanes = np.arange(codes.shape[-1])[None]
    empty = jnp.zeros((size, *values.shape[1:]))
    return empty.at[codes, lanes].add(values, mode="promise_in_bounds")


def at_codes(x: Array, codes: Array) -> Array:
    return jnp.take_along_axis(x, codes, 0, mode="promise_in_bounds")


def find_profile(
    deviations: Array,
    seen: Array,
    surprise: Array,
    codes: Array,
    rules: Rules,
    logs: Array,
    size: int,
) -> Profile:
    """From the deviations of a series from its level, given codes for its past and its future.

    A value counts for less if it is more of a `surprise` than the others of its code are. So one
    spike is left out, and a spike that comes back is not. Where the deviations are `logs`, the
    effect is that on the mean.
    """
    past, age = codes[: len(seen)], np.arange(len(seen))[::-1, None]
    seen &= ~(rules.event[None] & (age == 0))  # A strange new value is first of all reported.
    columns = jnp.stack([seen * 1.0, seen * jnp.log(surprise)], -1)
    counts, usual = jnp.unstack(totals_by_code(columns, past, size), axis=-1)
    usual = at_codes(jnp.exp(usual / jnp.maximum(counts, 1)), past)
    weights = seen * jnp.minimum(1.5 * usual / surprise, 1) ** 4
    weights *= 0.5 ** jnp.minimum(age / rules.half_life, 30)

    x = jnp.where(seen, jnp.where(logs, jnp.expm1(jnp.minimum(deviations, 5)), deviations), 0)
    columns = jnp.stack([weights, weights**2, weights * x, weights * x**2], -1)
    total, squared, first, second = jnp.unstack(totals_by_code(columns, past, size), axis=-1)
    means, values = first / (total + _TINY), total**2 / (squared + _TINY) / rules.repeats
    # An event is compared with the steps without one, and a period with the average period.
    ordinary = (np.arange(size)[:, None] == 0) & rules.event
    counted = jnp.where(rules.event, ordinary, counts > 0)
    centre = jnp.sum(counted * means, axis=0) / jnp.maximum(jnp.sum(counted, axis=0), 1)
    scatter = jnp.maximum(second / (total + _TINY) - means**2, 0) * values
    kept = _kept(means - centre, scatter, values, (counts > 0) & ~ordinary, rules)
    kept *= jnp.where(logs & (values < _ONCE), _LARGEST / jnp.maximum(means, _LARGEST), 1)

    partner = jnp.clip(((codes - 1) ^ 1) + 1, 0, size - 1)
    codes = jnp.where(rules.event & logs & (at_codes(counts, codes) == 0), partner, codes)
    effect, share = at_codes(means, codes), at_codes(kept, codes)
    # A smooth pattern would take in the very movement of the level that a forecast starts from. So
    # each step of the past is adjusted by the other cycles, if there are any, as the future is.
    own = resize(weights * rules.repeats * rules.smooth, len(codes))
    rest = at_codes(total, codes) - own
    others = rest > 0.1 * own
    lead = jnp.where(others, own / jnp.where(others, rest, 1), 0)
    effect += lead * (effect - resize(x, len(codes)))
    effect = share * (effect - centre)
    effect = jnp.where(logs, jnp.log1p(jnp.maximum(effect / (1 + centre), -0.99)), effect)
    return Profile(effect, jnp.sum(jnp.where(rules.smooth, 0, kept), axis=0))


def _kept(means: Array, scatter: Array, values: Array, present: Array, rules: Rules) -> Array:
    """The share of each code's mean that is believed, given its effective number of `values`.

    It is the larger of two. Empirical Bayes suits a pattern in which all codes differ a little,
    and the non-negative garrotte (Breiman 1995) one in which a few stand out.
    """
    spare = jnp.maximum(values - 1, 0)
    degrees = jnp.sum(spare, axis=0)
    pooled = jnp.sum(jnp.where(spare > 0, scatter, 0), axis=0) / jnp.maximum(degrees, _TINY)
    pooled = pooled * jnp.maximum(degrees, 3) / jnp.maximum(degrees - 2, 1) + _TINY
    least = jnp.maximum(values, 1)
    usual, own = (
        pooled / least,
        (scatter + _PRIOR_VALUES * pooled) / (spare + _PRIOR_VALUES) / least,
    )

    telling = present & (rules.event | (values > _ONCE))
    count = jnp.maximum(jnp.sum(telling, axis=0), 1)
    bar = jnp.where(rules.event, _EVENT_BAR, 2 * jnp.log(count + 1.0))
    standing_out = jnp.where(telling, 1 - bar * own / (means**2 + _TINY), 0)

    # A few codes that stand out say little of the rest, except in the main season of a series.
    most = jnp.where(rules.removed | rules.event, bar * usual, np.inf)
    signal = jnp.sum(telling * jnp.minimum(means**2, most), axis=0) / count
    noise, stretch = jnp.sum(telling * usual, axis=0) / count, rules.width / rules.repeats
    signal = jnp.maximum(signal - noise * (1 + jnp.sqrt(2 * jnp.maximum(stretch, 1) / count)), 0)
    plausible = jnp.minimum(_UNCONFIRMED * jnp.sqrt(signal / (means**2 + _TINY)), 1)
    kept = jnp.maximum(signal / (signal + usual) * jnp.where(telling, 1, plausible), standing_out)
    return jnp.where(present & (degrees >= 3 * jnp.maximum(stretch, 1)), kept, 0)
