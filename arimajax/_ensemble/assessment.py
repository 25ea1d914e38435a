"""The program that runs every member over the history, and combines their forecasts.

Arrays have the lanes last, and the members before those.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from arimajax._ensemble.adjustment import Adjustment, find_adjustment
from arimajax._ensemble.estimation import in_places
from arimajax._ensemble.members import MEMBERS, bounds_of, places_of, structures_of
from arimajax._filter.series import observed_steps, rounding_noise
from arimajax._filter.tile import Tile
from arimajax._model.params import ARMA_LEAVES, Coefficients, build_params
from arimajax._model.polynomials import divide, one, resize, shift
from arimajax._predict.in_sample import prediction_errors
from arimajax._predict.moments import future_moments
from arimajax._runtime.precision import AnyArray
from arimajax._runtime.sizes import Target

# Members are judged by their errors a season ahead, or this many steps if that is more.
SHORTEST_LEAD = 6
# A member's weight goes as its mean squared error to the power of minus a number. That grows with
# the count of errors towards the first figure, and is halfway there at the second.
_STRONGEST, _HALFWAY = 8, 200
# An error counts half as much after this many steps, or after a season if that is longer. The
# variance of the whole history counts as this many errors of today.
_HALF_LIFE, _PRIOR_ERRORS = 12, 5
# The members share their data, so their disagreement understates what is unknown by this factor.
_DISAGREEMENT = 2
# A level and a slope are estimated, and each adds a share of steps / values to the variance.
_ESTIMATED = 2
# A fit without errors is believed from this many values on, or with a season from two cycles on.
_BELIEVED = 12
# A series is intermittent if more than this share of its recent values is zero.
_ZEROS = 0.1


class Blend(NamedTuple):
    """What is known of each series beside its data. The first three have an axis of members."""

    params: Coefficients
    coefficients: AnyArray  # How many were estimated.
    weights: AnyArray
    bounded: AnyArray  # 1 to hold it at zero or above, 0 not to, and NaN to go by its values.


class Assessment(NamedTuple):
    """The first five are for each step ahead, where the error of the forecast is

        own_h sum_j(response_j e_(h-j)) / sqrt(sum_j response_j^2) + lasting_h u.

    The shocks e and u are independent, with unit variance. One u serves all steps.
    """

    mean: AnyArray
    own: AnyArray
    lasting: AnyArray
    response: AnyArray
    total: AnyArray  # The standard deviation of the running total, if that was asked for.
    member_means: AnyArray  # (member, step)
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
    cumulative: bool = False


def assess(
    target: Target, y: Array, exog: Array, future: Array, blend: Blend, settings: Settings
) -> Assessment:
    season, places, steps = settings.season, places_of(settings.season), len(future)
    observed = observed_steps(y, exog)[0]
    nobs = jnp.sum(observed, axis=0, dtype=jnp.int32)
    # In units of the largest value, no square overflows.
    unit = jnp.max(jnp.where(observed, jnp.abs(y), 0), axis=0)
    unit = jnp.where(unit > 0, unit, 1)
    bounded = is_bounded(y, blend.bounded)

    adjustment = find_adjustment(y, exog, season, settings.gaps)
    params, coefficients, weights = jax.tree.map(lambda x: x[np.array(places)], blend[:3])
    usable = ~jnp.isnan(params.sigma2)
    params = jax.tree.map(jnp.nan_to_num, params)
    tile = _members_as_lanes(y, exog, adjustment, params, settings, target)

    def apart(x: Array) -> Array:
        return x.reshape(len(x), *usable.shape)

    adjusted = np.array([MEMBERS[i].adjusted for i in places])[:, None]
    past, ahead = (
        [jnp.where(adjusted, x[:, None], neutral) for x, neutral in zip(pair, (1, 0), strict=True)]
        for pair in (adjustment.at(-len(y), len(y)), adjustment.at(0, steps))
    )
    errors, variances, known = map(apart, prediction_errors(tile))
    known &= observed[:, None]
    errors = jnp.where(known, errors / unit, 0)
    response = apart(_response(tile, max(steps, season, SHORTEST_LEAD)))
    recency = 0.5 ** (np.arange(len(y))[::-1, None] / max(season, _HALF_LIFE))

    freedom = jnp.where(adjusted, adjustment.freedom, 0)
    squares, count = errors**2 / jnp.where(known, variances, 1), jnp.sum(known, axis=0)
    spare = count - (coefficients + freedom) * settings.corrected
    inflation = jnp.maximum(count, 1) / jnp.maximum(spare, jnp.maximum(count / 5, 1))
    overall = jnp.sum(squares, axis=0) / jnp.maximum(count, 1)
    recent = jnp.sum(recency[:, None] * squares, axis=0) + _PRIOR_ERRORS * overall
    recent /= jnp.sum(recency[:, None] * known, axis=0) + _PRIOR_ERRORS
    exact = overall <= (4 * rounding_noise(y[:, None] / unit, observed, 2)[0]) ** 2
    seasonal = ~adjusted | (freedom > 0)
    believed = exact & (nobs >= jnp.where(seasonal, max(2 * season, _BELIEVED), _BELIEVED))
    guess = jnp.where(believed, 0, 1 / jnp.maximum(nobs, 1.0) ** 2)
    overall, recent = (jnp.where(exact, guess, x * inflation) for x in (overall, recent))

    merit = _merit(errors, known, usable, past[0], response, overall, nobs, season)
    merit = jnp.where(jnp.any(believed & usable, axis=0), believed & usable, merit)

    means, deviations = map(apart, future_moments(tile, None, steps, False))
    lacking = jnp.any(~jnp.isfinite(future)[:, None] & (params.beta != 0), axis=2)
    effects = jnp.sum(jnp.where(jnp.isfinite(future), future, 0)[:, None] * params.beta, axis=2)
    means = ahead[0] * (means + effects) + ahead[1]
    means = jnp.where(bounded, jnp.maximum(means, 0), means)

    # A member that cannot forecast some step leaves it to the others.
    able = usable & jnp.isfinite(means)
    shares = jnp.where(able, weights, 0)
    shares = jnp.where(jnp.any(shares > 0, axis=1, keepdims=True), shares, able)
    shares /= jnp.sum(shares, axis=1, keepdims=True)
    held = jnp.where(able, means, 0)
    mean = jnp.sum(shares * held, axis=1)
    own = jnp.sum(shares * jnp.where(able, recent * (ahead[0] * deviations) ** 2, 0), axis=1)
    between = jnp.sum(shares * jnp.where(shares > 0, held / unit - mean[:, None] / unit, 0) ** 2, 1)
    between = _DISAGREEMENT * jnp.where(own > 0, between, 0)
    growth = _ESTIMATED * np.arange(1, steps + 1)[:, None] / jnp.maximum(nobs, 1)
    own, lasting = jnp.sqrt(own), jnp.sqrt(between + growth * (own + between))
    response = jnp.sum(weights * response[:steps], axis=1)
    total = own[:0]
    if settings.cumulative:
        total = jnp.hypot(_deviation_of_total(own, response), jnp.cumsum(lasting, axis=0))

    zeros = jnp.sum(recency * (y == 0), axis=0) > _ZEROS * jnp.sum(recency * observed, axis=0)
    sold = bounded & jnp.any(y > 0, axis=0)
    return Assessment(
        jnp.where(jnp.any(lacking & (shares > 0), axis=1), jnp.nan, mean),
        own * unit,
        lasting * unit,
        response,
        total * unit,
        in_places(jnp.where(able & ~lacking, means, jnp.nan).swapaxes(0, 1), places, 0),
        in_places(jnp.sqrt(overall) * unit, places, 0),
        in_places(merit, places, 0),
        nobs,
        jnp.any(believed & usable & (weights > 0), axis=0),
        bounded,
        sold,
        sold & zeros,
    )


def is_bounded(y: Array, rule: Array) -> Array:
    """Whether a series is held at zero or above, given a rule as in `Blend`."""
    return jnp.where(jnp.isnan(rule), ~jnp.any(y < 0, axis=0), rule > 0)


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


def _response(tile: Tile, steps: int) -> Array:
    """The effect of a unit shock on each later value."""
    arma, differences = tile.arma, tile.differences
    polynomial = differences(arma.ar_polynomial(arma.ar_degree + differences.max_degree))
    return divide(arma.times_ma(one(steps, polynomial)), polynomial)


def _merit(
    errors: Array,
    known: Array,
    usable: Array,
    factors: Array,
    response: Array,
    variance: Array,
    nobs: Array,
    season: int,
) -> Array:
    """From the errors of forecasts several steps ahead, at the steps where every member has one.

    Such an error is the sum of the responses to the one-step errors since the forecast was made.
    """
    lead = jnp.maximum(jnp.minimum(nobs // 4, season), SHORTEST_LEAD)

    def add(lag: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        total, earlier, begun = carry
        total += jnp.where(lag < lead, response[lag], 0) * earlier
        return total, shift(earlier, 1), jnp.where(lag + 1 < lead, shift(begun, 1), begun)

    shared = jnp.all(known | ~usable, axis=1)
    begun = jnp.arange(len(shared))[:, None] >= jnp.argmax(shared, axis=0)
    start = jnp.zeros_like(errors), errors, begun
    total, _, begun = lax.fori_loop(0, max(season, SHORTEST_LEAD), add, start)
    judged = shared & begun
    count = jnp.sum(judged, axis=0)
    squares = jnp.sum(jnp.where(judged[:, None], total * factors, 0) ** 2, axis=0) + variance
    squares = jnp.where(usable, jnp.maximum(squares, np.finfo(np.float32).tiny), math.inf)
    power = _STRONGEST * count / (count + _HALFWAY)
    return jnp.where(usable, (jnp.min(squares, axis=0) / squares) ** power, 0)


def _deviation_of_total(own: Array, response: Array) -> Array:
    """The standard deviation of the running total of the errors that `Assessment` describes."""
    sizes = own / jnp.sqrt(jnp.cumsum(response**2, axis=0))
    lags = jnp.arange(len(own))[:, None]

    def step(effects: Array, item: tuple[Array, Array]) -> tuple[Array, Array]:
        """`effects` are those of each shock so far on the total, the latest first."""
        effects = shift(effects, 1) + jnp.where(lags <= item[0], item[1] * response, 0)
        return effects, jnp.sqrt(jnp.sum(effects**2, axis=0))

    return lax.scan(step, jnp.zeros_like(own), (lags[:, 0], sizes))[1]
