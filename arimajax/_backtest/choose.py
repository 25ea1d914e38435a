"""Choose each series' orders by how well they forecast."""

import dataclasses
import itertools
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import jax
import numpy as np
from numpy.typing import ArrayLike

from arimajax._backtest.backtest import FutureExog, read_caller
from arimajax._backtest.metrics import LOSSES, mean_of
from arimajax._backtest.walk import Walk
from arimajax._backtest.windows import Schedule
from arimajax._estimate.fit import read_box_cox
from arimajax._estimate.models import OwnOrders
from arimajax._estimate.result import Fit
from arimajax._estimate.warning import count_lost_values, warn_of_failures
from arimajax._evaluate.report import Summary, Table
from arimajax._filter.panel import Panel
from arimajax._model.orders import MAX_SEASON, Orders
from arimajax._model.structure import Structure
from arimajax._runtime.indexing import unflatten
from arimajax._runtime.inputs import as_choice, as_integer, as_sample
from arimajax._runtime.precision import AnyArray
from arimajax._runtime.progress import progress_bar, silent

MAX_CANDIDATES = 10_000


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """How each order did on each series.

    Attributes:
        orders: `(n, 7)`: p, d, q, P, D, Q and the season length, as they were listed.
        score: `(..., n)`, the metric over all origins and steps. It is infinite for an order that
            failed more often than another did.
        failed: `(..., n)`, the actual values that the order had no forecast for.
        best: `(...)`, the place of the winner. Ties go to the fewest coefficients.
    """

    orders: AnyArray
    score: AnyArray
    failed: AnyArray
    best: AnyArray

    def __repr__(self) -> str:
        orders, score, failed, best = map(np.asarray, jax.tree.leaves(self))
        axes = tuple(range(best.ndim))
        columns = (
            [str(Orders(*row)) for row in orders.tolist()],
            mean_of(score, axes),
            failed.sum(axes),
            np.bincount(best.ravel(), minlength=len(orders)),
        )
        header = "order", "mean score" if axes else "score", "failed", "wins"
        return repr(Summary((Table(header, list(zip(*columns, strict=True))),)))


class Selected(NamedTuple):
    fit: Fit
    scores: Scores


def select_by_backtest(
    y: ArrayLike,
    orders: Iterable[Any],
    *,
    metric: Literal["rmse", "mae", "mase", "smape", "pinball", "msis"] = "rmse",
    horizon: int = 1,
    n_origins: int = 10,
    step: int = 1,
    window: int | None = None,
    refit_every: int | None = 1,
    exog: ArrayLike | None = None,
    future_exog: FutureExog = None,
    season_length: int | None = None,
    constant: bool | None = None,
    box_cox: ArrayLike | None = None,
    progress: bool = False,
) -> Selected:
    """Backtest each order, and fit each series' winner to all its data, or to the last `window`.

    Only the orders that fail least often compete, and they are scored on the forecasts that all of
    them made. A winner's score flatters it, so judge it on later data.

    Args:
        y: `(..., T)`, with NaN for a missing value, or a list of series of any lengths.
        orders: Each is `(p, d, q)`, `((p, d, q), (P, D, Q, season_length))`, or
            `(p, d, q, P, D, Q)` with `season_length`.
        metric: A field of `Metrics`.
        constant: As for `fit`.
        horizon, n_origins, step, window, refit_every, exog, future_exog, season_length, box_cox,
            progress: As for `backtest`.

    Returns:
        The winners' `Fit`, and the `Scores` of every order.

    Examples:
        >>> import arimajax as aj, numpy as np
        >>> noise = np.random.default_rng(0).normal(size=100)
        >>> orders = [(0, 0, 0), (0, 1, 0)]
        >>> aj.select_by_backtest([noise, noise.cumsum()], orders, n_origins=30).scores.best
        array([0, 1], dtype=int32)
    """
    as_choice(metric, "metric", LOSSES)
    as_choice(constant, "constant", (None, True, False))
    listed, season = _read_orders(orders, season_length)
    table = np.array([(*x, not x.lags if constant is None else constant) for x in listed], np.int32)
    caller = read_caller(y, exog, box_cox)
    y, exog, batch, labels = as_sample(y, exog, season > 1)
    count_lost_values(Panel.of(y, exog))
    schedule = Schedule.read(y.shape[-1], horizon, n_origins, step, window, refit_every)
    model, panel = read_box_cox(box_cox, OwnOrders(), Panel.of(y, exog))
    walk, forecasts = Walk(panel, schedule, future_exog, caller.host), []
    with progress_bar(len(table) * walk.size * len(schedule.refits), progress, "fits") as advance:
        for row in table:
            structure = Structure._make(row.reshape(-1, *[1] * len(walk.windows.shape)))
            walk.windows = walk.windows.knowing(structure=structure)
            result = walk.forecast(walk.estimate(model, advance), np.full(walk.size, season), True)
            forecasts.append(result.distribution)

    scorer = result._scorer(0.95, (0.1, 0.5, 0.9), "series")
    missed = np.isnan([x.mean for x in forecasts]) & np.isfinite(scorer.actual)
    failed = missed.sum((-2, -1), dtype=np.int32)
    competes = failed == failed.min(0)
    common = ~np.any(missed & competes[..., None, None], axis=0)
    score = np.where(competes, [getattr(scorer(x, common), metric) for x in forecasts], np.inf)
    sizes = np.broadcast_to(table[:, [0, 2, 3, 5, 7]].sum(1)[:, None], score.shape)
    best = np.lexsort((sizes, score, failed), axis=0)[0].astype(np.int32)

    winners, *columns = unflatten((Structure(*table[best].T), score.T, failed.T, best), batch)
    panel = panel.last(schedule.window or panel.length).knowing(
        given=panel.facts.given, structure=winners
    )
    found = model.fit(panel, caller, silent)
    warn_of_failures(found.status)
    fit = found._handed_over(caller, labels.last(panel.length))
    return Selected(fit, caller.deliver(Scores(table[:, :7], *columns)))


def _read_orders(orders: Any, season_length: Any) -> tuple[list[Orders], int]:
    """The orders, and the season that scales the errors."""
    forms = "(p, d, q), ((p, d, q), (P, D, Q, season_length)) or (p, d, q, P, D, Q)"
    if season_length is not None:
        as_integer(season_length, "season_length", 1, MAX_SEASON)
    items = list(itertools.islice(orders, MAX_CANDIDATES + 1)) if np.iterable(orders) else []
    if not 0 < len(items) <= MAX_CANDIDATES or not all(map(np.iterable, items)):
        raise ValueError(f"orders must list 1 to {MAX_CANDIDATES:,} orders, each as {forms}.")

    def parse(item: tuple[Any, ...]) -> Orders:
        if len(item) == 2 and np.iterable(item[0]):
            seasonal = item[1] if item[1] is None or len(item[1]) != 3 else (*item[1], season)
            return Orders.parse(item[0], seasonal)
        if len(item) not in (3, 6, 7):
            raise ValueError(f"Each order must be {forms}; got {item!r}.")
        return Orders.checked(*item, *(0, 0, 0, season)[len(item) - 3 :])

    season = season_length or 1
    listed = [parse(tuple(item)) for item in items]
    return listed, season_length or max(x.season for x in listed)
