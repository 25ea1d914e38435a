"""Tests of the standardised residuals."""

import dataclasses
import functools
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.special import betainc, ndtri

from arimajax._ensemble.result import Ensemble
from arimajax._estimate.fitted import AnyFit, open_fitted
from arimajax._estimate.result import Fit
from arimajax._filter.panel import Panel
from arimajax._filter.task import Task, run_task
from arimajax._filter.tile import Tile
from arimajax._model.params import ARMA_LEAVES, Params, describe
from arimajax._model.polynomials import shift
from arimajax._optimize.linear import eliminate
from arimajax._predict.in_sample import standardised_errors, standardised_residuals
from arimajax._runtime.batch import align
from arimajax._runtime.indexing import index_tree
from arimajax._runtime.inputs import as_integer, as_number
from arimajax._runtime.precision import AnyArray
from arimajax.stats._basics import centred, close_up, mean
from arimajax.stats._correlation import MAX_LAGS, ljung_box_statistic
from arimajax.stats._p_values import Significance, chi_squared_tail

_ARCH_LAGS = 10


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Diagnostics:
    """Each test has a `statistic` and a `p_value`, `(...)`. A small p-value is a sign of trouble.

    Attributes:
        ljung_box: Against autocorrelation. Its degrees of freedom are `lags` less the ARMA terms.
        jarque_bera: Against shocks that are not normal.
        variance_break: The last third's sum of squares over the first third's, two-sided.
        arch: Against volatility clustering: Engle's LM test, on min(10, nobs / 5) lags.
        zero_mean: A t-test of the residuals' mean.
        skew: 0 for a normal distribution.
        kurtosis: 3 for a normal distribution.
        outliers: `(..., T)`. Fit `np.where(outliers, np.nan, y)` to leave them out.
    """

    ljung_box: Significance
    jarque_bera: Significance
    variance_break: Significance
    arch: Significance
    zero_mean: Significance
    skew: AnyArray
    kurtosis: AnyArray
    outliers: AnyArray

    def __getitem__(self, key: object) -> "Diagnostics":
        return index_tree(self, self.skew.shape, key)

    def __repr__(self) -> str:
        tests = {name: x for name, x in vars(self).items() if isinstance(x, Significance)}
        shown = ", ".join(f"{name}={describe(test.p_value)}" for name, test in tests.items())
        return f"Diagnostics(p-values: {shown})"


def diagnose(fit: AnyFit, *, lags: int | None = None, outlier_level: float = 0.01) -> Diagnostics:
    """Test whether the residuals look like the normal white noise that the model assumes.

    Args:
        fit: A `Fit`, or an `Ensemble`, whose test allows for no ARMA terms.
        lags: For the Ljung-Box test. By default two seasons, or 10 without a season, but at most a
            fifth of the residuals and at least 3 more than the ARMA terms.
        outlier_level: The chance that a series with normal shocks has any value flagged. A wild
            value can also get those flagged that are predicted from it.

    Returns:
        The `Diagnostics`, with a result for each series.

    Examples:
        >>> import arimajax as aj, numpy as np
        >>> y = np.random.default_rng(0).normal(size=100) + 9 * (np.arange(100) == 40)
        >>> np.flatnonzero(aj.diagnose(aj.fit(y, (0, 0, 0))).outliers)
        array([40])
    """
    fit, caller = open_fitted(fit)
    level = as_number(outlier_level, "outlier_level", 1e-12, 0.5)
    terms: AnyArray = np.zeros(fit.shape, np.int32)
    if isinstance(fit, Fit):
        params, panel = fit.params, fit._panel
        terms = sum(getattr(fit.estimated, name).sum(-1, dtype=np.int32) for name in ARMA_LEAVES)
    else:  # Under white noise, the standardised residuals are their own.
        z = standardised_residuals(fit, caller.host)
        panel = Panel.of(z, np.zeros((z.shape[-1], 0)))
        params = Params(season_length=max(cast(Ensemble, fit)._seasons.lengths))
    task = Task(_diagnose, (None if lags is None else as_integer(lags, "lags", 1, MAX_LAGS),))
    extras = terms, fit._season_lengths + 0 * terms, align(np.array(level), 0, fit.shape)
    result = run_task(task, params, panel, caller, *extras)
    outliers = result.outliers[..., result.outliers.shape[-1] - fit._data.length :]
    return caller.deliver(dataclasses.replace(result, outliers=outliers))


def _diagnose(
    tile: Tile, terms: Array, season: Array, level: Array, lags: int | None
) -> Diagnostics:
    most = lags or max(2 * tile.orders.season, 10, sum(tile.orders.sizes) + 3)
    one = jax.vmap(functools.partial(_diagnose_one, most=most, automatic=lags is None), -1, -1)
    return one(standardised_errors(tile), terms, season, level)


def _diagnose_one(
    z: Array, terms: Array, season: Array, level: Array, most: int, automatic: bool
) -> Diagnostics:
    seen = ~jnp.isnan(z)
    count = jnp.sum(seen, dtype=jnp.int32)
    usual = jnp.minimum(jnp.where(season > 1, 2 * season, 10), count // 5)
    lags = jnp.maximum(usual, terms + 3) if automatic else most
    n, x = count.astype(float), centred(z, seen)
    variance = jnp.where((n > 2) & jnp.any(x != 0), mean(x**2, seen), jnp.nan)
    skew, kurtosis = mean(x**3, seen) / variance**1.5, mean(x**4, seen) / variance**2
    normality = n / 6 * (skew**2 + (kurtosis - 3) ** 2 / 4)
    t = mean(z, seen) * jnp.sqrt((n - 1) / variance)

    squares, places, third = close_up(z**2, seen), jnp.arange(len(z)), jnp.round(n / 3)
    early, late = (jnp.sum(squares * part) for part in (places < third, places >= n - third))
    ratio = jnp.where(third > 1, late / early, jnp.nan)
    # The tails of Student's t and of F are both incomplete beta functions.
    a, b = jnp.stack([n - 1, third]) / 2, jnp.stack([1, third]) / 2
    tails = betainc(
        a, b, jnp.stack([(n - 1) / (n - 1 + t**2), jnp.minimum(ratio, 1) / (1 + ratio)])
    )
    (q, used), (lm, lm_lags) = ljung_box_statistic(z, most, terms, lags), _arch(squares, count)
    q_tail, lm_tail = chi_squared_tail(jnp.stack([q, lm]), jnp.stack([used - terms, lm_lags]))
    none = jnp.int32(0)
    return Diagnostics(
        ljung_box=Significance(q, q_tail, used),
        jarque_bera=Significance(normality, jnp.exp(-normality / 2), none),
        variance_break=Significance(ratio, 2 * tails[1], none),
        arch=Significance(lm, lm_tail, lm_lags),
        zero_mean=Significance(t, tails[0], none),
        skew=skew,
        kurtosis=kurtosis,
        outliers=_outliers(z, -ndtri(level / 2 / n)),
    )


def _arch(squares: Array, count: Array) -> tuple[Array, Array]:
    """The rows times the R^2 of the squares on their own lags (Engle 1982), and how many lags."""
    lags, places = jnp.minimum(count // 5, _ARCH_LAGS), jnp.arange(len(squares))
    rows = (places >= lags) & (places < count)
    lagged = [shift(squares, lag) for lag in (*range(1, _ARCH_LAGS + 1), 0)]
    columns = jnp.where(rows, jnp.stack([jnp.ones_like(squares), *lagged]), 0)
    products = jnp.matmul(columns, columns.T, precision="highest")
    floors = jnp.where(
        jnp.arange(_ARCH_LAGS + 1) <= lags, 1e-12 * products.diagonal()[:-1], jnp.inf
    )
    total = products[-1, -1] - products[0, -1] ** 2 / products[0, 0]
    statistic = (count - lags) * jnp.maximum(1 - eliminate(products, floors)[0][-1, -1] / total, 0)
    statistic = jnp.where((lags > 0) & (total > 1e-12 * products[-1, -1]), statistic, jnp.nan)
    return statistic, lags


def _outliers(z: Array, threshold: Array) -> Array:
    """The scale is found again without those flagged, so that a large one hides no smaller one."""

    def flag(_: Array, flagged: Array) -> Array:
        scale = jnp.sqrt(mean(z**2, ~jnp.isnan(z) & ~flagged))
        return jnp.where(scale > 1e-6, jnp.abs(z) > threshold * scale, flagged)

    return lax.fori_loop(0, 3, flag, jnp.zeros(z.shape, bool))
