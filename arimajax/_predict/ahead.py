"""The verb that forecasts: its arguments, and the choice between steps and totals."""

from typing import Literal

from numpy.typing import ArrayLike

from arimajax._estimate.fitted import AnyFit, open_fitted
from arimajax._estimate.result import Fit
from arimajax._predict.forecast import predict, read_future, read_variance, warn_of_forecasts
from arimajax._predict.result import Forecast
from arimajax._predict.spans import Spans
from arimajax._predict.totals import outlook, with_paths
from arimajax._runtime.habits import known_keywords
from arimajax._runtime.inputs import MAX_LENGTH, as_integer
from arimajax._runtime.precision import untraced


@known_keywords()
def forecast(
    fit: AnyFit,
    horizon: int,
    *,
    exog: ArrayLike | None = None,
    cumulative: bool = False,
    per: int | None = None,
    variance: Literal["corrected", "ml"] = "corrected",
) -> Forecast:
    """Forecast each series from after its last column.

    The variances of a `Fit` are exact for the finite sample, and take the coefficients as known.
    Those of an `Ensemble` allow for estimation, and for the disagreement of its members.

    The mean of a total is the sum of its steps' means. Its quantiles come from 4,000 seeded paths
    where they have no closed form: under Box-Cox, GARCH or Student shocks, or near a floor. Under
    `jit` they keep the shape of a single step's, and Box-Cox is refused.

    Args:
        fit: A `Fit` or an `Ensemble`.
        horizon: The number of steps.
        exog: The future regressors, `(..., horizon, k)`, needed if the model has any.
        cumulative: Forecast the running total, such as the demand over a lead time.
        per: Forecast a total for each so many steps. The last may have fewer.
        variance: "corrected" scales `sigma2` by `nobs / (nobs - estimated coefficients)`, as R's
            forecast package does. "ml" leaves it alone, as statsmodels does.

    Returns:
        A `Forecast`, whose arrays are `(..., horizon)`, or have one entry for each total of `per`.

    Examples:
        >>> import arimajax as aj
        >>> aj.forecast(aj.apply(aj.Params(ar=[0.5]), [1.0, 4.0]), 3)
        Forecast(mean=[2. , 1. , 0.5], std=[1.    , 1.118 , 1.1456])
    """
    fit, caller = open_fitted(fit, exog)
    corrected = read_variance(variance)
    future = untraced(read_future(exog, horizon, fit))
    if per is None and not cumulative:
        result = predict(fit, future, corrected, caller, stay=True)
        warn_of_forecasts(fit, result.mean, future, caller)
        return caller.deliver(result)

    if isinstance(fit, Fit) and fit.params.box_cox is not None:
        caller.eager("Under Box-Cox a total takes its quantiles from paths on the host")
    steps = 1 if per is None else as_integer(per, "per", 1, MAX_LENGTH)
    spans = Spans.every(steps, future.shape[-2])
    spans = spans.running() if cumulative else spans
    found = outlook(fit, future, spans, corrected, caller)
    warn_of_forecasts(fit, found.steps.mean, future, caller)
    if caller.traced:
        return caller.deliver(found.totals)
    return caller.deliver(with_paths(found, fit, future, spans, corrected, caller.host))
