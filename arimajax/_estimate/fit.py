"""Estimate a model of given orders for each series."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import jax
import numpy as np
import optax

from arimajax._estimate.estimation import Estimates, FitJob, Given
from arimajax._estimate.fixed import NAMES, Fixed, fixed_leaves, read_fixed
from arimajax._estimate.implicit import with_derivatives
from arimajax._estimate.recipe import GivenOrders, Recipe
from arimajax._estimate.regression import Design
from arimajax._estimate.result import Fit, make_fit, own_copy
from arimajax._estimate.warning import count_lost_values, warn_of_failures
from arimajax._filter.routing import GAP_ROUTES, history, route
from arimajax._model.box_cox import MAX_LAMBDA
from arimajax._model.mixed import AnyParams, as_params
from arimajax._model.orders import Orders
from arimajax._model.params import Params, align_params, batch_shape, orders_of, resized_arma
from arimajax._model.polynomials import Arma
from arimajax._optimize.driver import Limits
from arimajax._runtime.batch import align, run_batch
from arimajax._runtime.inputs import as_array, as_choice, as_integer, as_sample, check_broadcasts
from arimajax._runtime.job import Rows
from arimajax._runtime.precision import AnyArray, Caller, resolution, untraced
from arimajax._runtime.progress import Advance, progress_bar
from arimajax.stats._guerrero import box_cox_lambda

PRECISIONS = "float64", "float32"


def fit(
    y: Any,
    order: Sequence[int],
    seasonal_order: Sequence[int] | None = None,
    *,
    exog: Any = None,
    constant: bool | None = None,
    method: Literal["ml", "css"] = "ml",
    init: AnyParams | Fit | None = None,
    fixed: Params | Mapping[str, Any] | None = None,
    optimizer: optax.GradientTransformation | None = None,
    box_cox: Any = None,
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
        precision: "float32" searches in float32 to a tolerance of about 1e-3, and then checks and,
            if need be, finishes each series in float64.
        kernel: "pallas" runs the filter's time loop as one GPU kernel. It is experimental, has not
            been run on a GPU, and is only interpreted elsewhere.
        max_steps: The most evaluations from each starting point.
        tolerance: A run has converged once it expects to gain less log-likelihood than this.
        progress: Show a progress bar.

    Example:
        >>> import arimajax as aj, numpy as np
        >>> y = np.random.default_rng(0).normal(size=(100, 60)).cumsum(-1)
        >>> aj.fit(y, order=(0, 1, 1))
        Fit(ARIMA(0,1,1), shape=(100,), 100 converged)
    """
    held = fixed_leaves(fixed)
    plan = read_plan(
        order, seasonal_order, box_cox, held, constant, method, precision, max_steps, tolerance
    )
    if optimizer is not None and not isinstance(optimizer, optax.GradientTransformation):
        raise TypeError(
            f"optimizer must be an optax optimiser, such as optax.adam(0.05); got {optimizer!r}."
        )
    as_choice(kernel, "kernel", ("scan", "pallas"))
    if kernel == "pallas" and optimizer is not None:
        raise ValueError('kernel="pallas" needs the built-in optimiser. Leave optimizer out.')
    caller = Caller.of(y, exog)
    others = init, box_cox, held
    caller = Caller.of(y, exog, others) if Caller.of(others).traced else caller
    y, exog, batch, labels = as_sample(y, exog, plan.orders.season > 1)
    given = read_lambdas(box_cox, batch) | read_fixed(held, plan.orders, exog.shape[-1], batch)
    start = _read_init(init, plan.orders, batch)
    with progress_bar(math.prod(batch), progress and not caller.traced) as advance:
        estimates = estimate(plan, y, exog, given, caller, advance, start, optimizer, kernel)
    if not caller.traced:
        warn_of_failures(estimates.status)
        count_lost_values(y, exog)
    y, exog = own_copy(y, exog)
    return make_fit(estimates, y, exog, caller, labels, Recipe.of(plan, batch, **given))


def estimate(
    plan: GivenOrders,
    y: AnyArray,
    exog: AnyArray,
    given: dict[str, AnyArray],
    caller: Caller,
    advance: Advance,
    init: Arma | None = None,
    optimizer: optax.GradientTransformation | None = None,
    kernel: str = "scan",
) -> Estimates:
    """`fit`, on checked inputs. `given` is as in a `Recipe`."""
    batch = np.broadcast_shapes(y.shape[:-1], exog.shape[:-2])
    inputs = {name: x for name, x in given.items() if name in NAMES} | {"y": y, "exog": exog}
    y, exog, given, init = jax.tree.map(_constant, (y, exog, given, init))
    power, fixed = given.get("box_cox"), Fixed.of(given, plan.orders, exog.shape[-1], batch)
    if plan.auto_box_cox:
        power = align(untraced(box_cox_lambda(y, plan.orders.season)), 0, batch)
    rounded = isinstance(y, jax.core.Tracer) and y.dtype.itemsize < 8
    jobs = [
        FitJob(
            design=Design(plan.orders, plan.constant, gaps, resolution(exog)),
            regressors=exog.shape[-1],
            exact=plan.method == "ml",
            optimizer=optimizer,
            limits=Limits(plan.tolerance, plan.max_steps),
            dtype=caller.dtype,
            lost_resolution=resolution(y) if rounded else 0.0,
            slots=fixed.most_free if fixed and sum(plan.orders.sizes) else None,
            float32=plan.precision == "float32",
            fused=kernel == "pallas",
        )
        for gaps in GAP_ROUTES
    ]
    rows = Rows(history(y, exog, batch), Given(init, power, None, None, fixed))
    estimates = run_batch(jobs, rows, route(y, exog), batch, caller, advance=advance)
    if not caller.traced:
        return estimates
    return with_derivatives(estimates, inputs, plan.method == "ml", caller)


def _constant(x: AnyArray) -> AnyArray:
    return jax.lax.stop_gradient(x) if isinstance(x, jax.core.Tracer) else x


def read_plan(
    order: Any,
    seasonal_order: Any,
    box_cox: Any,
    fixed: dict[str, AnyArray],
    constant: Any = None,
    method: Any = "ml",
    precision: Any = "float64",
    max_steps: Any = 1000,
    tolerance: Any = 1e-7,
) -> GivenOrders:
    orders = Orders.parse(order, seasonal_order)
    as_choice(constant, "constant", (None, True, False))
    as_choice(method, "method", ("ml", "css"))
    as_choice(precision, "precision", PRECISIONS)
    has_mean = "mean" in fixed or not orders.lags if constant is None else bool(constant)
    if "mean" in fixed and not has_mean:
        raise ValueError("fixed has a mean, but constant=False leaves the model without one.")
    tolerance, max_steps = read_limits(max_steps, tolerance)
    return GivenOrders(
        orders, has_mean, str(method), max_steps, tolerance, str(precision), is_auto(box_cox)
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


def is_auto(box_cox: Any) -> bool:
    if isinstance(box_cox, str | bool):
        as_choice(box_cox, "box_cox, if not a lambda such as 0 or 0.5,", (None, "auto"))
    return isinstance(box_cox, str)


def read_lambdas(box_cox: Any, batch: tuple[int, ...]) -> dict[str, AnyArray]:
    """Any lambdas that were given, as in a `Recipe`."""
    if box_cox is None or is_auto(box_cox):
        return {}
    power = untraced(as_array(box_cox, "box_cox"))
    if isinstance(power, np.ndarray) and not np.all(np.abs(power) <= MAX_LAMBDA):
        raise ValueError(f"box_cox must be from {-MAX_LAMBDA:g} to {MAX_LAMBDA:g}; got {box_cox}.")
    check_broadcasts("box_cox", power.shape, batch)
    return {"box_cox": align(power, 0, batch)}
