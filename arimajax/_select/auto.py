"""Choose and fit a model for each series."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from arimajax._estimate.candidates import Candidates
from arimajax._estimate.fit import fit_model, read_box_cox
from arimajax._estimate.noise import Tails, Volatility, with_noise
from arimajax._estimate.recipe import Model
from arimajax._estimate.result import Fit, as_fit
from arimajax._filter.panel import Panel
from arimajax._model.orders import MAX_SEASON
from arimajax._runtime.habits import known_keywords
from arimajax._runtime.inputs import as_choice, as_integer, as_sample
from arimajax._runtime.precision import AnyArray, Caller
from arimajax._select.identify import read_differences
from arimajax._select.model import Cleaned, Search
from arimajax._select.options import SEARCH_OPTIONS, Options


@known_keywords(SEARCH_OPTIONS)
def auto_fit(
    y: ArrayLike,
    season_length: int | Literal["auto"] = 1,
    *,
    exog: ArrayLike | None = None,
    criterion: Literal["aicc", "aic", "bic", "hqic"] = "aicc",
    search: Literal["stepwise", "grid"] = "stepwise",
    box_cox: ArrayLike | None = None,
    noise: Tails = "normal",
    volatility: Volatility = None,
    outliers: bool = False,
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
        noise, volatility: As for `fit`. The orders are chosen by the Gaussian likelihood.
        outliers: Fit the series as `find_shocks` cleans them. The `Fit` then holds those.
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
        precision, kernel: As for `fit`.
        max_steps, tolerance: As for `fit`, for each candidate: 1000 and 1e-5.

    Returns:
        A `Fit` with the batch shape `(...)`, whose `orders` differ from series to series.

    Examples:
        >>> import arimajax as aj, numpy as np
        >>> noise = np.random.default_rng(0).normal(size=100)
        >>> aj.auto_fit([noise, noise.cumsum()], criterion="bic").orders[:, :3]
        array([[0, 0, 0],
               [0, 1, 0]], dtype=int32)
    """
    caller = read_caller(y, exog, box_cox)
    y, exog, batch, labels = as_sample(
        y, exog, season_length != 1, fetch=False, ragged=not caller.uses_jax
    )
    options = {"criterion": criterion, "search": search, **options}
    model, given = read_search(season_length, options, batch)
    panel = Panel.of(y, exog).knowing(given=given)
    chosen, panel = read_box_cox(box_cox, model, panel)
    chosen = with_cleaning(with_noise(chosen, noise, volatility), outliers)
    return fit_model(chosen, panel, caller, labels, progress)


def candidates(fit: Fit) -> Candidates:
    """Each model that `auto_fit` tried, with its criterion and what became of it.

    Args:
        fit: From `auto_fit`.

    Returns:
        The `Candidates`, with the batch shape in front. Those of one series print as a table.

    Examples:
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


def with_cleaning(model: Model[Fit], outliers: object) -> Model[Fit]:
    as_choice(outliers, "outliers", (True, False))
    return Cleaned(model) if outliers else model


def read_caller(*inputs: Any) -> Caller:
    return Caller.of(*inputs).eager("A search decides what to fit as it goes")


def read_search(
    season_length: Any, options: dict[str, Any], batch: tuple[int, ...]
) -> tuple[Search, dict[str, AnyArray]]:
    """The settings of a search, and what is given for each series, as in a `Recipe`."""
    options = dict(options)
    d, D = options.pop("d", None), options.pop("D", None)
    settings = Options.read(options)
    given = read_differences(d, D, settings, batch)
    season_length = read_season(season_length)
    if season_length == 1 and np.any(given.get("D", 0) > 0):
        raise ValueError("D needs a season_length of 2 or more, such as 12 for monthly data.")
    return Search(season_length, settings.changed()), given


def read_season(season_length: object) -> int | str:
    if not isinstance(season_length, str):
        return as_integer(season_length, "season_length", 1, MAX_SEASON)
    as_choice(season_length, "season_length, if not a number,", ("auto",))
    return season_length
