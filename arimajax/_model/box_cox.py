"""The Box-Cox transformation, z = (u^lambda - 1) / lambda, and log(u) at lambda = 0.

Here u is y / scale, and the scale is 1 unless the units of y would otherwise matter. For a positive
lambda, negative values keep their sign through the power (Bickel and Doksum 1981).
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import DTypeLike

from arimajax._runtime.precision import AnyArray, namespace

MAX_LAMBDA = 5.0
# Zero maps to -1 / lambda, which a smaller lambda would turn into an outlier.
LEAST_LAMBDA_WITH_ZEROS = 0.25
# Below this lambda, expm1 and log1p keep more digits than a power does.
_SMALL = 0.01
# Below this, u^lambda is lost beside the 1 that is taken from it.
_VANISHING = 1e-10
_NODES, _WEIGHTS = (x.tolist() for x in np.polynomial.hermite_e.hermegauss(9))


class BoxCox(NamedTuple):
    """The transformation of each series. Both arrays broadcast against its values."""

    power: AnyArray
    scale: AnyArray

    @classmethod
    def choose(
        cls, y: AnyArray, power: AnyArray, levelless: AnyArray, held: AnyArray, dtype: DTypeLike
    ) -> "BoxCox":
        """With the scale under which results follow the units of `y`, whose first axis is time.

        Args:
            y, power: The data, and lambda.
            levelless: Whether the model has neither a mean nor differences. It then reverts to
                u = 1, so the scale is the series' mean.
            held: Whether coefficients were given in the units of `y`. The scale is then 1.
            dtype: That of the results. Where y^lambda is too small or large for it, the scale is
                the power of ten that is nearest to the series' size.
        """
        info, finite, size = jnp.finfo(dtype), jnp.isfinite(y), _log_size(y)
        low, high = 0.4 * np.log(float(info.eps)), 0.25 * np.log(float(info.max))
        awkward = (power * size < low) | (power * size > high)
        scale = jnp.where(awkward, 10.0 ** jnp.round(size / np.log(10)), 1.0)
        mean = jnp.sum(jnp.where(finite, y, 0) / jnp.maximum(jnp.sum(finite, axis=0), 1), axis=0)
        # A scale is positive, so a series whose mean is not reverts to all but zero.
        scale = jnp.where(levelless, jnp.maximum(mean, 1e-6 * jnp.exp(size)), scale)
        return cls(power, jnp.where(held, 1.0, scale))

    def over_time(self) -> "BoxCox":
        """With one more axis at the end."""
        return BoxCox(self.power[..., None], self.scale[..., None])

    def constant(self) -> "BoxCox":
        """With no derivative."""
        return BoxCox(*(x if namespace(x) is np else lax.stop_gradient(x) for x in self))


def transform(y: AnyArray, box_cox: BoxCox | None) -> AnyArray:
    """Values that it has no finite answer for become -inf, so that they do not pass for gaps."""
    if box_cox is None:
        return y
    xp, (power, scale) = namespace(y, *box_cox), box_cox
    with np.errstate(all="ignore"):
        size = xp.where(xp.abs(y) > 0, xp.abs(y), scale) / scale
        divisor = xp.where(power == 0, 1, power)
        gentle = xp.where(power == 0, xp.log(size), xp.expm1(power * xp.log(size)) / divisor)
        plain = (xp.where(y > 0, 1, xp.where(y < 0, -1, 0)) * size**power - 1) / divisor
        z = xp.where((xp.abs(power) < _SMALL) & (y > 0), gentle, plain)
    z = xp.where((y <= 0) & (power <= 0), -np.inf, z)
    return xp.where(xp.isfinite(y), z, y)


def restore(z: AnyArray, box_cox: BoxCox | None) -> AnyArray:
    """The inverse of `transform`. A negative lambda has an upper limit, past which it is inf."""
    if box_cox is None:
        return z
    xp, (power, scale) = namespace(z, *box_cox), box_cox
    with np.errstate(all="ignore"):
        divisor = xp.where(power == 0, 1, power)
        step = divisor * z
        small = (xp.abs(power) < _SMALL) & ((step > -1) | (power == 0))
        logarithm = xp.log1p(xp.where(small & (power != 0), step, 0)) / divisor
        gentle = xp.exp(xp.where(power == 0, z, logarithm))
        plain = xp.sign(1 + step) * xp.abs(xp.where(small, 1, 1 + step)) ** (1 / divisor)
        return xp.where((power < 0) & (step <= -1), np.inf, scale * xp.where(small, gentle, plain))


def log_slopes(y: Array, box_cox: BoxCox | None, counted: Array) -> Array:
    """log dz/dy at each counted step of the first axis. Their sum is the log of the Jacobian.

    At zero the slope is 0 or infinite, so a zero takes that at the series' typical size.
    """
    if box_cox is None:
        return jnp.zeros_like(y[:1])
    present = counted & (y != 0)
    size = jnp.where(present, jnp.log(jnp.where(present, jnp.abs(y), 1)), _log_size(y))
    return jnp.where(counted, _log_slope(size, box_cox), 0)


class Tally(NamedTuple):
    """Sums over a series that is transformed, which later values can be added to."""

    slopes: AnyArray  # The sum of `log_slopes` over the values that are not zero.
    zeros: AnyArray  # How many of those that count are zero.
    logs: AnyArray  # The sum of log |y|...
    present: AnyArray  # ...over this many values.
    visible: AnyArray  # How many keep some of u^lambda beside the 1 that is taken from it.
    negative: AnyArray
    peak: AnyArray  # The largest value, or 0.

    @classmethod
    def of(cls, y: Array, box_cox: BoxCox | None, counted: Array) -> "Tally | None":
        if box_cox is None:
            return None
        logs, present = _logs(y)
        visible = present & (box_cox.power * (logs - jnp.log(box_cox.scale)) >= np.log(_VANISHING))
        slopes = jnp.where(counted & present, _log_slope(logs, box_cox), 0)
        terms = slopes, counted & (y == 0), logs, present, visible, y < 0
        peak = jnp.max(jnp.where(present, lax.stop_gradient(y), 0), axis=0, initial=0)
        return cls._make([*(jnp.sum(x, axis=0, dtype=float) for x in terms), peak])

    def then(self, later: "Tally") -> "Tally":
        return Tally(*map(jnp.add, self, later))._replace(peak=jnp.maximum(self.peak, later.peak))

    def log_jacobian(self, box_cox: BoxCox) -> Array:
        typical = self.logs / jnp.maximum(self.present, 1)
        return self.slopes + self.zeros * _log_slope(typical, box_cox)

    @property
    def vanished(self) -> Array:
        """Whether the transformation has lost the whole series to rounding."""
        return (self.present > 0) & (self.visible == 0)


def moments(
    centre: AnyArray, spread: AnyArray, box_cox: BoxCox, floor: AnyArray
) -> tuple[AnyArray, AnyArray]:
    """The mean and standard deviation of max(restore(z), floor) for a normal z, by quadrature."""
    xp, power = namespace(centre, spread, *box_cox), box_cox.power
    known = ~xp.isinf(spread)
    median = xp.maximum(restore(centre, box_cox), floor)
    # Under a negative lambda the true moments are infinite. Stop short of the pole.
    limit = xp.where(power < 0, 0.75 * (-1 / xp.where(power < 0, power, -1) - centre), np.inf)
    first = second = 0
    with np.errstate(all="ignore"):
        for node, weight in zip(_NODES, _WEIGHTS, strict=True):
            z = centre + xp.minimum(node * xp.where(known, spread, 0), limit)
            change = xp.maximum(restore(z, box_cox), floor) - median
            first = first + weight / sum(_WEIGHTS) * change
            second = second + weight / sum(_WEIGHTS) * change**2
        std = xp.sqrt(xp.maximum(second - first**2, 0))
        return median + first, xp.where(known & ~xp.isinf(second), std, np.inf)


def _log_slope(log_size: Array, box_cox: BoxCox) -> Array:
    return (box_cox.power - 1) * log_size - box_cox.power * jnp.log(box_cox.scale)


def _logs(y: Array) -> tuple[Array, Array]:
    """log |y|, or 0 for a value that has none, and which values have one."""
    present = jnp.isfinite(y) & (y != 0)
    return jnp.log(jnp.where(present, jnp.abs(y), 1)), present


def _log_size(y: Array) -> Array:
    """The mean of log |y| along the first axis."""
    logs, present = _logs(y)
    return jnp.sum(logs, axis=0) / jnp.maximum(jnp.sum(present, axis=0), 1)
