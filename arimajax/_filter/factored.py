"""A seasonal model of low orders, filtered at a cost that does not depend on the season.

Take the two factors apart, as phi(B) w = theta(B) u and Phi(B^s) u = Theta(B^s) e. The values of u
at each position of the season are then an ARMA series of their own, and all positions share its
gains. But u can be found from w only up to the state x in which the first factor began. A recursion
that starts from zero gives u + H x, and so has the covariance

    Cov(u) + H A H' + H c' + c H',    with A = Var(x) and c = Cov(u, x).

That is a regression on H and c, whose coefficients have the "covariance" [[A, I], [I, 0]]. Let M, T
and U be the companion matrices of -theta, phi and Phi. At position i of cycle m, both regressors
are a factor for i times a factor for m, and only the second has to be filtered:

    H = (M^i M^(s m))[0]        c = T^(s - 1 - i) (W U'^m)[:, 0]

Trailing axes are lanes.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from arimajax._filter.filters import Predictor
from arimajax._filter.series import Series
from arimajax._filter.stationary import MAX_AR_VARIANCE
from arimajax._model.orders import Orders
from arimajax._model.polynomials import Arma, resize, shift, shift_diagonal, weigh
from arimajax._runtime.loops import at, first_results
from arimajax._runtime.xla import stored

# The most terms of each kind. Matrices of this size have an inverse in closed form.
_MOST_TERMS = 2
# By the size of the plain factor's state: a step costs as much as one of the O(r) filter at this r.
_EVEN_AT = 5, 5, 13


def factored_size(orders: Orders) -> int | None:
    """The size of an O(r) filter that is as costly, or None if the model is better left to that."""
    if max(orders.sizes) > _MOST_TERMS or not orders.P + orders.Q:
        return None
    size = _EVEN_AT[max(orders.p, orders.q)]
    return size if max(orders.ar_degree, orders.q + orders.season * orders.Q) > size else None


class Factored(NamedTuple):
    """It needs an invertible model, and series that start at time 0."""

    plain: Predictor
    theta: Array
    seasonal: Predictor  # Its state has a first axis for the positions.
    positions: Array  # (position, n, 2 n, *lanes): summed over n with the next, they give H and c.
    cycles: Array  # (cycle, n, 2 n, *lanes): the innovations of the factors for the cycles.
    variances: Array  # (cycle, *lanes)
    gains: Array

    @classmethod
    def start(cls, arma: Arma, series: Series, columns: int) -> tuple["Factored", Array]:
        """The filter, and the covariance of the coefficients of H and c."""
        none = arma.ar[:0]
        plain = Arma(arma.ar, arma.ma, none, none, 1)
        seasonal = Arma(arma.seasonal_ar, arma.seasonal_ma, none, none, 1)
        (phi, theta), (Phi, Theta) = _coefficients(plain), _coefficients(seasonal)
        M, T, U, n = _companion(-theta), _companion(phi), _companion(Phi), len(phi)
        (M_s, M_powers), (T_s, T_powers) = (_powers(x, arma.season) for x in (M, T))

        P, W, A = _covariances(T, T_s, U, phi + theta, Phi + Theta)
        # The model is refused a little before the O(r) filter would, which has to forecast with it.
        alone = _covariances(*map(lax.stop_gradient, (T, T_s, U, phi, Phi)))
        variance = alone[0][0, 0] + alone[2][0, 0]
        A = jnp.where((variance >= 0) & (variance < MAX_AR_VARIANCE / 10), A, jnp.nan)

        def cycle(
            carry: tuple[Array, Array, Array, Predictor],
        ) -> tuple[tuple[Array, Array, Array, Predictor], tuple[Array, Array, Array]]:
            H, c, P, predictor = carry
            x = _side_by_side(H, c[:, :1] * jnp.ones_like(H))
            flat, F = x.reshape(predictor.a.shape[1:]), P[0, 0] + 1
            v, gain = stored(flat - predictor.a[0]), (shift(P[0], -1) + Theta) / F
            P = shift_diagonal(P) + Theta[:, None] * Theta - F * gain[:, None] * gain
            following = _product(H, M_s), _outer(c, U), P, predictor.advance(flat, gain, v)
            return following, (v.reshape(x.shape), F, gain)

        first = _identity(M), W, P, Predictor.start(seasonal, len(Phi), 2 * n * n)
        needed = -(-jnp.max(series.stop) // arma.season)
        cycles = first_results(cycle, first, needed, -(-len(series.values) // arma.season))
        H = M_powers[:, 0, :, None] * jnp.ones_like(M_powers)
        positions = jnp.concatenate([H, T_powers[::-1].swapaxes(1, 2)], axis=2)
        each = Predictor.start(seasonal, len(Phi), columns)
        each = each._replace(a=jnp.zeros((arma.season, *each.a.shape)))
        prior = _side_by_side(A, _identity(A)), _side_by_side(_identity(A), jnp.zeros_like(A))
        factored = cls(Predictor.start(plain, n, columns), theta, each, positions, *cycles)
        return factored, jnp.concatenate(prior)

    def whiten(self, w: Array, t: Array, runs: Array) -> tuple["Factored", Array, Array, Array]:
        """The innovations under Cov(u) of each column and of H and c, and their variance."""
        states = self.seasonal.a
        cycle, position = (f(t, jnp.asarray(len(states), t.dtype)) for f in (lax.div, lax.rem))
        seasonal, u = self.seasonal._replace(a=at(states, position)), stored(w - self.plain.a[0])
        v = stored(u - seasonal.a[0])
        state = seasonal.advance(u, at(self.gains, cycle), v).a
        states = lax.dynamic_update_index_in_dim(
            states, state, position, 0, allow_negative_indices=False
        )
        following = self._replace(
            plain=self.plain.advance(w, self.theta, u), seasonal=seasonal._replace(a=states)
        )
        effects = stored(weigh(at(self.positions, position), at(self.cycles, cycle)))
        return following, v, effects, at(self.variances, cycle)


def _coefficients(factor: Arma) -> tuple[Array, Array]:
    """The AR and the MA ones, padded to one size."""
    size = factor.state_size()
    return resize(factor.ar, size), resize(factor.ma, size)


def _covariances(T: Array, T_s: Array, U: Array, g: Array, G: Array) -> tuple[Array, Array, Array]:
    """That of the seasonal state, W, and A. Shocks enter the two states through g and G."""
    g, G = g[:, None], G[:, None]
    P = _stationary(U, _outer(G, G))
    lasting = _product(U, P[:, :1]) + G  # The covariance of u with the next state at its position.
    W = _geometric_sum(T_s, U, _outer(g, lasting))
    cross = _outer(_product(T_s, W[:, :1]), g)
    return P, W, _stationary(T, (P[0, 0] + 1) * _outer(g, g) + cross + cross.swapaxes(0, 1))


def _stationary(T: Array, Q: Array) -> Array:
    """Solve A = T A T' + Q for a companion matrix T.

    All of A follows from its first entry, so near a unit root its rounding errors do little harm.
    """
    first = T[0, 0]
    if len(T) == 1:
        return stored(Q / ((1 - first) * (1 + first)))
    second = T[1, 0]
    room = (1 + second) * (1 - second - first) * (1 - second + first)
    a = stored(((1 - second) * (Q[0, 0] + Q[1, 1]) + 2 * first * Q[0, 1]) / room)
    b, c = (first * second * a + Q[0, 1]) / (1 - second), second * second * a + Q[1, 1]
    return stored(jnp.stack([jnp.stack([a, b]), jnp.stack([b, c])]))


def _geometric_sum(T: Array, U: Array, Q: Array) -> Array:
    """The sum of T^j Q U'^j, for a companion matrix U with coefficients c.

    It is (I - c_1 T - c_2 T^2)^-1 (Q + T Q (U - c_1 I)').
    """
    left = _identity(T) - U[0, 0] * T
    if len(U) > 1:
        left -= U[1, 0] * _product(T, T)
        Q = Q + _outer(_product(T, Q), U - U[0, 0] * _identity(U))
    if len(T) == 1:
        return stored(Q / left)
    (a, b), (c, d) = left = stored(left)
    return stored(_product((a + d) * _identity(T) - left, Q) / (a * d - b * c))


def _powers(x: Array, count: int) -> tuple[Array, Array]:
    """x^count, and the powers before it."""
    return lax.scan(lambda power, _: (_product(power, x), power), _identity(x), length=count)


def _companion(coefficients: Array) -> Array:
    ones = _identity(coefficients[:, None] * coefficients)
    return stored(coefficients[:, None] * ones[0] + shift(ones, -1))


def _identity(like: Array) -> Array:
    rows, columns = (lax.broadcasted_iota(jnp.int32, like.shape, axis) for axis in (0, 1))
    return (rows == columns).astype(like.dtype)


def _product(x: Array, y: Array) -> Array:
    return stored(weigh(x.swapaxes(0, 1)[:, :, None], y))


def _outer(x: Array, y: Array) -> Array:
    """x y'."""
    return _product(x, y.swapaxes(0, 1))


def _side_by_side(x: Array, y: Array) -> Array:
    return stored(jnp.concatenate([x, y], axis=1))
