"""The Box-Cox transformation, z = (u^lambda - 1) / lambda, and log(u) at lambda = 0.

Here u is y / scale, and the scale is 1 unless the units of y would otherwise matter. For a positive
lambda, negative values keep their sign through the power (Bickel and Doksum 1981).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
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
        xp, info, finite = namespace(y, power), jnp.finfo(dtype), namespace(y).isfinite(y)
        size = _log_size(y)
        low, high = 0.4 * np.log(float(info.eps)), 0.25 * np.log(float(info.max))
        awkward = (power * size < low) | (power * size > high)
        scale = xp.where(awkward, 10.0 ** xp.round(size / np.log(10)), 1.0)
        mean = xp.sum(xp.where(finite, y, 0) / xp.maximum(xp.sum(finite, axis=0), 1), axis=0)
        # A scale is positive, so a series whose mean is not reverts to all but zero.
        scale = xp.where(levelless, xp.maximum(mean, 1e-6 * xp.exp(size)), scale)
        return cls(power, xp.where(held, 1.0, scale))

    def over_time(self) -> "BoxCox":
        """With one more axis at the end."""
        return BoxCox(self.power[..., None], self.scale[..., None])

    def constant(self) -> "BoxCox":
        """With no derivative."""
        return BoxCox(*(x if namespace(x) is np else jax.lax.stop_gradient(x) for x in self))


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


def log_slopes(y: AnyArray, box_cox: BoxCox | None, counted: AnyArray) -> AnyArray:
    """log dz/dy at each counted step of the first axis. Their sum is the log of the Jacobian.

    At zero the slope is 0 or infinite, so a zero takes that at the series' typical size.
    """
    xp = namespace(y, counted)
    if box_cox is None:
        return xp.zeros_like(y[:1])
    (power, scale), present = box_cox, counted & (y != 0)
    size = xp.where(present, xp.log(xp.where(present, xp.abs(y), 1)), _log_size(y))
    return xp.where(counted, (power - 1) * size - power * xp.log(scale), 0)


def vanishes(y: AnyArray, box_cox: BoxCox | None) -> AnyArray:
    """Whether all of u^lambda, along the first axis, is lost beside the 1 that is taken from it."""
    if box_cox is None:
        return np.False_
    xp, present = namespace(y, *box_cox), abs(y) > 0
    with np.errstate(all="ignore"):
        large = xp.where(present, xp.abs(y) / box_cox.scale, 1) ** box_cox.power >= _VANISHING
    return xp.any(present, axis=0) & ~xp.any(present & large, axis=0)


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


def _log_size(y: AnyArray) -> AnyArray:
    """The mean of log |y| along the first axis, over the values that have one."""
    xp = namespace(y)
    present = xp.isfinite(y) & (y != 0)
    logs = xp.log(xp.where(present, xp.abs(y), 1))
    return xp.sum(logs, axis=0) / xp.maximum(xp.sum(present, axis=0), 1)
