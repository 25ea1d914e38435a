"""The program that runs every member over the history, and combines their forecasts.

Arrays have the lanes last, and the members before those.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from arimajax._effects.decomposition import Traits
from arimajax._ensemble.adjustment import Adjustment, find_adjustment
from arimajax._ensemble.estimation import in_places
from arimajax._ensemble.members import MEMBERS, bounds_of, places_of, structures_of
from arimajax._ensemble.track_record import SHORTEST_LEAD, TrackRecord
from arimajax._filter.series import observed_steps, rounding_noise
from arimajax._filter.tile import Tile
from arimajax._model.params import ARMA_LEAVES, Coefficients, build_params
from arimajax._model.polynomials import resize
from arimajax._predict.forecast import regression_effect
from arimajax._predict.in_sample import prediction_errors
from arimajax._predict.moments import future_moments
from arimajax._predict.totals import RESIDUALS
from arimajax._runtime.precision import AnyArray
from arimajax._runtime.sizes import Target

# The members share their data, so their disagreement understates what is unknown by this factor.
_DISAGREEMENT = 2
# A level and a slope are estimated, and each adds a share of steps / values to the variance.
_ESTIMATED = 2
# From this many values on, the spread of the history limits that of a forecast.
_LONG = 500
# The weight of a value in that spread halves this many times over the history.
_HALVINGS = 4


class Blend(NamedTuple):
    """What is known of each series beside its data. The first three have an axis of members."""

    params: Coefficients
    coefficients: AnyArray  # How many were estimated.
    weights: AnyArray
    bounded: AnyArray  # Whether it is held at zero or above.
    traits: Traits
    factor: AnyArray  # These two put back what was taken out of the series, at each step ahead.
    offset: AnyArray
    doubt: AnyArray


class Assessment(NamedTuple):
    """The first four are for each step ahead, where the error of the forecast is

        own_h sum_j(response_j e_(h-j)) / sqrt(sum_j response_j^2) + lasting_h u.

    The shocks e and u are independent, with unit variance. One u serves all steps.
    """

    mean: AnyArray
    own: AnyArray
    lasting: AnyArray
    response: AnyArray
    member_means: AnyArray  # (member, step)
    residuals: AnyArray  # The last ones, as an average of the members' standardised errors.
    sigma: AnyArray  # The standard deviation of each member's shocks.
    merit: AnyArray  # What the history multiplies each member's weight by.
    nobs: AnyArray
    exact: AnyArray  # Whether the next value is beyond doubt.
    bounded: AnyArray
    sold: AnyArray  # Whether it is bounded, and has had a positive value.
    intermittent: AnyArray


class Settings(NamedTuple):
    season: int
    gaps: bool
    corrected: bool = True  # Whether variances allow for the estimated coefficients.


def assess(
    target: Target, y: Array, exog: Array, future: Array, blend: Blend, settings: Settings
) -> Assessment:
    season, places, steps = settings.season, places_of(settings.season), len(future)
    observed, bounded = observed_steps(y, exog)[0], blend.bounded
    nobs = jnp.sum(observed, axis=0, dtype=jnp.int32)
    # In units of the largest value, no square overflows.
    unit = jnp.max(jnp.where(observed, jnp.abs(y), 0), axis=0)
    unit = jnp.where(unit > 0, unit, 1)

    params, coefficients, weights = jax.tree.map(lambda x: x[np.array(places)], blend[:3])
    usable, params = ~jnp.isnan(params.sigma2), jax.tree.map(jnp.nan_to_num, params)
    adjustment = find_adjustment(y, exog, season, settings.gaps)
    tile = _members_as_lanes(y, exog, adjustment, params, settings, target)
    adjusted = np.array([MEMBERS[i].adjusted for i in places])[:, None]

    def apart(x: Array) -> Array:
        return x.reshape(len(x), *usable.shape)

    def indices(first: int, count: int) -> tuple[Array, Array]:
        factor, offset = (x[:, None] for x in adjustment.at(first, count))
        return jnp.where(adjusted, factor, 1), jnp.where(adjusted, offset, 0)

    # The past.
    errors, unit_variances, known = map(apart, prediction_errors(tile))
    known &= observed[:, None]
    record = TrackRecord(jnp.where(known, errors / unit, 0), unit_variances, known, nobs, season)
    freedom = jnp.where(adjusted, adjustment.freedom, 0)
    rounding = 4 * rounding_noise(y[:, None] / unit, observed, 2)[0]
    estimated = (coefficients + freedom + blend.traits.freedom) * settings.corrected
    variances = record.variances(estimated, (freedom > 0) | ~adjusted, rounding)
    response = apart(tile.differences.response(tile.arma, max(steps, season, SHORTEST_LEAD)))
    merit = record.merit(usable, indices(-len(y), len(y))[0], response, variances)

    # The future.
    factor, offset = indices(0, steps)
    means, deviations = map(apart, future_moments(tile, None, steps, False))
    effects = regression_effect(params.beta.transpose(0, 2, 1), future.transpose(2, 0, 1))
    able, means = (
        usable & jnp.isfinite(means),
        factor * (means + effects.transpose(2, 0, 1)) + offset,
    )
    means = blend.factor[:, None] * means + blend.offset[:, None]
    means = jnp.where(bounded, jnp.maximum(means, 0), means)
    spreads = variances.recent * (blend.factor[:, None] * factor * deviations) ** 2
    spreads = blend.traits.widening * spreads + (blend.doubt[:, None] / unit) ** 2
    mean, own, lasting = _combine(means, spreads, _shares(weights, able), unit, nobs)
    if len(y) >= _LONG:
        ceiling = _ceiling(mean, y, observed, adjustment, blend, unit)
        size = jnp.hypot(own, lasting)
        least = size[0] * blend.factor / jnp.where(blend.factor[0] > 0, blend.factor[0], 1)
        ceiling = jnp.maximum(ceiling, jnp.where(blend.factor[0] > 0, least, size))
        kept = jnp.where((nobs >= _LONG) & (ceiling < size), ceiling / size, 1)
        own, lasting = kept * own, kept * lasting
    standard = errors / unit * lax.rsqrt(unit_variances * variances.overall)
    shares = jnp.where(known & jnp.isfinite(standard), weights, 0)[-RESIDUALS:]
    standard = jnp.where(shares > 0, standard[-RESIDUALS:], 0)

    sold = bounded & blend.traits.sold
    return Assessment(
        mean=mean,
        own=own * unit,
        lasting=lasting * unit,
        response=jnp.sum(weights * response[:steps], axis=1),
        member_means=in_places(jnp.where(able, means, jnp.nan).swapaxes(0, 1), places, 0),
        residuals=jnp.sum(shares * standard, axis=1) / jnp.sum(shares, axis=1),
        sigma=in_places(jnp.sqrt(variances.overall) * unit, places, 0),
        merit=in_places(merit, places, 0),
        nobs=nobs,
        exact=jnp.any(variances.exact & usable & (weights > 0), axis=0),
        bounded=bounded,
        sold=sold,
        intermittent=sold & blend.traits.intermittent,
    )


def _shares(weights: Array, able: Array) -> Array:
    """The weights at each step. A member that cannot forecast a step leaves it to the others."""
    shares = jnp.where(able, weights, 0)
    shares = jnp.where(jnp.any(shares > 0, axis=1, keepdims=True), shares, able)
    return shares / jnp.sum(shares, axis=1, keepdims=True)


def _combine(
    means: Array, variances: Array, shares: Array, unit: Array, nobs: Array
) -> tuple[Array, Array, Array]:
    """The first three fields of an `Assessment`. All but the means are in this `unit`."""

    def average(x: Array) -> Array:
        return jnp.sum(shares * jnp.where(shares > 0, x, 0), axis=1)

    mean, own = average(means), average(variances)
    between = average((means / unit - mean[:, None] / unit) ** 2)
    between = jnp.where(own > 0, _DISAGREEMENT * between, 0)
    growth = _ESTIMATED * np.arange(1, len(mean) + 1)[:, None] / jnp.maximum(nobs, 1)
    return mean, jnp.sqrt(own), jnp.sqrt(between + growth * (own + between))


def _ceiling(
    mean: Array, y: Array, observed: Array, adjustment: Adjustment, blend: Blend, unit: Array
) -> Array:
    """How far from the forecast a value would be if it were drawn from the whole history.

    Members with a unit root would outgrow that, although a long history has not. It says less of a
    step that lies as far ahead as the history is long, and so rises.
    """
    values = jnp.where(observed, adjustment.remove(y) / unit, 0)
    count, (factor, offset) = jnp.maximum(jnp.sum(observed, 0), 1), adjustment.at(0, len(mean))
    weights = observed * 0.5 ** (_HALVINGS * np.arange(len(y))[::-1, None] / count)
    weights /= jnp.maximum(jnp.sum(weights, axis=0), 1e-300)
    centre = jnp.sum(weights * values, axis=0)
    variance = jnp.sum(weights * (values - centre) ** 2, axis=0)
    distance = (mean - blend.offset - blend.factor * offset) / unit - blend.factor * factor * centre
    reach = 4 * np.arange(1, len(mean) + 1)[:, None] / count
    variance = (blend.factor * factor) ** 2 * variance
    return jnp.sqrt((variance + distance**2 + (blend.doubt / unit) ** 2) * (1 + reach**2))


def _members_as_lanes(
    y: Array,
    exog: Array,
    adjustment: Adjustment,
    params: Coefficients,
    settings: Settings,
    target: Target,
) -> Tile:
    """A tile with a lane for each member of each series, so that one filter serves them all."""
    places, lanes = places_of(settings.season), y.shape[-1]
    bounds, adjusted = bounds_of(places, settings.season), adjustment.remove(y)
    params = jax.tree.map(lambda x: jnp.concatenate(jnp.unstack(x), axis=-1), params)
    sizes = zip(ARMA_LEAVES, bounds.sizes, strict=True)
    arma = params.replaced(**{name: resize(getattr(params, name), n) for name, n in sizes})
    structure = structures_of(places, settings.season)
    return Tile(
        build_params(bounds, arma, params.beta, params.sigma2, params.mean, None),
        jax.tree.map(lambda x: jnp.repeat(x, lanes), structure),
        jnp.concatenate([adjusted if MEMBERS[i].adjusted else y for i in places], axis=-1),
        jnp.tile(exog, len(places)),
        settings.gaps,
        bounds,
        target,
    )
