"""Changes from one step to a later one, and the way back."""

from collections.abc import Callable, Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import ArrayLike

from arimajax._model.orders import MAX_LAG
from arimajax._model.polynomials import resize
from arimajax._runtime.batch import align, last_steps, map_series
from arimajax._runtime.inputs import as_integer, as_series, broadcast_batches
from arimajax._runtime.job import Job, Rows, at_least_one_step
from arimajax._runtime.precision import AnyArray, Caller, namespace, untraced
from arimajax._runtime.sizes import Target

Lag = int | Sequence[int]
Combine = Callable[[AnyArray, AnyArray], AnyArray]


def difference(y: ArrayLike, lag: Lag = 1) -> AnyArray:
    """y_t - y_(t-lag), in the shape of `y`, with NaN where either is missing.

    Several lags apply in turn: (1, 1) is the second difference, and (1, 12) the airline model's.

    Args:
        y: `(..., T)`, with NaN for a missing value, or a list of series of any lengths.
        lag: The steps between the two values.

    Returns:
        An array with the shape of `y`.

    Examples:
        >>> import arimajax as aj
        >>> aj.stats.difference([1, 4, 9, 16], (1, 1))
        array([nan, nan,  2.,  2.])
    """
    return _changes(_subtract, y, lag)


def percent_change(y: ArrayLike, lag: int = 1) -> AnyArray:
    """y_t / y_(t-lag) - 1, as a fraction. It is NaN after a zero.

    Args:
        y: `(..., T)`, with NaN for a missing value, or a list of series of any lengths.
        lag: The steps between the two values.

    Returns:
        An array with the shape of `y`.

    Examples:
        >>> import arimajax as aj
        >>> aj.stats.percent_change([4, 5])
        array([ nan, 0.25])
    """
    return _changes(_growth, y, lag)


def log_returns(y: ArrayLike, lag: int = 1) -> AnyArray:
    """log(y_t / y_(t-lag)). A value that is not positive counts as missing.

    Args:
        y: `(..., T)`, with NaN for a missing value, or a list of series of any lengths.
        lag: The steps between the two values.

    Returns:
        An array with the shape of `y`.

    Examples:
        >>> import arimajax as aj
        >>> aj.stats.log_returns([4, 8]).round(3)
        array([  nan, 0.693])
    """
    return _changes(_log_growth, y, lag)


def undo_difference(
    changes: ArrayLike, y: ArrayLike, lag: Lag = 1, *, future: bool = False
) -> AnyArray:
    """The inverse of `difference`, in the shape of `changes`.

    Args:
        changes: `(..., T)`.
        y: The values to start from. It begins when `changes` does, may be shorter, and is read only
            where a change is NaN.
        lag: As given to `difference`.
        future: The changes instead follow the end of `y`, as forecasts do.

    Returns:
        The levels, with the shape of `changes`.

    Examples:
        >>> import arimajax as aj
        >>> aj.stats.undo_difference([2, 2], [1, 4, 9], (1, 1), future=True)
        array([16., 25.])
    """
    return _undo(_subtract, _add, changes, y, lag, future)


def undo_percent_change(
    changes: ArrayLike, y: ArrayLike, lag: int = 1, *, future: bool = False
) -> AnyArray:
    """The inverse of `percent_change`. The arguments are those of `undo_difference`.

    Args:
        changes: As for `undo_difference`.
        y: As for `undo_difference`.
        lag: As for `undo_difference`.
        future: As for `undo_difference`.

    Returns:
        The levels, with the shape of `changes`.

    Examples:
        >>> import arimajax as aj
        >>> aj.stats.undo_percent_change([None, 0.25], [4])
        array([4., 5.])
    """
    return _undo(_growth, _grow, changes, y, lag, future)


def undo_log_returns(
    changes: ArrayLike, y: ArrayLike, lag: int = 1, *, future: bool = False
) -> AnyArray:
    """The inverse of `log_returns`. The arguments are those of `undo_difference`.

    Args:
        changes: As for `undo_difference`.
        y: As for `undo_difference`.
        lag: As for `undo_difference`.
        future: As for `undo_difference`.

    Returns:
        The levels, with the shape of `changes`.

    Examples:
        >>> import arimajax as aj
        >>> aj.stats.undo_log_returns([0, 1], [3, 1], future=True).round(3)
        array([1.   , 2.718])
    """
    return _undo(_log_growth, _grow_by_log, changes, y, lag, future)


def lagged(y: AnyArray, lag: int) -> AnyArray:
    """Each value's predecessor on the last axis, or NaN."""
    return _pad(y, lag, 0)[..., : y.shape[-1]]


def _subtract(earlier: AnyArray, later: AnyArray) -> AnyArray:
    return later - earlier


def _add(earlier: Array, change: Array) -> Array:
    return earlier + change


def _growth(earlier: AnyArray, later: AnyArray) -> AnyArray:
    return (later - earlier) / namespace(earlier).where(earlier == 0, np.nan, earlier)


def _grow(earlier: Array, change: Array) -> Array:
    return earlier + earlier * change


def _log_growth(earlier: AnyArray, later: AnyArray) -> AnyArray:
    xp = namespace(earlier)
    return xp.log(later / xp.where((earlier > 0) & (later > 0), earlier, np.nan))


def _grow_by_log(earlier: Array, change: Array) -> Array:
    return earlier * jnp.exp(change)


def _read_lags(lag: Lag) -> tuple[int, ...]:
    return tuple(as_integer(n, "lag", 1, MAX_LAG) for n in (lag if np.ndim(lag) else [lag]))  # type: ignore[union-attr]


def _pad(x: AnyArray, before: int, after: int) -> AnyArray:
    widths = [(0, 0)] * (x.ndim - 1) + [(before, after)]
    return namespace(x).pad(x, widths, constant_values=np.nan)


def _changes(change: Combine, y: ArrayLike, lag: Lag) -> AnyArray:
    x = as_series(y)
    x = x if namespace(x) is jnp else np.array(x, np.float64)
    with np.errstate(all="ignore"):
        for steps in _read_lags(lag):
            x = change(lagged(x, steps), x)
    return x


def _undo(
    change: Combine, step: Combine, changes: ArrayLike, y: ArrayLike, lag: Lag, future: bool
) -> AnyArray:
    caller = Caller.of(changes, y)
    changes, y = untraced((as_series(changes), as_series(y)))
    batch = broadcast_batches(changes=changes.shape[:-1], y=y.shape[:-1])
    length = changes.shape[-1]
    if future:
        changes = _pad(changes, y.shape[-1], 0)
    elif y.shape[-1] > length:
        raise ValueError(
            f"y has {y.shape[-1]} steps and changes only {length}. If the changes follow the end "
            "of y, pass future=True."
        )
    both = changes, _pad(y, 0, changes.shape[-1] - y.shape[-1])
    rows = Rows(tuple(at_least_one_step(align(x, 1, batch), -1) for x in both))
    lags = _read_lags(lag)
    job = Job(_undo_tile, (change, step, lags), max(lags, default=1))
    return caller.deliver(map_series([job], rows, batch, caller, crop=last_steps(length)))


def _undo_tile(
    target: Target, x: Array, y: Array, change: Combine, step: Combine, lags: tuple[int, ...]
) -> Array:
    def advance(earlier: Array, item: tuple[Array, Array]) -> tuple[Array, Array]:
        later = jnp.where(jnp.isnan(item[0]), item[1], step(earlier, item[0]))
        return later, later

    for done, lag in reversed(list(enumerate(lags))):
        known = _changes(change, y.T, lags[:done]).T
        size = -(-len(x) // lag) * lag
        items = tuple(resize(a, size).reshape(-1, lag, *x.shape[1:]) for a in (x, known))
        undone = lax.scan(advance, jnp.full_like(items[0][0], jnp.nan), items)[1]  # type: ignore[arg-type]
        x = undone.reshape(size, *x.shape[1:])[: len(x)]
    return x
