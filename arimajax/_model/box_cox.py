"""The Box-Cox transformation, z = (y^lambda - 1) / lambda, and log(y) at lambda = 0.

For a positive lambda, negative values keep their sign through the power (Bickel and Doksum 1981).
"""

import numpy as np

from arimajax._runtime.precision import AnyArray, namespace

MAX_LAMBDA = 5.0
# An automatic lambda keeps y^lambda above this, so that eight digits survive taking 1 from it.
SMALLEST_POWER = 1e-8
# Below this lambda, expm1 and log1p keep more digits than a power does.
_SMALL = 0.01
_NODES, _WEIGHTS = (x.tolist() for x in np.polynomial.hermite_e.hermegauss(9))


def transform(y: AnyArray, power: AnyArray | None) -> AnyArray:
    """Values that it has no finite answer for become -inf, so that they do not pass for gaps."""
    if power is None:
        return y
    xp = namespace(y, power)
    with np.errstate(all="ignore"):
        size, divisor = xp.where(xp.abs(y) > 0, xp.abs(y), 1), xp.where(power == 0, 1, power)
        gentle = xp.where(power == 0, xp.log(size), xp.expm1(power * xp.log(size)) / divisor)
        plain = (xp.where(y > 0, 1, xp.where(y < 0, -1, 0)) * size**power - 1) / divisor
        z = xp.where((xp.abs(power) < _SMALL) & (y > 0), gentle, plain)
    z = xp.where((y <= 0) & (power <= 0), -np.inf, z)
    return xp.where(xp.isfinite(y), z, y)


def restore(z: AnyArray, power: AnyArray | None) -> AnyArray:
    """The inverse of `transform`. A negative lambda has an upper limit, past which it is inf."""
    if power is None:
        return z
    xp = namespace(z, power)
    with np.errstate(all="ignore"):
        divisor = xp.where(power == 0, 1, power)
        step = divisor * z
        small = (xp.abs(power) < _SMALL) & ((step > -1) | (power == 0))
        logarithm = xp.log1p(xp.where(small & (power != 0), step, 0)) / divisor
        gentle = xp.exp(xp.where(power == 0, z, logarithm))
        plain = xp.sign(1 + step) * xp.abs(xp.where(small, 1, 1 + step)) ** (1 / divisor)
    return xp.where((power < 0) & (step <= -1), np.inf, xp.where(small, gentle, plain))


def log_jacobian(y: AnyArray, power: AnyArray | None, counted: AnyArray) -> AnyArray:
    """The sum of log dz/dy over the first axis. Zeros, where it is not finite, are left out."""
    if power is None:
        return 0.0
    xp = namespace(y, power)
    return (power - 1) * xp.sum(xp.log(xp.where(counted & (y != 0), xp.abs(y), 1)), axis=0)


def vanishes(y: AnyArray, power: AnyArray | None) -> AnyArray:
    """Whether all of y^lambda, along the first axis, is lost beside the 1 that is taken from it."""
    if power is None:
        return np.False_
    xp = namespace(y, power)
    present = xp.abs(y) > 0
    with np.errstate(all="ignore"):
        large = xp.where(present, xp.abs(y), 1) ** power >= SMALLEST_POWER / 100
    return xp.any(present, axis=0) & ~xp.any(present & large, axis=0)


def moments(
    centre: AnyArray, spread: AnyArray, power: AnyArray, floor: AnyArray
) -> tuple[AnyArray, AnyArray]:
    """The mean and standard deviation of max(restore(z), floor) for a normal z, by quadrature."""
    xp = namespace(centre, spread, power)
    known = ~xp.isinf(spread)
    median = xp.maximum(restore(centre, power), floor)
    # Under a negative lambda the true moments are infinite. Stop short of the pole.
    limit = xp.where(power < 0, 0.75 * (-1 / xp.where(power < 0, power, -1) - centre), np.inf)
    first = second = 0
    with np.errstate(all="ignore"):
        for node, weight in zip(_NODES, _WEIGHTS, strict=True):
            z = centre + xp.minimum(node * xp.where(known, spread, 0), limit)
            change = xp.maximum(restore(z, power), floor) - median
            first = first + weight / sum(_WEIGHTS) * change
            second = second + weight / sum(_WEIGHTS) * change**2
        return median + first, xp.where(known, xp.sqrt(xp.maximum(second - first**2, 0)), np.inf)
