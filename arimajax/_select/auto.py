"""Choose and fit a model for each series."""

import dataclasses
import math
from typing import Any, Literal, NamedTuple

import jax
import numpy as np

from arimajax import stats
from arimajax._estimate.candidates import Candidates
from arimajax._estimate.estimation import Estimates
from arimajax._estimate.fit import is_auto, read_lambdas
from arimajax._estimate.recipe import OwnOrders, Recipe
from arimajax._estimate.result import Fit, as_fit, make_fit, own_copy, simplify
from arimajax._estimate.warning import count_lost_values, warn_of_failures
from arimajax._filter.loglik import score
from arimajax._filter.routing import history
from arimajax._model.box_cox import BoxCox, transform
from arimajax._model.mixed import mix
from arimajax._model.orders import MAX_SEASON, Orders
from arimajax._model.params import build_params
from arimajax._runtime.indexing import join_padded
from arimajax._runtime.inputs import as_choice, as_integer, as_sample
from arimajax._runtime.precision import AnyArray, Caller
from arimajax._runtime.progress import Advance, progress_bar
from arimajax._select.identify import Data, identify, read_differences, regression_residuals
from arimajax._select.moves import WAVE
from arimajax._select.options import Options
from arimajax._select.search import Outcome, search, take

# The numbers that one wave may copy. Series are searched in blocks that stay within it.
_WAVE_DATA = {"cpu": 2**25}
_DEVICE_WAVE_DATA = 2**28


def auto_fit(
    y: Any,
    season_length: int | Literal["auto"] = 1,
    *,
    exog: Any = None,
    criterion: Literal["aicc", "aic", "bic", "hqic"] = "aicc",
    search: Literal["stepwise", "grid"] = "stepwise",
    box_cox: Any = None,
    progress: bool = False,
    **options: Any,
) -> Fit:
    """Choose the orders of each series, as Hyndman and Khandakar (2008) do, and fit them.

    Tests set D and d. A search then finds the p, q, P, Q and constant with the lowest criterion.
    A series too short for any candidate gets its mean. `candidates` shows what was tried.

    Args:
        y: `(..., T)`, with NaN for a missing value, or a list of series of any lengths.
        season_length: The steps in a season, or "auto" for `stats.season_length`.
        exog: Regressors, as for `fit`. The tests then run on the residuals of the regression.
        criterion: What the search minimises.
        search: Move to the best neighbour until none is better, or try the whole grid.
        box_cox: As for `fit`.
        progress: Show a progress bar.
        **options: Any of those below.

    Keyword Args:
        d, D: A number, or one per series, in place of the test.
        constant: True or False in place of the search, which tries one only if d + D <= 1.
        max_p, max_q, max_P, max_Q, max_d, max_D: By default 5, 5, 2, 2, 2 and 1.
        max_order: The bound on p + q + P + Q: by default 5 for the grid, and none stepwise.
        max_seasonal_order, max_differences: Bounds on P + Q and d + D. None by default.
        start_p, start_q, start_P, start_Q: The first stepwise model: by default 2, 2, 1 and 1,
            with 1 for p and q below 50 values.
        max_models: The stepwise search takes no neighbours past this many models: 94.
        test, alpha: For `stats.ndiffs`: "kpss" and 0.05.
        seasonal_threshold: For `stats.nsdiffs`: 0.64.
        precision: As for `fit`.
        max_steps, tolerance: As for `fit`, for each candidate: 1000 and 1e-5.

    Example:
        >>> import arimajax as aj, numpy as np
        >>> noise = np.random.default_rng(0).normal(size=100)
        >>> aj.auto_fit([noise, noise.cumsum()], criterion="bic").orders[:, :3]
        array([[0, 0, 0],
               [0, 1, 0]], dtype=int32)
    """
    caller = read_caller(y, exog, box_cox)
    y, exog, batch, labels = as_sample(y, exog, season_length != 1)
    options = {"criterion": criterion, "search": search, **options}
    plan, given = read_search(season_length, box_cox, options, batch)
    with progress_bar(math.prod(batch), progress) as advance:
        found = select(plan, y, exog, given, 1, caller, advance)
    warn_of_failures(found.ranked(0).status)
    count_lost_values(y, exog)
    y, exog = own_copy(y, exog)
    recipe = Recipe.of(plan, batch, **given)
    return simplify(make_fit(found.ranked(0), y, exog, caller, labels, recipe, found.candidates))


def candidates(fit: Fit) -> Candidates:
    """Each model that `auto_fit` tried, with its criterion and what became of it.

    Example:
        >>> import arimajax as aj
        >>> aj.candidates(aj.auto_fit([3.0, 5.0, 4.0, 6.0]))
        (p,d,q)(P,D,Q)  constant   criterion  verdict
        (1,0,1)(0,0,0)  yes              inf  too short
        (0,0,0)(0,0,0)  yes           28.244  chosen
        (1,0,0)(0,0,0)  yes              inf  too short
        (0,0,1)(0,0,0)  yes              inf  too short
    """
    record = as_fit(fit)._candidates
    if record is None:
        raise ValueError("This Fit is not the result of a search. Pass one from arimajax.auto_fit.")
    return record


def read_caller(*inputs: Any) -> Caller:
    return Caller.of(*inputs).eager("A search decides what to fit as it goes")


def read_search(
    season_length: Any, box_cox: Any, options: dict[str, Any], batch: tuple[int, ...]
) -> tuple[OwnOrders, dict[str, AnyArray]]:
    """The settings of a search, and what is given for each series, as in a `Recipe`."""
    options = dict(options)
    d, D = options.pop("d", None), options.pop("D", None)
    settings = Options.read(options)
    given = read_differences(d, D, settings, batch) | read_lambdas(box_cox, batch)
    if isinstance(season_length, str):
        as_choice(season_length, "season_length, if not a number,", ("auto",))
    else:
        season_length = as_integer(season_length, "season_length", 1, MAX_SEASON)
    if season_length == 1 and np.any(given.get("D", 0) > 0):
        raise ValueError("D needs a season_length of 2 or more, such as 12 for monthly data.")
    return OwnOrders(season_length, settings.changed(), is_auto(box_cox)), given


class Selection(NamedTuple):
    """Results with the batch shape in front. All but the candidates have the ranks next."""

    estimates: Estimates
    criterion: AnyArray
    candidates: Candidates

    def ranked(self, rank: int) -> Estimates:
        return take(self.estimates, (slice(None),) * (self.criterion.ndim - 1) + (rank, ...))


def select(
    plan: OwnOrders,
    y: AnyArray,
    exog: AnyArray,
    given: dict[str, AnyArray],
    keep: int,
    caller: Caller,
    advance: Advance,
) -> Selection:
    """The `keep` best models of each series."""
    batch = np.broadcast_shapes(y.shape[:-1], exog.shape[:-2])
    size, options, raw = math.prod(batch), Options(**dict(plan.options)), flatten(y, exog, batch)
    given, unset = flatten_given(given, batch), np.full(size, np.nan)
    d, D = (np.nan_to_num(given.get(name, unset), nan=-1).astype(np.int32) for name in "dD")
    season = 0 if plan.season_length == "auto" else plan.season_length
    budget = _WAVE_DATA.get(caller.platform, _DEVICE_WAVE_DATA)
    block = max(1, budget // (WAVE * max(raw.y.shape[1], 100) * (1 + raw.exog.shape[2])))

    parts = []
    with jax.default_device(caller.place):
        for rows in np.array_split(np.arange(size), max(1, -(-size // block))):
            data = raw.take(rows)
            seasons = np.full(len(rows), season, np.int32)
            if not season:
                seasons = stats.season_length(regression_residuals(data, caller))
            power = powers(plan, take(given, rows), data.y, seasons)
            box_cox = _transformation(data.y, power, np.False_, caller)
            modelled = _transformed(data, box_cox)
            residuals = regression_residuals(modelled, caller)
            profile = identify(modelled, residuals, seasons, d[rows], D[rows], options)
            if box_cox is not None and options.constant is False:
                box_cox = _transformation(data.y, power, profile.d + profile.D == 0, caller)
                modelled = _transformed(data, box_cox)
            # Without a constant, a transformed series would revert to 1, whatever its units.
            profile = profile._replace(needs_level=profile.needs_level | (box_cox is not None))
            outcome = search(modelled, profile, options, keep, caller, advance)
            parts.append(
                _restore(outcome, data, box_cox, options.widths, caller) if box_cox else outcome
            )

    best, record = jax.tree.map(join_padded, *parts)
    estimates = best.estimates._replace(params=mix(best.estimates.params, best.structure))
    found = Selection(estimates, best.criterion, record)
    return jax.tree.map(lambda x: x.reshape(batch + x.shape[1:]), found)


def flatten(y: AnyArray, exog: AnyArray, batch: tuple[int, ...]) -> Data:
    y, exog = history(y, exog, batch)
    size, shared = math.prod(batch), math.prod(exog.shape[:-2]) == 1
    exog = exog if shared else np.broadcast_to(exog, batch + exog.shape[-2:])
    return Data(
        np.broadcast_to(y, batch + y.shape[-1:])
        .reshape(size, y.shape[-1])
        .astype(float, copy=False),
        exog.reshape(1 if shared else size, *exog.shape[-2:]),
    )


def flatten_given(given: dict[str, AnyArray], batch: tuple[int, ...]) -> dict[str, AnyArray]:
    return {
        name: np.broadcast_to(x, batch + core).reshape(math.prod(batch), *core)
        for name, x in given.items()
        for core in [x.shape[len(batch) :]]
    }


def powers(plan: OwnOrders, given: dict[str, AnyArray], y: AnyArray, seasons: AnyArray) -> AnyArray:
    """None, or the lambda of each row of `y`."""
    if not plan.auto_box_cox:
        return given.get("box_cox")
    power = np.ones(len(y))
    for season in np.unique(seasons).tolist():
        power[seasons == season] = stats.box_cox_lambda(y[seasons == season], season)
    return power


def _transformation(
    y: AnyArray, power: AnyArray | None, levelless: AnyArray, caller: Caller
) -> BoxCox | None:
    return None if power is None else BoxCox.choose(y.T, power, levelless, False, caller.dtype)


def _transformed(data: Data, box_cox: BoxCox | None) -> Data:
    return data._replace(y=transform(data.y, box_cox and box_cox.over_time()))


def _restore(
    outcome: Outcome, data: Data, box_cox: BoxCox, widths: Orders, caller: Caller
) -> Outcome:
    """Add the Jacobian. It depends on the differencing alone, which a series' candidates share."""
    best, record = outcome
    estimates, plain = best.estimates, best.estimates.params
    each = BoxCox(*(np.broadcast_to(x[:, None], best.series.shape) for x in box_cox))
    params = build_params(widths, plain, plain.beta, plain.sigma2, plain.mean, each)
    leader = mix(*take((params, best.structure), (slice(None), 0)))
    jacobian = score(leader, *data, data.y.shape[:1], caller).log_jacobian[:, None]
    estimates = estimates._replace(params=params, loglik=estimates.loglik + jacobian)
    record = dataclasses.replace(record, criterion=record.criterion - 2 * jacobian)
    return Outcome(best._replace(estimates=estimates), record)
