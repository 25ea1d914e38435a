"""What the data say of the range of a forecast under a Box-Cox transformation."""

from typing import NamedTuple

import numpy as np

from arimajax._estimate.result import Fit
from arimajax._filter.totals import Totals
from arimajax._model.box_cox import BoxCox
from arimajax._runtime.precision import AnyArray, namespace, untraced


class Extent(NamedTuple):
    """Whether each series has a negative value, and its largest value. Both are (..., 1)."""

    signed: AnyArray
    peak: AnyArray

    @classmethod
    def of(cls, fit: Fit) -> "Extent":
        if (state := fit._state) and (
            tally := Totals.unpack(np.moveaxis(state.totals, -1, 0)).tally
        ):
            return cls(tally.negative[..., None] > 0, tally.peak[..., None])
        xp = namespace(y := untraced(fit._data.joined().y, fetch=False))
        peak = xp.max(xp.where(xp.isfinite(y), y, 0), axis=-1, keepdims=True, initial=0)
        return untraced(cls(xp.any(y < 0, axis=-1, keepdims=True), peak))

    def floor(self, box_cox: BoxCox) -> AnyArray:
        """The least value to forecast."""
        xp = namespace(self.signed, box_cox.power)
        return xp.where(self.signed | (box_cox.power == 1), -np.inf, 0)

    def raised(self, centre: AnyArray, box_cox: BoxCox) -> AnyArray:
        """A centre on the transformed scale, raised to the floor.

        A falling trend would otherwise carry the whole distribution below zero, and leave no doubt
        that the series will stay at zero for ever.
        """
        xp, power = namespace(centre, self.signed, *box_cox), box_cox.power
        bounded = (self.floor(box_cox) == 0) & (power > 0)
        return xp.maximum(centre, xp.where(bounded, -1 / xp.where(bounded, power, 1), -np.inf))
