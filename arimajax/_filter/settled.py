"""The cheaper recursion that a long series can take once the filter has nothing left to learn."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from arimajax._filter.filters import Chandrasekhar, Innovation, Predictor
from arimajax._filter.series import Series
from arimajax._runtime.loops import at

# In a tile of series up to this length, it is seldom that every lane settles before its end.
_SHORT = 1280
# The gain changes by the square of L, so below this it changes by less than its rounding.
_NEGLIGIBLE = 1e-10
_BLOCK = 64  # Even, so that two steps a turn stop at its end.

# A filter, its derivatives, and what they add up.
type _Carry[Rest] = tuple[Chandrasekhar, Chandrasekhar, Rest]


class Settled(NamedTuple):
    """The limit of the O(r) filter of an invertible model: F is 1, and the gain stays as it is."""

    predictor: Predictor
    K: Array

    def step(self, series: Series, t: Array) -> tuple["Settled", Innovation]:
        w, runs = at(series.values, t), series.runs_at(t)
        v, weight = w - self.predictor.a[0], runs.astype(w.dtype)
        following = Settled(self.predictor.advance(w, self.K, v * weight), self.K)
        return following, Innovation(v, jnp.ones_like(weight), runs, weight)


def can_settle(series: Series) -> bool:
    """Before JAX 0.12 the filter is one kernel, which cannot hold the test of whether it has."""
    return len(series.values) > _SHORT and jax.__version_info__ >= (0, 12)


def until_settled[Rest](
    run: Callable[[_Carry[Rest], tuple[Array, Array]], _Carry[Rest]],
    carry: _Carry[Rest],
    series: Series,
    stop: Array,
) -> tuple[tuple[Settled, Settled, Rest], Array]:
    """`run` a filter and its derivatives from time 0 until every lane has settled or ended.

    It also gives the time that was reached. A lane is put on its limit as soon as it is there, so
    that its results do not depend on how long the others take.
    """

    def block(loop: tuple[_Carry[Rest], Array, Array]) -> tuple[_Carry[Rest], Array, Array]:
        end = jnp.minimum(loop[1] + _BLOCK, stop)
        state, tangents, rest = run(loop[0], (loop[1], end))
        parts = (x.reshape(-1, *state.F.shape) for f in (state, tangents) for x in (f.L0, f.SL))
        settled = ~jnp.any(jnp.abs(jnp.concatenate(list(parts))) > _NEGLIGIBLE, axis=0)

        def limit(f: Chandrasekhar, F: float) -> Chandrasekhar:
            L0, SL = (jnp.where(settled, 0, x) for x in (f.L0, f.SL))
            return f._replace(F=jnp.where(settled, F, f.F), L0=L0, SL=SL)

        going = (end < stop) & jnp.any(~settled & (end < series.stop))
        return (limit(state, 1), limit(tangents, 0), rest), end, going

    start = carry, jnp.zeros_like(stop), stop > 0
    (state, tangents, rest), time, _ = lax.while_loop(lambda loop: loop[2], block, start)
    return (Settled(state.predictor, state.K), Settled(tangents.predictor, tangents.K), rest), time
