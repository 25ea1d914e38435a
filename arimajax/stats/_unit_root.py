"""Tests of a unit root, and of stationarity.

Gaps are closed up once the trend is out: a random walk seen at uneven times is still one, and so
for a stationary series.
"""

from typing import Any, Literal

import jax.numpy as jnp
from jax import Array, lax
from numpy.typing import ArrayLike

from arimajax._model.polynomials import shift
from arimajax._optimize.linear import eliminate
from arimajax._runtime.inputs import as_choice, as_integer
from arimajax._runtime.per_series import per_series
from arimajax.stats._basics import close_up, lagged_products, observed_in, residuals, without_trend
from arimajax.stats._p_values import Significance, dickey_fuller_p_value, kpss_p_value

Trend = Literal["n", "c", "ct"]
Lags = int | str | None

MAX_LAGS = 500
_BLOCK = 2048
# Each rule gives factor * n ** power lags.
_RULES = {
    "kpss": (3 / 13, 1 / 2),
    "adf": (1, 1 / 3),
    "short": (4 / 100**0.25, 1 / 4),
    "long": (12 / 100**0.25, 1 / 4),
}


def adf(y: ArrayLike, *, trend: Trend = "ct", lags: Lags = None) -> Significance:
    """The augmented Dickey-Fuller test. The null is a unit root.

    Args:
        y: `(..., T)`.
        trend: No deterministic term ("n"), a constant ("c"), or a constant and a line ("ct").
        lags: The lagged differences in the regression: a number, or "aic" or "bic" to choose up to
            12 (n / 100)^(1/4). The default is (n - 1)^(1/3), for each series' own n.

    Returns:
        A `Significance`, whose `statistic`, `p_value` and `lags` are `(...)`.

    Examples:
        >>> import arimajax as aj, numpy as np
        >>> noise = np.random.default_rng(0).normal(size=200)
        >>> aj.stats.adf([noise, noise.cumsum()]).p_value < 0.01
        array([ True, False])
    """
    as_choice(trend, "trend", ("n", "c", "ct"))
    return per_series(adf_one, y, trend, _read_lags(lags, "aic", "bic"))


def kpss(y: ArrayLike, *, trend: Literal["c", "ct"] = "c", lags: Lags = None) -> Significance:
    """The KPSS test. The null is stationarity, about a constant ("c") or a line ("ct").

    P-values come from a table, and are held between 0.01 and 0.1.

    Args:
        y: `(..., T)`.
        trend: What the series is stationary about.
        lags: For the long-run variance: a number, "short" for 4 (n / 100)^(1/4), or "long" for
            three times that. The default is 3 sqrt(n) / 13, for each series' own n.

    Returns:
        A `Significance`, whose `statistic`, `p_value` and `lags` are `(...)`.

    Examples:
        >>> import arimajax as aj
        >>> aj.stats.kpss(range(100)).p_value
        array(0.01)
    """
    as_choice(trend, "trend", ("c", "ct"))
    return per_series(kpss_one, y, trend, _read_lags(lags, "short", "long"))


def pp(
    y: ArrayLike,
    *,
    trend: Trend = "ct",
    lags: Lags = None,
    statistic: Literal["alpha", "tau"] = "alpha",
) -> Significance:
    """The Phillips-Perron test. The null is a unit root.

    Args:
        y: `(..., T)`.
        trend: As for `adf`.
        lags: As for `kpss`, with "short" as the default.
        statistic: Z(alpha), from the coefficient, or Z(tau), from its t-ratio.

    Returns:
        A `Significance`, whose `statistic`, `p_value` and `lags` are `(...)`.

    Examples:
        >>> import arimajax as aj, numpy as np
        >>> noise = np.random.default_rng(0).normal(size=200)
        >>> aj.stats.pp([noise, noise.cumsum()]).p_value < 0.01
        array([ True, False])
    """
    as_choice(trend, "trend", ("n", "c", "ct"))
    as_choice(statistic, "statistic", ("alpha", "tau"))
    return per_series(pp_one, y, trend, _read_lags(lags, "short", "long"), statistic)


def kpss_one(y: Array, trend: str, lags: Lags = None) -> Significance:
    x, n = _closed_residuals(y, trend)
    used, most = _count_lags("kpss" if lags is None else lags, n, len(y))
    sums = jnp.where(jnp.arange(len(x)) < n, jnp.cumsum(x), 0)
    statistic = jnp.sum(sums**2) / (n * _long_run_squares(x, used, most))
    statistic = jnp.where(used < n - 1, statistic, jnp.nan)
    return Significance(statistic, kpss_p_value(statistic, trend), used)


def adf_one(y: Array, trend: str, lags: Lags = None) -> Significance:
    x, n = _closed_residuals(y, trend)
    if lags in ("aic", "bic"):
        used, most = _best_lags(x, n, trend, lags == "aic")
    else:
        used, most = _count_lags("adf" if lags is None else lags, n - 1, len(y))
    _, _, statistic = _dickey_fuller(_products(x, n, trend, used, most), n - 1 - used, used)
    return Significance(statistic, dickey_fuller_p_value(statistic, trend, "tau"), used)


def pp_one(y: Array, trend: str, lags: Lags = None, kind: str = "alpha") -> Significance:
    x, count = _closed_residuals(y, trend)
    n = count.astype(x.dtype) - 1
    used, most = _count_lags("short" if lags is None else lags, n, len(y))
    slope, spread, ratio = _dickey_fuller(_products(x, count, trend, 0, 0), n, 0)
    times = jnp.arange(len(x))
    errors = without_trend(x - (1 + slope) * shift(x, 1), (times > 0) & (times < count), trend)
    short, long = jnp.sum(errors**2) / n, _long_run_squares(errors, used, most) / n
    # Phillips and Perron write the determinant for a line in a form that adds this factor.
    spread *= 1 - 1 / n**2 if trend == "ct" else 1
    if kind == "alpha":
        statistic = n * slope - n**2 * (long - short) / (2 * spread)
    else:
        statistic = jnp.sqrt(short / long) * ratio - n * (long - short) / jnp.sqrt(
            4 * long * spread
        )
    statistic = jnp.where(jnp.isnan(ratio), jnp.nan, statistic)
    return Significance(statistic, dickey_fuller_p_value(statistic, trend, kind), used)


def _read_lags(lags: Any, *rules: str) -> Lags:
    if lags is None or isinstance(lags, str):
        as_choice(lags, "lags, if not a number,", (None, *rules))
        return lags
    return as_integer(lags, "lags", 0, MAX_LAGS)


def _count_lags(rule: int | str, n: Array, length: int) -> tuple[Array, int]:
    """The lags for `n` values, and the most that any series of this length can get."""
    if isinstance(rule, int):
        return jnp.int32(rule), rule
    factor, power = _RULES[rule]
    used = factor * jnp.maximum(n, 0).astype(float) ** power + 1e-9
    return used.astype(jnp.int32), int(factor * length**power + 1e-9)


def _closed_residuals(y: Array, trend: str) -> tuple[Array, Array]:
    observed = observed_in(y)
    return close_up(residuals(y, trend), observed), jnp.sum(observed)


def _long_run_squares(x: Array, lags: Array, most: int) -> Array:
    """n times the long-run variance, with the weights of Newey and West (1987)."""
    products = lagged_products(x, most)
    weights = jnp.maximum(1 - jnp.arange(most + 1.0) / (lags + 1), 0)
    return 2 * jnp.sum(weights * products) - products[0]


def _products(x: Array, n: Array, trend: str, lags: Any, most: int) -> Array:
    """Cross products of 1, time, `most` lagged changes, the last level, and the change.

    The rows are those that have `lags` lagged changes. They are added up in blocks, so that a long
    series needs no matrix of its lags.
    """
    change, block = x - shift(x, 1), min(len(x), _BLOCK)

    def add(total: Array, first: Array) -> tuple[Array, None]:
        t = first + jnp.arange(block)
        changes = change.at[t[:, None] - jnp.arange(most + 1)].get(mode="clip")
        terms = jnp.ones(block) * (trend != "n"), (t / n - 0.5) * (trend == "ct")
        level = x.at[t - 1].get(mode="clip")
        rows = jnp.column_stack([*terms, changes[:, 1:], level, changes[:, 0]])
        rows = jnp.where(((t > lags) & (t < n))[:, None], rows, 0)
        return total + jnp.matmul(rows.T, rows, precision="highest"), None

    return lax.scan(add, jnp.zeros((most + 4, most + 4)), jnp.arange(0, len(x), block))[0]


def _partial_out(products: Array, lags: Any) -> tuple[Array, Array, Array, Array]:
    """Net of the trend and `lags` changes: level^2, level * change, the errors^2, and the terms."""
    squares = jnp.diagonal(products)
    floors = jnp.where(jnp.arange(len(products) - 2) < lags + 2, 1e-12 * squares[:-2], jnp.inf)
    left, solved = eliminate(products, floors)
    spread, cross = left[-2, -2], left[-2, -1]
    errors = left[-1, -1] - cross**2 / spread
    testable = (spread > 1e-12 * squares[-2]) & (errors > 1e-12 * squares[-1])
    return spread, cross, jnp.where(testable, errors, jnp.nan), jnp.sum(solved) + 1


def _dickey_fuller(products: Array, rows: Array, lags: Any) -> tuple[Array, Array, Array]:
    """The coefficient of the level, the level's sum of squares, and the t-ratio."""
    spread, cross, errors, terms = _partial_out(products, lags)
    variance = errors / jnp.where(rows > terms, rows - terms, jnp.nan)
    return cross / spread, spread, cross / jnp.sqrt(spread * variance)


def _best_lags(x: Array, n: Array, trend: str, akaike: bool) -> tuple[Array, int]:
    """Every choice is scored on the rows that the longest one has."""
    factor, power = _RULES["long"]
    most = int(factor * len(x) ** power) + 1
    longest = jnp.ceil(factor * n.astype(float) ** power - 1e-9).astype(jnp.int32)
    longest = jnp.clip(n // 2 - len(trend.strip("n")) - 1, 0, longest)
    products, rows = _products(x, n, trend, longest, most), (n - 1 - longest).astype(float)
    choices = jnp.arange(most + 1)
    errors = lax.map(lambda lags: _partial_out(products, lags)[2], choices)
    scores = rows * jnp.log(errors) + (2 if akaike else jnp.log(rows)) * choices
    scores = jnp.where((choices <= longest) & ~jnp.isnan(scores), scores, jnp.inf)
    return jnp.argmin(scores).astype(jnp.int32), most
