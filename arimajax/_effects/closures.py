"""The steps at which a shop is closed. Time is the first axis, and lanes are the last."""

import jax.numpy as jnp
from jax import Array, lax

from arimajax._calendar.terms import Rules
from arimajax._effects.profiles import at_codes, totals_by_code
from arimajax._runtime.loops import at

# Zeros mean a closure if they had less than this chance, at the rate of the other steps.
_CHANCE = 0.002


def find_closures(
    y: Array, observed: Array, x: Array, codes: Array, rules: Rules, size: int
) -> Array:
    """The steps, past and future, whose code in some term has only had zeros, and too many.

    A regressor is such a term too, whose codes tell whether it is zero.
    """
    flags = jnp.where(jnp.isnan(x), 2, x != 0).astype(codes.dtype).swapaxes(0, 1)
    codes = jnp.where(rules.event[:, None], (codes + 1) // 2, codes)
    codes, k = jnp.concatenate([flags, codes]), len(flags)
    repeats = jnp.concatenate([jnp.ones(flags[:, 0].shape), rules.repeats])

    def add(term: Array, closed: Array) -> Array:
        own, seen = at(codes, term), observed & ~closed[: len(y)]
        columns = jnp.stack([seen & (y == 0), seen], -1) / at(repeats, term)[None, :, None]
        zeros, counts = jnp.unstack(totals_by_code(columns, own[: len(y)], size), axis=-1)
        only = zeros == counts
        rate = (jnp.sum(zeros * ~only, axis=0) + 0.1) / (jnp.sum(counts * ~only, axis=0) + 0.1)
        return closed | at_codes(only & (counts > 1.5) & (rate**counts < _CHANCE), own)

    terms = jnp.any(observed & (y == 0)) * (k + jnp.max(jnp.sum(rules.window > 0, axis=0)))
    return lax.fori_loop(0, terms, add, jnp.zeros(codes.shape[1:], bool))
