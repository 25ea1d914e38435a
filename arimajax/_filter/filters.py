"""Three ways to turn a series into innovations. Each is a pytree that holds its own state."""

from typing import NamedTuple, Protocol, Self

import jax
import jax.numpy as jnp
from jax import Array

from arimajax._filter.diffuse import COUNTED
from arimajax._filter.series import Series
from arimajax._filter.stationary import Generators, state_covariance, stationary_generators
from arimajax._model.polynomials import Arma, resize, shift
from arimajax._runtime.loops import at
from arimajax._runtime.stored import stored


class Innovation(NamedTuple):
    """The error of a one-step prediction."""

    value: Array  # (column, *lanes)
    variance: Array
    counts: Array  # Whether it enters the likelihood.
    weight: Array  # 1 / variance if so, and otherwise 0.

    @classmethod
    def of(cls, value: Array, variance: Array, counts: Array) -> "Innovation":
        return cls(value, variance, counts, _weight(variance, counts))


@jax.custom_jvp
def _weight(variance: Array, counts: Array) -> Array:
    # XLA repeats cheap operations in each of their users, but a quotient is computed only once.
    return counts.astype(variance.dtype) / variance


@_weight.defjvp
def _weight_slope(
    primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    weight = _weight(*primals)
    return weight, -tangents[0] * (weight * weight)


class Filter(Protocol):
    @classmethod
    def start(cls, arma: Arma, series: Series) -> Self: ...

    def step(self, series: Series, t: Array) -> tuple[Self, Innovation]: ...


class Predictor(NamedTuple):
    """The expected state, which every filter moves in the same way."""

    a: Array  # (size, column, *lanes)
    phi: Array | None

    @classmethod
    def start(cls, arma: Arma, size: int, columns: int) -> "Predictor":
        phi = -arma.ar_polynomial(size)[1:] if arma.ar_degree else None
        return cls(jnp.zeros((size, columns, *arma.ar.shape[1:])), phi)

    def advance(self, w: Array, gain: Array, v: Array) -> "Predictor":
        a = shift(self.a, -1) + gain[:, None] * v
        return self._replace(a=a if self.phi is None else a + self.phi[:, None] * w)


class Chandrasekhar(NamedTuple):
    """The exact filter for a series without gaps, in O(r) a step.

    These are the recursions of Morf, Sidhu and Kailath (1974). With K defined net of the AR term,
    the model drops out of them and they become the Schur algorithm:

        u = L[0] / F        K, L, F <- K - u S L,  S L - u K,  F - u L[0]

    L is kept as L[0] and S L. A shift of its own would be a pass that a CPU does not vectorise.
    """

    predictor: Predictor
    F: Array
    K: Array
    head: Array
    later: Array

    @classmethod
    def start(cls, arma: Arma, series: Series) -> "Chandrasekhar":
        return cls.stationary(arma, series.columns)

    @classmethod
    def stationary(cls, arma: Arma, columns: int) -> "Chandrasekhar":
        size = arma.state_size()
        F, K, L = stationary_generators(arma, size)
        return cls(Predictor.start(arma, size, columns), F, K, L[0], shift(L, -1))

    @property
    def generators(self) -> Generators:
        return Generators(self.F, self.K, jnp.concatenate([self.head[None], self.later[:-1]]))

    def step(self, series: Series, t: Array) -> tuple["Chandrasekhar", Innovation]:
        predictor, F, K, head, later = self
        w = at(series.values, t)
        innovation = Innovation.of(w - predictor.a[0], F, series.runs_at(t))
        u, idle = head * innovation.weight, innovation.weight == 0
        predictor = predictor.advance(w, K, innovation.value * innovation.weight)
        F = F - u * head
        if len(K) == 1:  # S L is zero, which a compiler cannot know.
            head = jnp.where(idle, head, -u * K[0])
        else:
            head = jnp.where(idle, head, later[0] - u * K[0])
            K, later = K - u * later, jnp.where(idle, later, shift(later - u * K, -1))
        return Chandrasekhar(predictor, F, K, head, later), innovation


class Kalman(NamedTuple):
    """The exact filter across gaps, in O(m^2) a step for m = max(p + sP + d + sD, q + sQ).

    A step that does not count has a gain G of its own in place of the best one, M / F:

        F = P[0, 0] + 1        M = S P[:, 0] + theta        D = G - M / F
        P <- S P S' + theta theta' - M M' / F + F D D'
    """

    predictor: Predictor
    P: Array
    theta: Array
    arma: Arma

    @classmethod
    def start(cls, arma: Arma, series: Series) -> "Kalman":
        size = _size_with_differences(arma, series)
        theta = arma.ma_polynomial(size)[1:]
        F, K, L = stationary_generators(arma, arma.state_size())
        P = state_covariance(Generators(F, resize(K, size), resize(L, size)), theta)
        return cls(Predictor.start(arma, size, series.columns), P, theta, arma)

    def gains(self, series: Series, t: Array) -> tuple[Array, Array, Array]:
        """F, M and G."""
        F, M = self.P[0, 0] + 1, shift(self.P[0], -1) + self.theta
        return F, M, _gain(M / F, self.arma, series, t)

    def step(self, series: Series, t: Array) -> tuple["Kalman", Innovation]:
        P, theta = self.P, self.theta
        w = at(series.values, t)
        v = w - self.predictor.a[0]
        F, M, gain = self.gains(series, t)
        M, gain = stored(M), stored(gain)
        best = stored(M / F)
        D = stored(gain - best)
        # One shift of the flat matrix moves it along its diagonal. Its last column wraps around.
        size = len(P)
        moved = shift(P.reshape(size * size, *P.shape[2:]), -size - 1).reshape(P.shape)
        moved *= resize(jnp.ones_like(theta[1:]), size)
        P = moved + theta[:, None] * theta - M[:, None] * best + stored(F * D)[:, None] * D
        following = self._replace(
            predictor=self.predictor.advance(w, gain, v), P=jnp.where(series.runs_at(t), P, self.P)
        )
        return following, Innovation.of(v, F, series.counts_at(t))


class Conditional(NamedTuple):
    """The filter behind the conditional sum of squares, whose gain is the MA polynomial.

    The first p + sP values that count are taken as given. Their shocks are zero, as at gaps.
    """

    predictor: Predictor
    theta: Array
    arma: Arma
    seen: Array  # A float, so that the whole state has tangents.

    @classmethod
    def start(cls, arma: Arma, series: Series) -> "Conditional":
        size = _size_with_differences(arma, series)
        theta = arma.ma_polynomial(size)[1:]
        return cls(
            Predictor.start(arma, size, series.columns), theta, arma, jnp.zeros(series.start.shape)
        )

    def step(self, series: Series, t: Array) -> tuple["Conditional", Innovation]:
        w = at(series.values, t)
        v = w - self.predictor.a[0]
        counts = series.counts_at(t) & (self.seen >= self.arma.ar_degree)
        gain = _gain(jnp.where(counts, self.theta, 0), self.arma, series, t)
        following = self._replace(
            predictor=self.predictor.advance(w, gain, v), seen=self.seen + series.counts_at(t)
        )
        return following, Innovation.of(v, jnp.ones_like(v[0]), counts)


def exact_filter(series: Series) -> type[Filter]:
    return Chandrasekhar if series.gaps is None else Kalman


def _size_with_differences(arma: Arma, series: Series) -> int:
    return arma.state_size(0 if series.gaps is None else len(series.gaps.gain) - 1)


def _gain(usual: Array, arma: Arma, series: Series, t: Array) -> Array:
    """The usual gain at a step that counts, and phi(B) times the white-noise gain at any other."""
    if series.gaps is None:
        return usual
    role = at(series.gaps.role, t)
    special = arma.times_ar(resize(series.gaps.gain_for(role), len(usual) + 1))[1:]
    return jnp.where(series.runs_at(t), jnp.where(role == COUNTED, usual, special), 0)
