"""Calls with JAX arrays and under transformations, with x64 off as it is by default."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import arimajax as aj
from tests import dense

MODEL = aj.Params(ar=[0.5], ma=[0.25], d=1)


def walks(count=4, length=50):
    """Exact in float32, with a gap in the first."""
    y = dense.draw(np.random.default_rng(0), MODEL, length, (count,))
    y[0, 20] = np.nan
    return y.astype(np.float32).astype(float)


def test_jax_arrays_come_back_as_such():
    y = walks()[1:]
    fit = aj.fit(jnp.asarray(y), (0, 1, 1))
    for result in (fit.loglik, fit.aicc, fit.params.ma, *aj.forecast(fit, 2).interval(0.9)):
        assert isinstance(result, jax.Array)
        assert result.dtype == jnp.float32
    np.testing.assert_allclose(fit.loglik, aj.fit(y, (0, 1, 1)).loglik, rtol=1e-6)
    assert not jax.config.jax_enable_x64


def test_fit_and_forecast_under_jit_and_vmap():
    y = walks()
    y[3] = 1e9 + y[3]

    def program(y):
        fit = aj.fit(y, (0, 1, 1))
        return fit, aj.forecast(fit, 3)

    fit, forecast = jax.jit(jax.vmap(program))(y)
    expected, ahead = program(y[:3])
    assert fit.status.tolist() == [0, 0, 0, aj.Status.LOW_PRECISION]
    np.testing.assert_allclose(fit.loglik[:3], expected.loglik, rtol=1e-6)
    chex.assert_trees_all_close(forecast[:3], ahead, rtol=1e-5)


def test_a_float32_gradient_is_a_rounded_float64_one():
    y = walks()[1:]
    gradient = jax.jit(jax.grad(lambda params: aj.loglik(params, y).sum()))(MODEL)
    step = [aj.Params(ar=[0.5 + h], ma=[0.25], d=1) for h in (1e-6, -1e-6)]
    expected = (aj.loglik(step[0], y) - aj.loglik(step[1], y)).sum() / 2e-6
    assert gradient.ar.dtype == jnp.float32
    assert gradient.ar[0] == pytest.approx(expected, rel=1e-5)


def test_a_fit_can_be_carried_through_a_scan():
    y = walks()[1:]

    def roll(fit, column):
        window = jnp.concatenate([fit._y[:, 1:], column[:, None]], axis=1)
        return aj.apply(fit, window), aj.forecast(fit, 1).mean[:, 0]

    ahead = jax.lax.scan(roll, aj.apply(MODEL, jnp.asarray(y[:, :47])), y[:, 47:].T)[1]
    expected = aj.forecast(aj.apply(MODEL, y[:, 2:49]), 1).mean[:, 0]
    np.testing.assert_allclose(ahead[2], expected, rtol=1e-6)


def test_a_new_batch_size_length_or_horizon_compiles_nothing(programs):
    sizes = [(3, 100, 12), (4, 101, 18), (100, 120, 3)], [(700, 110, 1), (5000, 126, 24)]
    for number, alike in enumerate(sizes, 1):
        for count, length, horizon in alike:
            aj.forecast(aj.fit(walks(count, length)[1:], (0, 2, 0)), horizon)
            assert len(programs) == 3 * number  # To fit, to filter and to forecast.


@pytest.mark.parametrize("options", [{}, {"constant": True}, {"box_cox": 0.5}])
def test_a_whole_fit_can_be_the_argument_of_a_traced_function(options):
    fit = aj.fit(100 + walks()[1:], (0, 1, 1), **options)
    for function in aj.standard_errors, aj.diagnose, aj.fitted, aj.smooth, aj.refit:
        leaves = jax.tree.leaves(jax.eval_shape(function, fit))
        assert leaves[0].shape[0] == 3


def test_standard_errors_under_jit_are_the_eager_ones():
    fit = aj.fit(walks()[1:], (0, 1, 1))
    found = jax.jit(aj.standard_errors)(fit)
    np.testing.assert_allclose(found.ma, aj.standard_errors(fit).ma, rtol=1e-4)


def test_reverse_mode_on_a_long_series_recomputes_blocks(monkeypatch):
    monkeypatch.setattr("arimajax._runtime.loops._KEPT", 0)
    y = np.random.default_rng(0).normal(size=23)
    value, gradient = jax.value_and_grad(lambda ar: aj.loglik(aj.Params(ar=ar), y))(
        jnp.array([0.5])
    )
    exact = [dense.solve(aj.Params(ar=[0.5 + h]), y)[0] for h in (0, 1e-6, -1e-6)]
    np.testing.assert_allclose([value, *gradient], [exact[0], (exact[1] - exact[2]) / 2e-6], 1e-5)


@pytest.mark.parametrize(("y", "exog"), [((2, 3, 9), (9, 1)), ((9,), (3, 9, 1))])
def test_everything_that_can_be_traced_broadcasts_under_strict_rank_promotion(y, exog):
    def program(y, exog):
        params, key = aj.Params(ar=[0.5], beta=[1.0], box_cox=0.5), jax.random.key(0)
        fit, future = aj.apply(params, y, exog=exog), jnp.ones((2, 1))
        fit = aj.update(fit, jnp.ones(fit.shape), exog=future[:1])
        return (
            aj.forecast(fit, 2, exog=future).interval([0.5, 0.9])[0],
            aj.sample_paths(key, fit, 2, 2, exog=future),
            aj.simulate(key, fit.params, 2, exog=future, shape=1)[0],
            *(function(fit) for function in (aj.residuals, aj.impute, aj.fitted)),
        )

    batch = np.broadcast_shapes(y[:-1], exog[:-2])
    for result in jax.eval_shape(program, jnp.ones(y), jnp.ones(exog)):
        assert result.shape[: len(batch)] == batch
