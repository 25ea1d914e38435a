"""How the fit of each series ended."""

import enum
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from arimajax._runtime.precision import AnyArray, namespace


class Status(enum.IntEnum):
    """The outcome for one series. The numbers never change.

    Example:
        >>> import arimajax as aj
        >>> aj.Status(0).name, aj.Status(0).ok
        ('CONVERGED', True)
    """

    CONVERGED = 0
    STEP_LIMIT = 1
    EXACT_FIT = 2
    TOO_SHORT = 3
    NO_DATA = 4
    NOT_FINITE = 5
    LOW_PRECISION = 6

    @property
    def ok(self) -> bool:
        """Whether a series with this status has usable results."""
        return bool(is_ok(self))

    @property
    def message(self) -> str:
        """What happened, and what to do about it."""
        return _MESSAGES[self]

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


_MESSAGES = {
    Status.CONVERGED: "The optimiser converged.",
    Status.STEP_LIMIT: "The optimiser stopped at its best point so far. Raise max_steps to go on.",
    Status.EXACT_FIT: "The model leaves no noise, so sigma2 is 0 and intervals have no width.",
    Status.TOO_SHORT: "The model needs more observations. Use lower orders or more data.",
    Status.NO_DATA: "No time step has a value and all its regressors.",
    Status.NOT_FINITE: (
        "The data hold an infinity, are too large or small to square, are not positive where "
        "box_cox <= 0 needs them to be, or have no finite likelihood under the given parameters. "
        "Mask or rescale the data, or fit again."
    ),
    Status.LOW_PRECISION: (
        "Rounding left no variation to fit. Under box_cox, rescale the data towards 1. In float32, "
        "subtract the level first, call outside jit with NumPy data, or turn on jax_enable_x64."
    ),
}


class SeriesWarning(UserWarning):
    """Some series of a batch need attention. The others are not affected."""


def is_ok(status: AnyArray) -> AnyArray:
    return status <= Status.EXACT_FIT.value


def first_that_holds(otherwise: Any, *cases: tuple[AnyArray, Any]) -> AnyArray:
    """For each series, the status of the first case whose condition is true."""
    xp = namespace(*(condition for condition, _ in cases))
    status = xp.asarray(otherwise, np.int32)
    for condition, outcome in reversed(cases):
        status = xp.where(condition, xp.asarray(outcome, np.int32), status)
    return status


def warn_of_failures(status: AnyArray, holder: str = "Fit", unit: str = "series") -> None:
    """One warning for all series that failed or did not converge."""
    if not np.any(status):
        return
    lines = [
        f"{member.label}: {list_series(status == member, unit)}. {member.message}"
        for member in Status
        if (member == Status.STEP_LIMIT or not member.ok) and np.any(status == member)
    ]
    if lines:
        warn([f"Not all {unit} were fitted in full; see {holder}.status.", *lines])


def warn(lines: Sequence[str]) -> None:
    """Warn from the line that called a public function, which calls this through one helper."""
    warnings.warn("\n  ".join(lines), SeriesWarning, stacklevel=4)


def list_series(mask: Any, unit: str = "series", shown: int = 5) -> str:
    """The count and the first indices of the series in a mask."""
    if not np.ndim(mask):
        return "the series"
    found = np.argwhere(mask)
    names = [str(index[0] if len(index) == 1 else tuple(index)) for index in found[:shown].tolist()]
    more = ", ..." if len(found) > shown else ""
    return f"{len(found):,} of {mask.size:,} {unit} (index {', '.join(names)}{more})"
