"""Apply a function of one series to a batch."""

from collections.abc import Callable, Hashable
from typing import Any

import jax
from jax import Array
from numpy.typing import ArrayLike

from arimajax._runtime.batch import last_steps, map_series
from arimajax._runtime.inputs import as_series
from arimajax._runtime.job import Job, Rows, at_least_one_step
from arimajax._runtime.precision import Caller, untraced
from arimajax._runtime.sizes import Target


def per_series(
    function: Callable[..., Any],
    y: ArrayLike,
    *settings: Hashable,
    width: int = 1,
    timed: bool = False,
    seasonal: bool = False,
) -> Any:
    """`function(series, *settings)` for each series of `y`, in the caller's kind of array.

    The function may be given leading NaN. Its results have about `width` numbers or, if `timed`,
    one for each time step. `seasonal` is as for `as_series`.
    """
    caller = Caller.of(y)
    y = untraced(as_series(y, seasonal))
    job = Job(_each_lane, (function, *settings), max(width, 64), width)
    rows, crop = Rows((at_least_one_step(y, -1),)), last_steps(y.shape[-1]) if timed else None
    return caller.deliver(map_series([job], rows, y.shape[:-1], caller, crop=crop))


def _each_lane(target: Target, y: Array, function: Callable[..., Any], *settings: Hashable) -> Any:
    return jax.vmap(lambda series: function(series, *settings), -1, -1)(y)
