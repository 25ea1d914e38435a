"""Quantiles from past errors, in place of the normal distribution's."""

import math

import numpy as np
import scipy

from arimajax._runtime.precision import AnyArray, namespace


def conformal_quantile(scores: AnyArray, z: float) -> AnyArray:
    """What takes the place of the normal quantile `z`, for each row of sorted scores.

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
    size = xp.where(count > 0, xp.maximum(score * stretch, floor), abs(z))
    return size * (math.copysign(1, z) if z else 0)
