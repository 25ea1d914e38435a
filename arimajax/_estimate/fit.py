"""Estimate a model of given orders for each series."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import optax
from numpy.typing import ArrayLike

from arimajax._estimate.by_length import fit_by_length
from arimajax._estimate.fitted import Fitted
from arimajax._estimate.fixed import fixed_leaves, read_fixed
from arimajax._estimate.models import Arima, Transformed
from arimajax._estimate.noise import Tails, Volatility, with_noise
from arimajax._estimate.recipe import Model
from arimajax._estimate.result import Fit
from arimajax._estimate.warning import count_lost_values, warn_of_failures
from arimajax._filter.panel import Panel
from arimajax._model.box_cox import MAX_LAMBDA
from arimajax._model.mixed import AnyParams, as_params
from arimajax._model.orders import Orders
from arimajax._model.params import Params, align_params, batch_shape, orders_of, resized_arma
from arimajax._model.polynomials import Arma
from arimajax._optimize.driver import Limits
from arimajax._runtime.batch import align
from arimajax._runtime.habits import known_keywords
from arimajax._runtime.inputs import as_array, as_choice, as_integer, as_sample, check_broadcasts
from arimajax._runtime.labels import Labels
from arimajax._runtime.precision import AnyArray, Caller, untraced
from arimajax._runtime.progress import progress_bar

PRECISIONS = "float64", "float32"
KERNELS = "scan", "pallas"


@known_keywords()
def fit(
    y: ArrayLike,
    order: Sequence[int],
    seasonal_order: Sequence[int] | None = None,
    *,
    exog: ArrayLike | None = None,
    constant: bool | None = None,
    method: Literal["ml", "css"] = "ml",
    init: AnyParams | Fit | None = None,
    fixed: Params | Mapping[str, Any] | None = None,
    optimizer: optax.GradientTransformation | None = None,
    box_cox: ArrayLike | None = None,
    noise: Tails = "normal",
    volatility: Volatility = None,
    precision: Literal["float64", "float32"] = "float64",
    kernel: Literal["scan", "pallas"] = "scan",
    max_steps: int = 1000,
    tolerance: float = 1e-7,
    progress: bool = False,
) -> Fit:
    """Fit a regression with seasonal ARIMA errors to each series.

    A series that cannot be fitted gets a `Status` and NaN results, and leaves the others alone.

    Args:
        y: `(..., T)`, with NaN for a missing value, or a list of series of any lengths.
        order: `(p, d, q)`.
        seasonal_order: `(P, D, Q, season_length)`.
        exog: Regressors, `(..., T, k)`; `(T, k)` or `(T,)` if all series share them. One that is
            redundant for a series is dropped there, with a coefficient of 0.
        constant: Whether to estimate `mean`. By default, only if nothing is differenced.
        method: Exact maximum likelihood, or the conditional sum of squares.
        init: A warm start with the same orders. Only its ARMA coefficients matter. It replaces the
            search over several starts, except for series where it is NaN.
        fixed: Coefficients to hold, with NaN for those to estimate, as a dict such as
            `{"ar": [nan, 0, nan]}` or as `Params`. They broadcast against the batch. `sigma2` is
            always estimated.
        optimizer: Any optax optimiser, in place of the built-in BFGS. Each series has its own.
        box_cox: Model a power of `y`: a lambda, or one per series, where 0 is the logarithm; or
            "auto" for `stats.box_cox_lambda`. Results come back on the original scale.
        noise: "t" gives the shocks the tails of Student's t, and estimates `degrees`.
        volatility: "garch" gives them a GARCH(1,1) variance, and estimates `arch` and `garch`.
            With either, all parameters are estimated jointly, starting from the Gaussian fit that
            `init`, `optimizer`, `precision`, `kernel` and `tolerance` apply to.
        precision: "float32" searches in float32 to a tolerance of about 1e-3, and then checks and,
            if need be, finishes each series in float64.
        kernel: "pallas" runs each evaluation of the likelihood as one GPU kernel. It has not been
            run on a GPU, and is only interpreted elsewhere.
        max_steps: The most evaluations from each starting point.
        tolerance: A run has converged once it expects to gain less log-likelihood than this.
        progress: Show a progress bar.

    Returns:
        A `Fit` with the batch shape `(...)`.

    Examples:
        >>> import arimajax as aj, numpy as np
        >>> y = np.random.default_rng(0).normal(size=(100, 60)).cumsum(-1)
        >>> aj.fit(y, order=(0, 1, 1))
        Fit(ARIMA(0,1,1), shape=(100,), 100 converged)
    """
    held = fixed_leaves(fixed)
    arima = read_arima(
        order, seasonal_order, held, constant, method, precision, kernel, max_steps, tolerance
    )
    if optimizer is not None and not isinstance(optimizer, optax.GradientTransformation):
        raise TypeError(
            f"optimizer must be an optax optimiser, such as optax.adam(0.05); got {optimizer!r}."
        )
    if kernel == "pallas" and optimizer is not None:
        raise ValueError('kernel="pallas" needs the built-in optimiser. Leave optimizer out.')
    caller = Caller.of(y, exog)
    others = init, box_cox, held
    caller = Caller.of(y, exog, others) if Caller.of(others).traced else caller
    seasonal, ragged = arima.orders.season > 1, not caller.uses_jax
    y, exog, batch, labels = as_sample(y, exog, seasonal, fetch=False, ragged=ragged)
    given, start = (
        read_fixed(held, arima.orders, exog.shape[-1], batch),
        _read_init(init, arima.orders, batch),
    )
    model = dataclasses.replace(arima, optimizer=optimizer)
    panel = Panel.of(y, exog).knowing(given=given, start=start)
    whole, panel = read_box_cox(box_cox, model, panel)
    return fit_model(with_noise(whole, noise, volatility), panel, caller, labels, progress)


def fit_model[Kind: Fitted](
    model: Model[Kind], panel: Panel, caller: Caller, labels: Labels, progress: bool
) -> Kind:
    """What `fit`, `auto_fit` and `ensemble_fit` do once they have checked their arguments."""
    with progress_bar(panel.size, progress and not caller.traced) as advance:
        if caller.traced:
            return model.fit(panel, caller, advance)._handed_over(caller, labels)
        if (ragged := panel.ragged) is None:
            parts, found = [panel], model.fit(panel.knowing(routes=panel.routes()), caller, advance)
        else:
            parts, found = fit_by_length(model, panel, ragged.lengths, caller, advance)
        result = found._handed_over(caller, labels, copy=ragged is None)
    warn_of_failures(found.status, type(found).__name__)
    count_lost_values(*parts)
    return result


def read_arima(
    order: Any,
    seasonal_order: Any,
    fixed: dict[str, AnyArray],
    constant: Any = None,
    method: Any = "ml",
    precision: Any = "float64",
    kernel: Any = "scan",
    max_steps: Any = 1000,
    tolerance: Any = 1e-7,
) -> Arima:
    orders = Orders.parse(order, seasonal_order)
    as_choice(constant, "constant", (None, True, False))
    as_choice(method, "method", ("ml", "css"))
    as_choice(precision, "precision", PRECISIONS)
    as_choice(kernel, "kernel", KERNELS)
    has_mean = "mean" in fixed or not orders.lags if constant is None else bool(constant)
    if "mean" in fixed and not has_mean:
        raise ValueError("fixed has a mean, but constant=False leaves the model without one.")
    tolerance, max_steps = read_limits(max_steps, tolerance)
    return Arima(
        orders, has_mean, str(method), max_steps, tolerance, str(precision), kernel=str(kernel)
    )


def read_limits(max_steps: Any, tolerance: Any) -> Limits:
    if not isinstance(tolerance, int | float) or not tolerance > 0:
        raise ValueError(f"tolerance must be a positive number, such as 1e-7; got {tolerance!r}.")
    return Limits(float(tolerance), as_integer(max_steps, "max_steps", 1, 1_000_000))


def _read_init(init: Any, orders: Orders, batch: tuple[int, ...]) -> Arma | None:
    if init is None:
        return None
    params = as_params(
        init.params if isinstance(init, Fit) else init, "init must be a Params or a Fit"
    )
    sizes = orders_of(params).sizes if isinstance(params, Params) else orders.sizes
    if sizes != orders.sizes:
        raise ValueError(
            f"For {orders}, init needs {orders.sizes} coefficients in ar, ma, seasonal_ar and "
            f"seasonal_ma; got {sizes}."
        )
    check_broadcasts("init", batch_shape(params), batch)
    return resized_arma(align_params(untraced(params), batch), orders)


def read_box_cox(
    box_cox: ArrayLike | None, model: Model[Fit], panel: Panel
) -> tuple[Model[Fit], Panel]:
    """The model within any transformation, and the panel with any lambdas that were given."""
    if box_cox is None:
        return model, panel
    if isinstance(box_cox, str | bool):
        as_choice(box_cox, "box_cox, if not a lambda such as 0 or 0.5,", (None, "auto"))
        return Transformed(model, True), panel
    power = untraced(as_array(box_cox, "box_cox"))
    if isinstance(power, np.ndarray) and not np.all(np.abs(power) <= MAX_LAMBDA):
        raise ValueError(f"box_cox must be from {-MAX_LAMBDA:g} to {MAX_LAMBDA:g}; got {box_cox}.")
    check_broadcasts("box_cox", power.shape, panel.shape)
    given = (panel.facts.given or {}) | {"box_cox": align(power, 0, panel.shape)}
    return Transformed(model, False), panel.knowing(given=given)
