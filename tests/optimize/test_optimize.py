"""The optimiser by itself, on problems with known answers."""

import jax
import jax.numpy as jnp
import numpy as np

from arimajax._optimize.bfgs import bfgs
from arimajax._optimize.driver import Evaluation, Limits, Queue, left_behind, minimize
from arimajax._optimize.linear import eliminate
from arimajax._runtime.precision import float64
from arimajax._runtime.sizes import Target
from benchmarks.deviceless.replay import play_queue


class Valleys:
    """Rosenbrock's function, with its minimum at (a, a^2)."""

    def evaluate(self, x, a):
        def value(x):
            return (a - x[0]) ** 2 + 20 * (x[1] - x[0] ** 2) ** 2

        gradient = jax.grad(lambda x: value(x).sum())(x)
        return Evaluation(value(x), gradient, jnp.eye(2)[..., None] * jnp.ones_like(a), None)

    def starts(self, best, solved, a):
        return best[None], jnp.zeros((1, len(a)), bool)


def test_more_problems_than_lanes_are_each_solved():
    a = np.linspace(-1.5, 1.5, 11)
    with float64():
        queue = Queue(jnp.asarray(a), jnp.zeros((11, 2)), jnp.full(11, 1e3), jnp.int32(11))
        solution = minimize(Valleys(), queue, bfgs(0.7), Limits(1e-16, 500), Target("cpu", 4))
    assert np.all(solution.converged)
    np.testing.assert_allclose(solution.point, np.column_stack([a, a**2]), atol=1e-4)


def test_an_impatient_queue_leaves_only_its_last_few_and_changes_no_other():
    a, lanes = np.linspace(-1.5, 1.5, 40), 8
    with float64():
        queue = Queue(jnp.asarray(a), jnp.zeros((40, 2)), jnp.full(40, 1e3), jnp.int32(40))
        whole, cut = (
            jax.device_get(
                minimize(Valleys(), x, bfgs(0.7), Limits(1e-16, 500), Target("gpu", lanes))
            )
            for x in (queue, queue._replace(impatient=True))
        )
    finished = cut.evaluations > 0
    assert 0 < np.sum(~finished) <= left_behind(40, lanes)
    np.testing.assert_allclose(whole.point, np.column_stack([a, a**2]), atol=1e-4)
    np.testing.assert_array_equal(cut.point[finished], whole.point[finished])
    # The benchmark that needs no GPU counts rounds by this model of the queue.
    played = play_queue(whole.evaluations, lanes, left_behind(40, lanes), 1)
    np.testing.assert_array_equal(played.finished, finished)


def test_elimination_leaves_out_a_dependent_variable():
    x = np.random.default_rng(0).normal(size=(30, 7))
    x[:, 3] = x[:, 0] - x[:, 1]
    with float64():
        solved, kept = map(np.asarray, eliminate(jnp.asarray(x.T @ x), jnp.full(6, 1e-9)))
    coefficients, squares = np.linalg.lstsq(x[:, [0, 1, 2, 4, 5]], x[:, 6])[:2]
    assert kept.tolist() == [True, True, True, False, True, True]
    np.testing.assert_allclose(solved[:, -1], [*np.insert(coefficients, 3, 0), *squares])
