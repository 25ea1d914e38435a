"""How much of each shock is taken out of a series. Time is first, and lanes are last."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from arimajax._effects.shocks import SHIFT, SPIKE, TEMPORARY, Findings, effect_of
from arimajax._model.polynomials import resize, shift

# Real errors have long tails, and intervals must allow for them. So nothing of a shock with this t
# statistic is taken out, and 94% of one with twice that.
_TOLERATED = 5
# Shifts that undo each other within this many steps are a dip, and so only temporary.
_DIP = 12
# A series with more level shifts than this has them in its nature.
_FEW = 3


class Cleaning(NamedTuple):
    """The first three are on the working scale, and run on through the horizon."""

    passing: Array  # Spikes and dips, which no forecast could have known of.
    lasting: Array  # Level shifts, and what is fading away.
    present: Array  # (lane,), the total of those shifts.
    habit: Array  # What is lost of the variance, as a number of ordinary squared errors.
    kind: Array  # (time, lane), that of the clearest shock at each step.
    score: Array  # Its t statistic, or 0 if there is none.


def clean(shocks: Findings, steps: int) -> Cleaning:
    """A shift among other changes is turbulence, and is left for the intervals to reflect."""
    # A random walk moves for good, so its last values must be stranger still to be doubted.
    last = (np.arange(len(shocks.sizes))[::-1, None, None] < 2) & shocks.walk[None, None]
    share = jnp.maximum(1 - (_TOLERATED * (1 + last) / jnp.maximum(abs(shocks.scores), 1)) ** 4, 0)
    sizes, found = shocks.sizes * share, shocks.sizes[:, SHIFT]
    changes = jnp.sum(shocks.sizes[:, TEMPORARY:] != 0, axis=1) * 1.0
    crowd = lax.reduce_window(changes, 0.0, lax.add, (2 * _DIP + 1, 1), (1, 1), "SAME")
    clear = (crowd == 1) & (jnp.sum(found != 0, axis=0) <= _FEW)
    columns = [sizes[:, SPIKE], sizes[:, TEMPORARY], clear * sizes[:, SHIFT]]
    effects = effect_of(resize(jnp.stack(columns, axis=1), steps))

    level = effect_of(shocks.sizes)[:, SHIFT]
    steady = -_without_dips(-_without_dips(level))
    passing = effects[:, SPIKE] + resize(level - steady, steps)

    kind = jnp.argmax(abs(shocks.scores), axis=1)
    undone = abs(steady - shift(steady, 1)) < abs(found) / 2
    score = jnp.take_along_axis(shocks.scores, kind[:, None], 1)[:, 0]
    kind = jnp.where((kind == SHIFT) & undone, TEMPORARY, kind).astype(jnp.int8)
    lasting = effects[:, TEMPORARY] + effects[:, SHIFT]
    # One shock is an accident. Further ones may come again, and count as of the tolerated size.
    removed = jnp.sum(share, axis=(0, 1)) - jnp.sum(~(clear | undone) * share[:, SHIFT], axis=0)
    habit = _TOLERATED**2 * jnp.maximum(removed - 1, 0)
    return Cleaning(passing, lasting, effects[-1, SHIFT], habit, kind, score)


def _without_dips(x: Array) -> Array:
    """The least of the highest values of all windows that hold each step."""
    x = jnp.pad(x, ((_DIP, _DIP), (0, 0)), mode="edge")
    highest = lax.reduce_window(x, -np.inf, lax.max, (_DIP + 1, 1), (1, 1), "VALID")
    return lax.reduce_window(highest, np.inf, lax.min, (_DIP + 1, 1), (1, 1), "VALID")
