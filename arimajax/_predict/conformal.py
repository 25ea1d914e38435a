"""Quantiles from past errors, in place of the normal distribution's."""

import math

import numpy as np
import scipy

from arimajax._runtime.precision import AnyArray, namespace

# A price that stood still through a backtest will move again, so this share of a width is kept.
_LEAST_SHARE = 0.25
# A step's quantile is at most this many times that of the step beside it.
_MOST_JUMP = 1.5


def conformal_quantile(scores: AnyArray, z: float) -> AnyArray:
    """What takes the place of the normal quantile `z`, given (..., horizon, n) sorted scores.

    Of n absolute errors, the one of rank ceil((n + 1) level) bounds the next with that probability.
    Where n is too small to have that rank, the largest is extended along a normal tail, and to no
    less than Student's t on n + 1 degrees of freedom. A row without scores keeps `z`.
    """
    xp, level = namespace(scores), 2 * scipy.special.ndtr(abs(z)) - 1
    n = np.arange(scores.shape[-1] + 1)
    rank = np.ceil((n + 1) * level - 1e-9).astype(np.int32)
    few = (rank > n) & (n > 0)
    stretch, floor = np.ones(len(n)), np.zeros(len(n))
    stretch[few] = abs(z) / scipy.special.ndtri((1 + n[few] / (n[few] + 1)) / 2)
    floor[few] = -scipy.special.stdtrit(n[few] + 1, scipy.special.ndtr(-abs(z)))

    count = xp.sum(~xp.isnan(scores), axis=-1)
    place = xp.asarray(np.maximum(np.minimum(rank, n) - 1, 0))[count]
    score = xp.take_along_axis(scores, place[..., None], axis=-1)[..., 0]
    stretch, floor = (xp.asarray(x, scores.dtype)[count] for x in (stretch, floor))
    size = xp.maximum(xp.maximum(score * stretch, floor), _LEAST_SHARE * abs(z))
    size = xp.where(count > 0, _without_jumps(xp.where(count > 0, size, np.inf)), abs(z))
    return size * (math.copysign(1, z) if z else 0)


def _without_jumps(size: AnyArray) -> AnyArray:
    """Lower each step to what the others allow. A late shock is an error of only a few steps."""
    xp, distance = namespace(size), 1
    while distance < min(size.shape[-1], 128):
        far = xp.full_like(size[..., :distance], np.inf)
        before = xp.concatenate([far, size[..., :-distance]], axis=-1)
        after = xp.concatenate([size[..., distance:], far], axis=-1)
        size = xp.minimum(size, _MOST_JUMP**distance * xp.minimum(before, after))
        distance *= 2
    return size
