"""Monthly series of several kinds. One season and a few shapes keep the programs few."""

import numpy as np

MONTHS = 1 + 0.2 * np.sin(np.arange(12) * np.pi / 6) + 0.3 * (np.arange(12) == 11) - 0.025


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def sales(length=60, seed=0):
    """A rising level, times a season."""
    level = 1000 + (4 + 10 * noise(length, seed=seed)).cumsum() + 10 * noise(length, seed=seed + 99)
    return level * np.resize(MONTHS, length)


def variety(length=60):
    """Sales, a signed series, an intermittent one and a late starter."""
    signed = noise(length, seed=1).cumsum() - 2 + 20 * (np.resize(MONTHS, length) - 1)
    counts = np.random.default_rng(2).poisson(0.4, length)
    late = np.where(np.arange(length) < length - 30, np.nan, sales(length, 3))
    return np.stack([sales(length), signed, counts, late])
