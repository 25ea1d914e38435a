"""The record of a search."""

import dataclasses
import enum

import jax
import numpy as np

from arimajax._estimate.status import Status
from arimajax._runtime.indexing import index_tree
from arimajax._runtime.precision import AnyArray


class Verdict(enum.IntEnum):
    """What became of a candidate. The numbers never change."""

    UNUSED = 0  # Padding, after a series' last candidate.
    CHOSEN = 1
    WORSE = 2  # Its criterion is higher, or the same with more parameters.
    ROOT_NEAR_CIRCLE = 3
    TOO_SHORT = 4  # For the model or for its criterion.
    FAILED = 5  # Its `Status` says why.
    DROPPED = 6  # It was too far behind to catch up. Its criterion is that of its last step.

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Candidates:
    """The models that were tried for each series, in order. `[i]` indexes the batch.

    Attributes:
        orders: `(..., n, 6)`: p, d, q, P, D, Q.
        constant: `(..., n)`, whether the model has a mean or drift.
        criterion: `(..., n)`, the value that the search minimised, or NaN where there is none.
        status: `(..., n)`, the number of the fit's `Status`.
        verdict: `(..., n)`, the number of a `Verdict`.
    """

    orders: AnyArray
    constant: AnyArray
    criterion: AnyArray
    status: AnyArray
    verdict: AnyArray

    @property
    def count(self) -> AnyArray:
        """The number of candidates of each series."""
        return (self.verdict != Verdict.UNUSED.value).sum(-1)

    def __getitem__(self, key: object) -> "Candidates":
        return index_tree(self, self.verdict.shape[:-1], key)

    def __repr__(self) -> str:
        if np.ndim(self.verdict) != 1 or isinstance(self.verdict, jax.core.Tracer):
            return f"Candidates(shape={np.shape(self.verdict)[:-1]})"
        lines = ["(p,d,q)(P,D,Q)  constant   criterion  verdict"]
        for index in range(int(self.count)):
            orders = "({},{},{})({},{},{})".format(*self.orders[index])
            status, verdict = Status(int(self.status[index])), Verdict(int(self.verdict[index]))
            plain = status in (Status.CONVERGED, Status.TOO_SHORT) or verdict == Verdict.DROPPED
            note = "" if plain else f" ({status.label})"
            lines.append(
                f"{orders}  {'yes' if self.constant[index] else 'no':8}  "
                f"{self.criterion[index]:10.3f}  {verdict.label}{note}"
            )
        return "\n".join(lines)
