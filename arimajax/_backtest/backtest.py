"""Walk-forward tests of a model, the search or the ensemble."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal

import jax
import numpy as np
from numpy.typing import ArrayLike

from arimajax._backtest.result import Backtest
from arimajax._backtest.walk import Walk
from arimajax._backtest.windows import Schedule
from arimajax._ensemble.fit import SETTINGS, SeasonLengths, read_combination, refuse_others
from arimajax._ensemble.model import without_infinities
from arimajax._estimate.caveats import warn_of_caveats
from arimajax._estimate.fit import read_arima, read_box_cox
from arimajax._estimate.fixed import fixed_leaves, read_fixed
from arimajax._estimate.models import Arima
from arimajax._estimate.noise import Tails, Volatility, with_noise
from arimajax._estimate.status import Status, first_that_holds
from arimajax._estimate.warning import count_lost_values, warn_of_failures
from arimajax._filter.panel import Panel
from arimajax._model.orders import MAX_SEASON
from arimajax._predict.forecast import read_variance
from arimajax._runtime.habits import keywords_of, known_keywords
from arimajax._runtime.indexing import unflatten
from arimajax._runtime.inputs import MAX_LENGTH, as_choice, as_integer, as_sample
from arimajax._runtime.precision import AnyArray, Caller
from arimajax._runtime.progress import progress_bar
from arimajax._select.auto import read_search, with_cleaning
from arimajax._select.options import SEARCH_OPTIONS

FutureExog = Literal["known", "held"] | Sequence[Literal["known", "held"]] | None
# The settings that one kind of model or another takes.
MODEL_OPTIONS = *keywords_of(read_arima), *SEARCH_OPTIONS, *SETTINGS, "outliers"


@known_keywords(MODEL_OPTIONS, ["_dates"])
def backtest(
    y: ArrayLike,
    order: Sequence[int] | None = None,
    seasonal_order: Sequence[int] | None = None,
    *,
    model: Literal["search", "ensemble"] | None = None,
    horizon: int = 1,
    n_origins: int = 10,
    step: int = 1,
    window: int | None = None,
    refit_every: int | None = 1,
    min_history: int = 0,
    exog: ArrayLike | None = None,
    future_exog: FutureExog = None,
    season_length: SeasonLengths | None = None,
    box_cox: ArrayLike | None = None,
    noise: Tails = "normal",
    volatility: Volatility = None,
    warm_start: bool = False,
    variance: Literal["corrected", "ml"] = "corrected",
    progress: bool = False,
    **options: Any,
) -> Backtest:
    """Forecast each series from past origins, with only the data before each.

    Args:
        y: `(..., T)`, with NaN for a missing value, or a list of series of any lengths.
        order, seasonal_order: As for `fit`. Without them, `auto_fit` searches at each refit.
        model: "ensemble" to test `ensemble_fit` in place of that search.
        horizon: The steps to forecast from each origin. The last origin is `T - horizon`.
        n_origins: How many origins there are.
        step: The columns between them.
        window: Use only this many columns before an origin. By default, all of them.
        refit_every: Estimate at the first origin and at every so many after it, or with None at
            the first alone. In between, the last estimates are applied to the origin's window.
        min_history: An origin whose estimates rest on fewer observed values than this makes no
            forecast, and has the status `TOO_SHORT` without a warning.
        exog: Regressors, as for `fit`.
        future_exog: Needed with `exog`. "known" uses their real future values, and "held" their
            last values before the origin. A list has one of the two for each regressor.
        season_length: For the search or the ensemble, the seasonal naive forecast and the scale of
            the MASE. By default that of `seasonal_order`, or 1.
        box_cox: As for `fit`. "auto" chooses anew at each refit.
        noise, volatility: As for `fit`. Between refits, the variance follows each new value.
        warm_start: Start the later fits from the first origin's estimates. It is quicker for
            models with AR and MA terms, but may stay at a lesser optimum.
        variance: As for `forecast`.
        progress: Show a progress bar.
        **options: With an order, `fit`'s `constant`, `method`, `fixed`, `precision`, `kernel`,
            `max_steps` and `tolerance`. Without one, any of `auto_fit`'s, or for the ensemble
            `non_negative`, `pooled` and `shocks`.

    Returns:
        A `Backtest`, whose forecasts are `(..., n_origins, horizon)`.

    Examples:
        >>> import arimajax as aj
        >>> test = aj.backtest([1.0, 3.0, 2.0, 5.0, 4.0, 8.0], (0, 1, 0), n_origins=3)
        >>> test.origins, test.forecast[:, 0], test.metrics().mae.round(2)
        (array([3, 4, 5]), array([2., 5., 4.]), array([2.67]))
    """
    caller = read_caller(y, exog, box_cox)
    seasonal = np.any(seasonal_order) or season_length not in (None, 1)
    y, exog, batch, _ = as_sample(y, exog, bool(seasonal))
    count_lost_values(Panel.of(y, exog))
    schedule = Schedule.read(y.shape[-1], horizon, n_origins, step, window, refit_every)
    corrected, least = (
        read_variance(variance),
        as_integer(min_history, "min_history", 0, MAX_LENGTH),
    )
    as_choice(model, "model", (None, "search", "ensemble"))
    panel, season = Panel.of(y, exog), 1 if season_length is None else season_length
    tested: Any
    outliers = order is None and model != "ensemble" and options.pop("outliers", False)
    if outliers and schedule.refit_every > 1:
        raise ValueError("Outliers are sought at each refit, so with them refit_every must be 1.")
    if order is not None:
        if model is not None:
            raise ValueError(f"An order is a model already, so leave it or model={model!r} out.")
        tested, given = _read_fit(order, seasonal_order, options, exog.shape[-1], batch)
        season = tested.orders.season if season_length is None else season_length
        as_integer(season, "With an order, season_length", 1, MAX_SEASON)
    elif seasonal_order is not None or warm_start:
        name = "warm_start" if warm_start else "seasonal_order"
        raise ValueError(f"{name} needs an order. For a search, pass season_length alone.")
    elif model == "ensemble":
        dates = options.pop("_dates", None)  # Those of a table.
        given = {
            "box_cox": box_cox is not None,
            "noise": noise != "normal",
            "volatility": volatility,
        }
        refuse_others([*options, *(name for name, x in given.items() if x)])
        tested = dataclasses.replace(
            read_combination(season, **options), almanac=dates and dates[0]
        )
        season, given = tested.season_length, dates.given if dates else {}
        panel = without_infinities(panel, caller)
    else:
        tested, given = read_search(season, options, batch)
    tested, panel = read_box_cox(box_cox, tested, panel.knowing(given=given))
    tested = with_cleaning(with_noise(tested, noise, volatility), outliers)
    walk = Walk(panel, schedule, future_exog, caller.host)

    with progress_bar(panel.size * len(schedule.refits), progress, "fits") as advance:
        refits = walk.estimate(tested, advance, bool(warm_start))
        # A season that is detected is the first origin's, which knows nothing of the later ones.
        seasons = np.broadcast_to(refits._season_lengths, refits.shape)[:: len(schedule.refits)]
        seasons = np.int32(seasons if season == "auto" else np.full(panel.size, season))
        found, early = _without_early_origins(walk.forecast(refits, seasons, corrected), least)
    result = caller.deliver(unflatten(found, batch))
    warn_of_failures(unflatten(np.where(early, 0, found.status), batch), "Backtest", "origins")
    warn_of_caveats(result._caveats, "origins")
    return result


def _without_early_origins(test: Backtest, least: int) -> tuple[Backtest, AnyArray]:
    """Of a flat batch. Also gives which origins those are."""
    if not least:
        return test, np.False_
    schedule, every = test._schedule, test._schedule.refit_every
    short = schedule.total(np.isfinite(test._y)) < least
    early = short | short[:, np.arange(schedule.count) // every * every]
    law = jax.tree.map(lambda x: np.where(early[..., None], np.nan, x), test.distribution)
    status = first_that_holds(test.status, (early, Status.TOO_SHORT))
    return dataclasses.replace(test, distribution=law, status=status), early


def read_caller(*inputs: Any) -> Caller:
    return Caller.of(*inputs).eager("A backtest works through its origins on the host")


def _read_fit(
    order: Any,
    seasonal_order: Any,
    options: dict[str, Any],
    regressors: int,
    batch: tuple[int, ...],
) -> tuple[Arima, dict[str, AnyArray]]:
    names = keywords_of(read_arima)[2:]
    if unknown := sorted(options.keys() - set(names)):
        raise TypeError(f"Unknown option {unknown[0]!r}. With an order: {', '.join(names)}.")
    held = fixed_leaves(options.pop("fixed", None))
    model = read_arima(order, seasonal_order, held, **options)
    return model, read_fixed(held, model.orders, regressors, batch)
