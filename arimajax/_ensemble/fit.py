"""Fit an ensemble to each series."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from arimajax._ensemble.model import Combination
from arimajax._ensemble.result import Ensemble
from arimajax._estimate.fit import fit_model
from arimajax._filter.panel import Panel
from arimajax._predict.ahead import forecast
from arimajax._predict.forecast import read_regressors_after
from arimajax._predict.result import Forecast
from arimajax._runtime.batch import align
from arimajax._runtime.habits import known_keywords
from arimajax._runtime.inputs import MAX_LENGTH, as_choice, as_integer, as_sample
from arimajax._runtime.labels import Labels
from arimajax._runtime.precision import Caller, untraced
from arimajax._select.auto import read_season

type NonNegative = bool | Literal["auto"]
type SeasonLengths = int | Sequence[int] | Literal["auto"]
SETTINGS = "non_negative", "pooled", "shocks"
MAX_SEASONS = 4


@known_keywords()
def ensemble_fit(
    y: ArrayLike,
    season_length: SeasonLengths = 1,
    *,
    exog: ArrayLike | None = None,
    non_negative: NonNegative = "auto",
    pooled: bool = False,
    shocks: bool = True,
    progress: bool = False,
) -> Ensemble:
    """Fit a few ARIMA models to each series, and weigh them by their errors on its history.

    It is more accurate than `auto_fit`, and several times as fast. Any series with one finite
    value gets a forecast. An infinite value counts as missing.

    Args:
        y: `(..., T)`, with NaN for a missing value, or a list of series of any lengths.
        season_length: The steps in a season, several such as `(24, 168)`, or "auto"
            for `stats.season_length`.
        exog: Regressors, as for `fit`. They multiply a series if its history says so.
        non_negative: Whether forecasts and their bounds are held at zero or above. With "auto",
            they are for each series that has never been negative.
        pooled: Also learn the weights and the width of the intervals from the whole batch, by
            forecasting its last values. It takes four times as long, and suits many short series.
        shocks: Whether spikes, dips and level shifts are kept from bending the forecast.
        progress: Show a progress bar.

    Returns:
        An `Ensemble`, which `forecast`, `update` and the other verbs take as they take a `Fit`.

    Examples:
        >>> import arimajax as aj, numpy as np
        >>> y = np.random.default_rng(0).poisson(0.3, size=(10, 40))
        >>> lower, upper = aj.forecast(aj.ensemble_fit(y), 6).interval(0.95)
        >>> bool(np.all(lower == 0) and np.all(upper > 0))
        True
    """
    model = read_combination(season_length, non_negative, pooled, shocks)
    return fit_model(model, *_read_sample(y, exog, model), progress)


@known_keywords()
def ensemble_forecast(
    y: ArrayLike,
    horizon: int,
    season_length: SeasonLengths = 1,
    *,
    exog: ArrayLike | None = None,
    future_exog: ArrayLike | None = None,
    non_negative: NonNegative = "auto",
    pooled: bool = False,
    shocks: bool = True,
    progress: bool = False,
) -> Forecast:
    """The same as `forecast(ensemble_fit(y, ...), horizon, exog=future_exog)`.

    Args:
        y: `(..., T)`, with NaN for a missing value, or a list of series of any lengths.
        horizon: The number of steps ahead.
        season_length: As for `ensemble_fit`.
        exog: As for `ensemble_fit`.
        future_exog: The future regressors, `(..., horizon, k)`.
        non_negative: As for `ensemble_fit`.
        pooled: As for `ensemble_fit`.
        shocks: As for `ensemble_fit`.
        progress: As for `ensemble_fit`.

    Returns:
        A `Forecast`, whose arrays are `(..., horizon)`.

    Examples:
        >>> import arimajax as aj, numpy as np
        >>> aj.ensemble_forecast(5.0 + 2 * np.arange(20), 2).mean.round(6)
        array([45., 47.])
    """
    as_integer(horizon, "horizon", 1, MAX_LENGTH)
    if exog is not None and future_exog is None:
        raise ValueError("With exog, pass future_exog of shape (..., horizon, k).")
    model = read_combination(season_length, non_negative, pooled, shocks)
    panel, caller, labels = _read_sample(y, exog, model)
    seasonal = model.season_length != 1
    future = read_regressors_after(
        future_exog, horizon, panel.regressors, panel.shape, labels, seasonal
    )
    # Derivatives pass through a forecast but not through the fit, so a trace keeps them apart.
    one_for_each = np.broadcast_shapes(panel.shape, future.shape[:-2]) == panel.shape
    if one_for_each and not Caller.of(y, exog, future).traced:
        panel = panel.knowing(future=align(untraced(future), 2, panel.shape))
    return forecast(fit_model(model, panel, caller, labels, progress), horizon, exog=future_exog)


def _read_sample(
    y: ArrayLike, exog: ArrayLike | None, model: Combination
) -> tuple[Panel, Caller, Labels]:
    caller = Caller.of(y, exog)
    if model.season_length == "auto":
        caller.eager('season_length="auto" groups the series by their seasons')
    ragged = not (caller.uses_jax or model.pooled)
    y, exog, _, labels = as_sample(y, exog, model.season_length != 1, fetch=False, ragged=ragged)
    return Panel.of(y, exog), caller, labels


def read_combination(
    season_length: object,
    non_negative: object = "auto",
    pooled: object = False,
    shocks: object = True,
) -> Combination:
    as_choice(pooled, "pooled", (True, False))
    as_choice(shocks, "shocks", (True, False))
    shortest, longer = read_lengths(season_length)
    rule = read_non_negative(non_negative)
    return Combination(read_season(shortest), rule, bool(pooled), bool(shocks), longer)


def read_lengths(season_length: Any) -> tuple[Any, tuple[int, ...]]:
    """The shortest season, which is not checked if it is the only one, and the others."""
    if not isinstance(season_length, tuple | list):
        return season_length, ()
    if not 0 < len(season_length) <= MAX_SEASONS:
        raise ValueError(f"season_length may list 1 to {MAX_SEASONS} lengths; got {season_length}.")
    shortest, *longer = sorted(
        {as_integer(x, "season_length", 1, MAX_LENGTH) for x in season_length}
    )
    return shortest, tuple(longer)


def read_non_negative(value: object) -> NonNegative:
    as_choice(value, "`non_negative`", ("auto", True, False))
    return "auto" if value == "auto" else bool(value)


def refuse_others(names: Iterable[str]) -> None:
    if others := [name for name in names if name not in SETTINGS]:
        raise TypeError(
            f"The ensemble has no setting `{others[0]}`, only {', '.join(SETTINGS)}. For a "
            "setting of the search, let `model` be search."
        )
