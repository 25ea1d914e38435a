"""The distributions behind a `Forecast`. Each but the first two changes another, its `base`.

`at(z)` is the quantile that `z` is of the standard normal. Arrays are `(..., horizon)`.
"""

import math
from typing import NamedTuple

import scipy

from arimajax._model.box_cox import BoxCox, restore
from arimajax._predict.conformal import conformal_quantile
from arimajax._runtime.precision import AnyArray, broadcasting, namespace

DEGREES = 5


class Normal(NamedTuple):
    centre: AnyArray
    spread: AnyArray

    def at(self, z: float) -> AnyArray:
        # The median does not depend on the spread, even if that is infinite.
        return self.centre + z * self.spread if z else self.centre


class Student(NamedTuple):
    """Student's t on `DEGREES` of freedom, scaled so that `spread` is its standard deviation."""

    centre: AnyArray
    spread: AnyArray

    def at(self, z: float) -> AnyArray:
        return Normal(*self).at(student_quantile(z))


def student_quantile(z: float) -> float:
    """That of a `Student` with unit spread. The lower tail keeps the more digits."""
    size = -scipy.special.stdtrit(DEGREES, scipy.special.ndtr(-abs(z))) if z else 0
    return math.copysign(size * math.sqrt(1 - 2 / DEGREES), z)


class Empirical(NamedTuple):
    """With the quantiles of past errors, which are measured in the base's spread."""

    base: Normal
    scores: AnyArray  # Sorted, (..., horizon, n), or (horizon, n) if all series share them.

    @broadcasting()
    def at(self, z: float) -> AnyArray:
        centre, spread = self.base
        return (
            centre + conformal_quantile(self.scores, z).astype(spread.dtype) * spread
            if z
            else centre
        )


class BackTransformed(NamedTuple):
    """The base is that of a Box-Cox transform."""

    base: "Distribution"
    box_cox: BoxCox

    def at(self, z: float) -> AnyArray:
        return restore(self.base.at(z), self.box_cox)


class Censored(NamedTuple):
    """What the base puts beyond a bound is at that bound."""

    base: "Distribution"
    lower: AnyArray
    upper: AnyArray

    def at(self, z: float) -> AnyArray:
        value = self.base.at(z)
        return namespace(value, self.lower).clip(value, self.lower, self.upper)


Distribution = Normal | Student | Empirical | BackTransformed | Censored


def core_of(law: Distribution) -> tuple[Normal, BoxCox | None]:
    """The centre and spread within, and any transformation that leads to their scale."""
    if isinstance(law, Normal | Student):
        return Normal(*law), None
    core, box_cox = core_of(law.base)
    return core, law.box_cox if isinstance(law, BackTransformed) else box_cox


def with_scores(law: Distribution, scores: AnyArray) -> Distribution:
    """With these past errors in place of the normal ones, or of earlier ones."""
    if isinstance(law, Normal | Student | Empirical):
        return Empirical(core_of(law)[0], scores)
    return law._replace(base=with_scores(law.base, scores))
