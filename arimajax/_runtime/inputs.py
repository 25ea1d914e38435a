"""Turn what users pass into arrays, or say what to pass instead."""

import numbers
import operator
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from arimajax._runtime.labels import Labels, is_pandas, unlabel
from arimajax._runtime.precision import AnyArray, is_float, namespace, untraced
from arimajax._runtime.ragged import Ragged, can_share_an_array
from arimajax._runtime.timeline import Timeline

MAX_LENGTH = 10_000_000
MAX_REGRESSORS = 500
# Up to this many numbers, padding a list costs less than the programs for fitting it in parts.
_ALWAYS_PADDED = 2**23


def as_array(value: Any, name: str) -> AnyArray:
    """A real array. JAX arrays stay JAX's, and floats keep their type.

    Masked values become NaN. Pandas labels are refused unless they are row numbers or even steps.
    """
    if isinstance(value, Ragged):
        return value
    if isinstance(value, list | tuple):
        leaves = jax.tree.leaves(value)
        examples = dict(zip(map(type, leaves), leaves, strict=True)).values()
        if any(is_pandas(x) or np.ma.isMaskedArray(x) for x in examples):
            value = jax.tree.map(lambda x: as_array(x, name), value)
        if any(isinstance(x, jax.Array) for x in examples):
            value = jax.numpy.asarray(value)
    elif is_pandas(value) and (timeline := Timeline.of(value.index, name)):
        timeline.check_steps(name, seasonal=False)
    elif isinstance(value, np.ma.MaskedArray) and value.dtype == object:
        value = value.filled(np.nan)
    try:
        x = value if isinstance(value, jax.Array | np.ma.MaskedArray) else np.asarray(value)
        if x.dtype == object and not any(isinstance(item, str | bytes) for item in np.ravel(x)):
            x = np.asarray(value, np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"{name} must be an array of real numbers, with NaN for a missing value: {error}"
        ) from error
    if not (is_float(x) or x.dtype.kind in "biu"):
        raise TypeError(
            f"{name} must hold real numbers, with NaN for a missing value; got type {x.dtype}."
        )
    if not is_float(x) or x.dtype.itemsize > 8:
        x = x.astype(float)
    return np.asarray(x.filled(np.nan)) if isinstance(x, np.ma.MaskedArray) else x


def as_integer(value: Any, name: str, low: int, high: int) -> int:
    if isinstance(value, jax.core.Tracer):
        raise TypeError(f"{name} fixes the shape of the computation. Pass it as a static argument.")
    if isinstance(value, bool) or not hasattr(value, "__index__") or np.ndim(value):
        raise TypeError(f"{name} must be an integer; got {value!r}.")
    number = operator.index(value)
    if not low <= number <= high:
        raise ValueError(f"{name} must be from {low:,} to {high:,}; got {number:,}.")
    return number


def as_choice(value: Any, name: str, choices: Sequence[Any]) -> None:
    if np.ndim(value) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def as_number(value: Any, name: str, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number; got {value!r}.")
    if not low <= float(value) <= high:
        raise ValueError(f"{name} must be from {low:g} to {high:g}; got {value!r}.")
    return float(value)


def read_names(names: Any, count: int, name: str, form: str = "{}") -> list[str]:
    """Labels as text. Without any, they are numbered from 0."""
    if names is None:
        return [form.format(index) for index in range(count)]
    labels = [names] if isinstance(names, str) else list(map(str, names))
    if len(labels) != count:
        raise ValueError(f"{name} needs {count:,} name(s); got {len(labels):,}.")
    return labels


def as_fractions(value: Any, name: str, example: str) -> AnyArray:
    fractions = np.asarray(as_array(value, name), np.float64)
    if fractions.ndim > 1 or not np.all((fractions > 0) & (fractions < 1)):
        raise ValueError(
            f"{name} must be a fraction strictly between 0 and 1, such as {example}; got {value!r}."
        )
    return fractions


def normal_quantiles(fractions: AnyArray) -> AnyArray:
    return np.asarray(np.vectorize(NormalDist().inv_cdf, otypes=[float])(fractions))


def interval_half_width(level: ArrayLike) -> AnyArray:
    """In standard deviations, for a level or a sequence of them."""
    return -normal_quantiles((1 - as_fractions(level, "level", "0.95 for a 95% interval")) / 2)


def as_series(y: ArrayLike, seasonal: bool = False, *, ragged: bool = False) -> AnyArray:
    """`y` as (..., T). `seasonal` tells whether a skipped period would put a season out of step.

    With `ragged`, a list that would be mostly padding gives a `Ragged`.
    """
    y = unlabel(y, None, seasonal)[0]
    lengths = _lengths(y, 1)
    y = as_array(y, "y") if lengths is None else _pad_left(y, lengths, "y", ragged)
    if y.ndim == 0:
        raise ValueError("y must have shape (..., T), with time last; got a single number.")
    check_length(y.shape[-1])
    return y


def as_sample(
    y: ArrayLike,
    exog: ArrayLike | None,
    seasonal: bool,
    *,
    fetch: bool = True,
    ragged: bool = False,
) -> tuple[AnyArray, AnyArray, tuple[int, ...], Labels]:
    """Data to estimate from, their batch shape and their labels.

    `fetch` is as for `untraced`, and `ragged` as for `as_series`.
    """
    y, exog, labels = unlabel(y, exog, seasonal)
    y, exog = untraced(as_data(y, exog, ragged=ragged), fetch)
    if y.ndim == 2 and y.shape[0] > 1 and y.shape[1] == 1:
        raise ValueError(
            f"y is a column of shape {y.shape}, but time must be the last axis. Pass y[:, 0]."
        )
    return y, exog, broadcast_batches(y=y.shape[:-1], exog=exog.shape[:-2]), labels


def as_data(
    y: ArrayLike, exog: ArrayLike | None, *, ragged: bool = False
) -> tuple[AnyArray, AnyArray]:
    """`y` as (..., T) and `exog` as (..., T, k), where k is 0 without regressors."""
    given, y = y, as_series(y, ragged=ragged)
    exog_lengths = _lengths(exog, 2)
    if exog_lengths and exog_lengths != (_lengths(given, 1) or exog_lengths):
        raise ValueError(
            "As a list, exog needs one (T, k) array per series, as long as that series."
        )
    if exog_lengths:
        exog = _pad_left(exog, exog_lengths, "exog", isinstance(y, Ragged))
    exog = as_regressors(exog, y.shape[-1], "time step")
    return np.asarray(y) if isinstance(y, Ragged) and exog.ndim > 3 else y, exog


def as_regressors(
    exog: ArrayLike | None, steps: int, step_name: str, count: int | None = None
) -> AnyArray:
    """`exog` as (..., steps, k), where k must be `count` if that is given."""
    x = np.zeros((steps, 0)) if exog is None else as_array(exog, "exog")
    given = x.shape
    x = x[:, None] if x.ndim == 1 else x
    if x.ndim == 0 or x.shape[-2] != steps:
        hint = (
            " For one regressor per series, pass exog[..., None]; for regressors in rows, exog.T."
        )
        raise ValueError(
            f"exog must have one row per {step_name}: shape (..., {steps}, k), or ({steps},) for "
            f"one shared regressor. Got {given}.{hint if given[-1:] == (steps,) else ''}"
        )
    if x.shape[-1] > MAX_REGRESSORS:
        raise ValueError(f"exog may have at most {MAX_REGRESSORS} regressors; got {x.shape[-1]:,}.")
    if count is not None and x.shape[-1] != count:
        wanted = f"Pass exog with shape (..., {steps}, {count})" if count else "Leave exog out"
        got = "none" if exog is None else f"shape {given}"
        raise ValueError(f"The model has {count} regressor(s). {wanted}; got {got}.")
    return x


def broadcast_batches(**shapes: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        listed = ", ".join(f"{name} has {shape}" for name, shape in shapes.items() if shape)
        raise ValueError(
            f"The batch shapes must broadcast against each other, but {listed}."
        ) from None


def check_broadcasts(name: str, shape: tuple[int, ...], batch: tuple[int, ...]) -> None:
    if broadcast_batches(**{"y": batch, name: shape}) != batch:
        raise ValueError(f"{name} must broadcast to the batch shape {batch}; got {shape}.")


def check_length(length: int) -> None:
    if length > MAX_LENGTH:
        raise ValueError(f"A series may have at most {MAX_LENGTH:,} points; got {length:,}.")


def _lengths(value: Any, ndim: int) -> list[int] | None:
    """The lengths of the items, if `value` is a list of arrays with `ndim` axes each."""
    objects = getattr(value, "dtype", None) == np.dtype(object) and np.ndim(value) == 1
    if not (isinstance(value, list | tuple) or objects):
        return None
    return list(map(len, value)) if set(map(_ndim, value)) <= {ndim} else None


def _is_plain(x: Any) -> bool:
    """Whether `x` needs no conversion. A list may hold millions of series, so this is quick."""
    return type(x) is np.ndarray and x.dtype.char == "d"


def _ndim(x: Any) -> int:
    return int(x.ndim if type(x) is np.ndarray else np.ndim(x))


def _pad_left(items: Any, lengths: list[int], name: str, ragged: bool) -> AnyArray:
    length = max(lengths, default=0)
    check_length(length)
    arrays = [x if _is_plain(x) else as_array(x, name) for x in items]
    trailing = {x.shape[1:] for x in arrays} or {()}
    if len(trailing) > 1:
        raise ValueError(f"Every array in {name} must have the same number of columns.")
    kinds = set(map(type, arrays))
    if not arrays:
        return np.zeros((0, 0))
    if any(issubclass(kind, jax.core.Tracer) for kind in kinds):
        dtype = max({x.dtype for x in arrays}, key=lambda dtype: dtype.itemsize)
        xp, padding = namespace(*arrays), np.full((length, *trailing.pop()), np.nan, dtype)
        return xp.stack([xp.concatenate([padding[len(x) :], x]) for x in arrays])
    series = Ragged.of(arrays)
    kept = ragged and kinds == {np.ndarray} and series.size > _ALWAYS_PADDED
    return series if kept and not can_share_an_array(series.lengths) else np.asarray(series)
