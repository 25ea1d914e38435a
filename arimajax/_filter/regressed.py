"""Filters that leave a few effects to a regression, which they estimate as they go."""

from typing import NamedTuple, Self, cast

import jax
import jax.numpy as jnp
from jax import Array, lax

from arimajax._filter.dummies import Dummies
from arimajax._filter.factored import Factored
from arimajax._filter.filters import Chandrasekhar, Innovation, Kalman
from arimajax._filter.series import Series
from arimajax._filter.stationary import Generators, state_covariance
from arimajax._model.polynomials import Arma, resize, weigh
from arimajax._runtime.loops import at
from arimajax._runtime.xla import choose_once, stored


class SideBySide(NamedTuple):
    """The O(r) filter of several columns, with the numbers of each lying together."""

    gains: Chandrasekhar  # Without columns of its own.
    a: Array  # (column, size, 1, *lanes)

    def whiten(self, w: Array, t: Array, runs: Array) -> tuple["SideBySide", Array, Array, Array]:
        """As for `Factored`, but with nothing left to the regression."""
        following, (_, F, _, weight) = self.gains.take(w[:0], runs)

        def advance(a: Array, w: Array, v: Array) -> Array:
            return self.gains.predictor._replace(a=a).advance(w[None], self.gains.K, v[None]).a

        v = stored(w - self.a[:, 0, 0])
        return SideBySide(following, jax.vmap(advance)(self.a, w, stored(v * weight))), v, v[:0], F


class Regressed(NamedTuple):
    """Recursive least squares on the innovations of a simpler filter, whose variance is F0.

    Those of the effects, f, explain a part of those of the data, x. Their coefficients are b, with
    covariance C. The gain g is h / F, but at a step that pins down a dummy it picks out that one.

        v = x - f' b        h = C f        F = F0 + f' h
        b <- b + g v        C <- C - g h' - h g' + F g g'

    The results are the exact innovations, the same as those of `Kalman`.
    """

    inner: SideBySide | Factored
    b: Array  # (effect, column, *lanes), with any dummies first.
    C: Array

    @classmethod
    def around(cls, inner: SideBySide | Factored, C: Array, series: Series) -> Self:
        """`C` is that of the effects of the `inner` filter."""
        count, lanes = _count_dummies(series), series.start.shape
        C = jnp.pad(C, [(count, 0)] * 2 + [(0, 0)] * len(lanes))
        return cls(inner, jnp.zeros((len(C), series.columns, *lanes)), C)

    def step(self, series: Series, t: Array) -> tuple[Self, Innovation]:
        (inner, b, C), w, count = self, at(series.values, t), _count_dummies(series)
        if count:
            w = stored(jnp.concatenate([at(_dummies(series).columns, t), w]))
        inner, x, f, F0 = inner.whiten(w, t, series.runs_at(t))
        if count:
            x, f = x[count:], stored(jnp.concatenate([x[:count], f])) if len(f) else x[:count]
        h = stored(weigh(f, C))
        v = Innovation.of(stored(x - weigh(f, b)), stored(F0 + weigh(f, h)), series.counts_at(t))
        g = h * v.weight
        if count:
            role = at(_dummies(series).role, t)
            pinned = series.runs_at(t) & (lax.broadcasted_iota(role.dtype, f.shape, 0) + 1 == role)
            g = choose_once(pinned, jnp.ones_like(g), g)
            C = C - g[:, None] * stored(h - v.variance * g)
        return type(self)(inner, b + g[:, None] * v.value, C - h[:, None] * g), v


class FewGaps(Regressed):
    """The exact filter across k gaps, in O(k r) a step."""

    @classmethod
    def start(cls, arma: Arma, series: Series) -> "FewGaps":
        gains, lanes = Chandrasekhar.stationary(arma, 0), series.start.shape
        a = jnp.zeros((_count_dummies(series) + series.columns, len(gains.K), 1, *lanes))
        return cls.around(SideBySide(gains, a), jnp.zeros((0, 0, *lanes)), series)

    def moments(self, arma: Arma, series: Series, size: int) -> tuple[Array, Array]:
        """After the last column, the state a and its covariance P that `Kalman` would have."""
        count, (gains, a) = len(self.b), cast(SideBySide, self.inner)
        a = resize(a[:, :, 0].swapaxes(0, 1), size)
        to_come = resize(_dummies(series).columns[len(series.values) :], size)
        effects = stored((arma.times_ar(to_come) - a[:, :count]).swapaxes(0, 1))
        (F, K, L), theta = gains.generators, arma.ma_polynomial(size)[1:]
        P = state_covariance(Generators(F, resize(K, size), resize(L, size)), theta)
        spread = stored(weigh(self.C[:, :, None], effects))
        a = a[:, count:] + weigh(effects[:, :, None], self.b)
        return a, P + weigh(effects[:, :, None], spread)


class LowOrder(Regressed):
    """The exact filter of the models that `Factored` takes, without gaps or across a few."""

    @classmethod
    def start(cls, arma: Arma, series: Series) -> "LowOrder":
        columns = _count_dummies(series) + series.columns
        return cls.around(*Factored.start(arma, series, columns), series)


def exact_filter(series: Series) -> type[Chandrasekhar] | type[Kalman] | type[FewGaps]:
    """One that takes any model."""
    if series.gaps is None:
        return Chandrasekhar
    return FewGaps if isinstance(series.gaps, Dummies) else Kalman


def _dummies(series: Series) -> Dummies:
    return cast(Dummies, series.gaps)


def _count_dummies(series: Series) -> int:
    return 0 if series.gaps is None else _dummies(series).columns.shape[1]
