"""Choose and fit a model for each series."""

import dataclasses
import math
from typing import Any, Literal, NamedTuple

import jax
import numpy as np

from arimajax import stats
from arimajax._estimate.candidates import Candidates
from arimajax._estimate.estimation import Estimates
from arimajax._estimate.fit import read_box_cox
from arimajax._estimate.result import Fit, as_fit, make_fit, simplify
from arimajax._estimate.status import Status, warn_of_failures
from arimajax._filter.loglik import score
from arimajax._filter.routing import history
from arimajax._model.box_cox import transform, vanishes
from arimajax._model.mixed import mix
from arimajax._model.orders import MAX_SEASON, Orders
from arimajax._model.params import build_params
from arimajax._runtime.eager import progress_bar
from arimajax._runtime.inputs import as_choice, as_integer, as_sample
from arimajax._runtime.precision import AnyArray, Caller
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
        max_steps, tolerance: As for `fit`, for each candidate: 1000 and 1e-5.

    Example:
        >>> import arimajax as aj, numpy as np
        >>> noise = np.random.default_rng(0).normal(size=100)
        >>> aj.auto_fit([noise, noise.cumsum()], criterion="bic").orders[:, :3]
        array([[0, 0, 0],
               [0, 1, 0]], dtype=int32)
    """
    settings = Options.read({"criterion": criterion, "search": search, **options})
    caller = read_caller(y, exog, box_cox)
    y, exog, batch = as_sample(y, exog)
    found = select(y, exog, batch, season_length, box_cox, settings, 1, caller, progress)
    fit = found.fit(y, exog, 0, caller)
    warn_of_failures(np.asarray(fit.status))
    return simplify(dataclasses.replace(fit, _candidates=caller.deliver(found.candidates)))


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
    caller = Caller.of(*inputs)
    if caller.traced:
        raise TypeError(
            "A search decides what to fit as it goes, so it cannot run under jit, vmap or grad. "
            "Call it outside, and pass its Fit or parameters in."
        )
    return caller


class Selection(NamedTuple):
    """Results with the batch shape in front. All but the candidates have the ranks next."""

    estimates: Estimates
    criterion: AnyArray
    candidates: Candidates

    def fit(self, y: AnyArray, exog: AnyArray, rank: int, caller: Caller) -> Fit:
        index = (slice(None),) * (self.criterion.ndim - 1) + (rank, ...)
        return make_fit(take(self.estimates, index), y, exog, caller)


def select(
    y: AnyArray,
    exog: AnyArray,
    batch: tuple[int, ...],
    season_length: Any,
    box_cox: Any,
    options: Options,
    keep: int,
    caller: Caller,
    progress: bool,
) -> Selection:
    """The `keep` best models of each series."""
    size = math.prod(batch)
    d, D = read_differences(options, batch)
    season = _read_season(season_length, D)
    raw = _flatten(y, exog, batch)
    if box_cox is not None and not isinstance(box_cox, str):
        box_cox = np.broadcast_to(read_box_cox(box_cox, y, 1, batch), batch).reshape(size)
    budget = _WAVE_DATA.get(caller.platform, _DEVICE_WAVE_DATA)
    block = max(1, budget // (WAVE * max(raw.y.shape[1], 100) * (1 + raw.exog.shape[2])))

    parts = []
    with progress_bar(size, progress) as advance, jax.default_device(caller.place):
        for rows in np.array_split(np.arange(size), max(1, -(-size // block))):
            data = raw.take(rows)
            seasons = np.full(len(rows), season, np.int32)
            if not season:
                seasons = stats.season_length(regression_residuals(data, caller))
            power = _powers(box_cox[rows] if np.ndim(box_cox) else box_cox, data.y, seasons)
            modelled = data._replace(y=transform(data.y, None if power is None else power[:, None]))
            residuals = regression_residuals(modelled, caller)
            profile = identify(modelled, residuals, seasons, d[rows], D[rows], options)
            outcome = search(modelled, profile, options, keep, caller, advance)
            parts.append(
                outcome if power is None else _restore(outcome, data, power, options.widths, caller)
            )

    best, record = _join(parts)
    estimates = best.estimates._replace(params=mix(best.estimates.params, best.structure))
    found = Selection(estimates, best.criterion, record)
    return jax.tree.map(lambda x: x.reshape(batch + x.shape[1:]), found)


def _read_season(season_length: Any, D: AnyArray) -> int:
    """The season, or 0 if it is to be detected."""
    if isinstance(season_length, str):
        as_choice(season_length, "season_length, if not a number,", ("auto",))
        return 0
    season = as_integer(season_length, "season_length", 1, MAX_SEASON)
    if season == 1 and np.any(D > 0):
        raise ValueError("D needs a season_length of 2 or more, such as 12 for monthly data.")
    return season


def _flatten(y: AnyArray, exog: AnyArray, batch: tuple[int, ...]) -> Data:
    y, exog = history(y, exog, batch)
    size, shared = math.prod(batch), math.prod(exog.shape[:-2]) == 1
    exog = exog if shared else np.broadcast_to(exog, batch + exog.shape[-2:])
    return Data(
        np.broadcast_to(y, batch + y.shape[-1:])
        .reshape(size, y.shape[-1])
        .astype(float, copy=False),
        exog.reshape(1 if shared else size, *exog.shape[-2:]),
    )


def _powers(box_cox: Any, y: AnyArray, seasons: AnyArray) -> AnyArray:
    if not isinstance(box_cox, str):
        return box_cox
    power = np.ones(len(y))
    for season in np.unique(seasons).tolist():
        own = seasons == season
        power[own] = read_box_cox(box_cox, y[own], season, (int(own.sum()),))
    return power


def _restore(
    outcome: Outcome, data: Data, power: AnyArray, widths: Orders, caller: Caller
) -> Outcome:
    """Add the Jacobian. It depends on the differencing alone, which a series' candidates share."""
    best, record = outcome
    estimates, powers = best.estimates, np.broadcast_to(power[:, None], best.series.shape)
    plain = estimates.params
    params = build_params(widths, plain, plain.beta, plain.sigma2, plain.mean, powers)
    leader = mix(*take((params, best.structure), (slice(None), 0)))
    jacobian = score(leader, *data, power.shape, caller).log_jacobian[:, None]
    lost = vanishes(data.y.T, power)[:, None]
    params, loglik = jax.tree.map(
        lambda x: np.where(lost.T, np.nan, x.T).T, (params, estimates.loglik + jacobian)
    )
    status = np.where(lost, np.int32(Status.LOW_PRECISION), estimates.status)
    estimates = estimates._replace(params=params, loglik=loglik, status=status)
    record = dataclasses.replace(record, criterion=record.criterion - 2 * jacobian)
    return Outcome(best._replace(estimates=estimates), record)


def _join(parts: list[Outcome]) -> Outcome:
    def join(*arrays: AnyArray) -> AnyArray:
        width = max(x.shape[1] for x in arrays)
        fill = np.nan if arrays[0].dtype.kind == "f" else 0
        widths = ([(0, 0), (0, width - x.shape[1]), (0, 0)][: x.ndim] for x in arrays)
        return np.concatenate(
            [np.pad(x, w, constant_values=fill) for x, w in zip(arrays, widths, strict=True)]
        )

    return jax.tree.map(join, *parts)
