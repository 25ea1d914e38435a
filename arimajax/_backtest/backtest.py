"""Walk-forward tests of a model or of the search."""

import inspect
from collections.abc import Sequence
from typing import Any, Literal

import jax
import numpy as np

from arimajax._backtest.result import Backtest
from arimajax._backtest.walk import Walk
from arimajax._backtest.windows import Schedule
from arimajax._estimate.caveats import warn_of_caveats
from arimajax._estimate.estimation import Estimates
from arimajax._estimate.fit import estimate, read_lambdas, read_plan
from arimajax._estimate.fixed import fixed_leaves, read_fixed
from arimajax._estimate.recipe import GivenOrders, OwnOrders
from arimajax._estimate.warning import count_lost_values, warn_of_failures
from arimajax._model.mixed import structure_of
from arimajax._model.orders import MAX_SEASON
from arimajax._model.params import arma_of
from arimajax._predict.forecast import read_variance
from arimajax._runtime.inputs import as_integer, as_sample
from arimajax._runtime.precision import AnyArray, Caller
from arimajax._runtime.progress import Advance, progress_bar
from arimajax._select.auto import flatten_given, read_search, select
from arimajax._select.identify import Data
from arimajax._select.search import take

FutureExog = Literal["known", "held"] | Sequence[Literal["known", "held"]] | None


def backtest(
    y: Any,
    order: Sequence[int] | None = None,
    seasonal_order: Sequence[int] | None = None,
    *,
    horizon: int = 1,
    n_origins: int = 10,
    step: int = 1,
    window: int | None = None,
    refit_every: int | None = 1,
    exog: Any = None,
    future_exog: FutureExog = None,
    season_length: int | Literal["auto"] | None = None,
    box_cox: Any = None,
    warm_start: bool = False,
    variance: Literal["corrected", "ml"] = "corrected",
    progress: bool = False,
    **options: Any,
) -> Backtest:
    """Forecast each series from past origins, with only the data before each.

    Args:
        y: `(..., T)`, with NaN for a missing value, or a list of series of any lengths.
        order, seasonal_order: As for `fit`. Without them, `auto_fit` searches at each refit.
        horizon: The steps to forecast from each origin. The last origin is `T - horizon`.
        n_origins: How many origins there are.
        step: The columns between them.
        window: Use only this many columns before an origin. By default, all of them.
        refit_every: Estimate at the first origin and at every so many after it, or with None at
            the first alone. In between, the last estimates are applied to the origin's window.
        exog: Regressors, as for `fit`.
        future_exog: Needed with `exog`. "known" uses their real future values, and "held" their
            last values before the origin. A list has one of the two for each regressor.
        season_length: For the search, the seasonal naive forecast and the scale of the MASE. By
            default that of `seasonal_order`, or 1.
        box_cox: As for `fit`. "auto" chooses anew at each refit.
        warm_start: Start the later fits from the first origin's estimates. It is quicker for
            models with AR and MA terms, but may stay at a lesser optimum.
        variance: As for `forecast`.
        progress: Show a progress bar.
        **options: With an order, `fit`'s `constant`, `method`, `fixed`, `precision`, `max_steps`
            and `tolerance`. Without one, any of `auto_fit`'s.

    Example:
        >>> import arimajax as aj
        >>> test = aj.backtest([1.0, 3.0, 2.0, 5.0, 4.0, 8.0], (0, 1, 0), n_origins=3)
        >>> test.origins, test.forecast[:, 0], test.metrics().mae.round(2)
        (array([3, 4, 5]), array([2., 5., 4.]), array([2.67]))
    """
    caller = read_caller(y, exog, box_cox)
    seasonal = np.any(seasonal_order) or season_length not in (None, 1)
    y, exog, batch, _ = as_sample(y, exog, bool(seasonal))
    count_lost_values(y, exog)
    schedule = Schedule.read(y.shape[-1], horizon, n_origins, step, window, refit_every)
    corrected = read_variance(variance)
    plan: GivenOrders | OwnOrders
    if order is None:
        if seasonal_order is not None or warm_start:
            name = "warm_start" if warm_start else "seasonal_order"
            raise ValueError(f"{name} needs an order. For a search, pass season_length alone.")
        season = 1 if season_length is None else season_length
        plan, given = read_search(season, box_cox, options, batch)
    else:
        plan, given = _read_fit(order, seasonal_order, box_cox, options, exog.shape[-1], batch)
        season = plan.orders.season if season_length is None else season_length
        as_integer(season, "With an order, season_length", 1, MAX_SEASON)
    walk, given = Walk(y, exog, schedule, future_exog, caller), flatten_given(given, batch)

    with progress_bar(walk.size * len(schedule.refits), progress, "fits") as advance:
        refits = _estimate(walk, plan, given, bool(warm_start), advance)
    # A season that is detected is the first origin's, which knows nothing of the later ones.
    found = structure_of(refits.params).season[:, 0] if season == "auto" else season
    seasons = np.broadcast_to(found, walk.size).astype(np.int32)
    result = walk.deliver(walk.forecast(refits, seasons, corrected), caller)
    warn_of_failures(np.asarray(result.status), "Backtest", "origins")
    warn_of_caveats(result._caveats, "origins")
    return result


def read_caller(*inputs: Any) -> Caller:
    return Caller.of(*inputs).eager("A backtest works through its origins on the host")


def _read_fit(
    order: Any,
    seasonal_order: Any,
    box_cox: Any,
    options: dict[str, Any],
    regressors: int,
    batch: tuple[int, ...],
) -> tuple[GivenOrders, dict[str, AnyArray]]:
    names = list(inspect.signature(read_plan).parameters)[3:]
    if unknown := sorted(options.keys() - set(names)):
        raise TypeError(f"Unknown option {unknown[0]!r}. With an order: {', '.join(names)}.")
    held = fixed_leaves(options.pop("fixed", None))
    plan = read_plan(order, seasonal_order, box_cox, held, **options)
    return plan, read_lambdas(box_cox, batch) | read_fixed(held, plan.orders, regressors, batch)


def _estimate(
    walk: Walk,
    plan: GivenOrders | OwnOrders,
    given: dict[str, AnyArray],
    warm_start: bool,
    advance: Advance,
) -> Estimates:
    """At each refit."""
    first, origins = None, walk.schedule.refits

    def estimator(data: Data, series: AnyArray) -> Estimates:
        if isinstance(plan, OwnOrders):
            return select(plan, *data, take(given, series), 1, walk.caller, advance).ranked(0)
        init = None if first is None else arma_of(take(first.params, (series, 0)))
        return estimate(plan, *data, take(given, series), walk.caller, advance, init)

    if not warm_start:
        return walk.estimate(estimator, origins)
    first = walk.estimate(estimator, origins[:1])
    later = walk.estimate(estimator, origins[1:])
    return jax.tree.map(lambda *parts: np.concatenate(parts, axis=1), first, later)
