"""Small batches share general programs, and get the results that a large batch would."""

import itertools

import numpy as np
import pytest

import arimajax as aj
from arimajax._runtime import ledger
from tests import dense

pytestmark = pytest.mark.filterwarnings("ignore::arimajax.SeriesWarning")
RANDOM = np.random.default_rng(0)
Y = dense.draw(RANDOM, aj.Params(ar=[0.5], ma=[0.3], d=1), 80, (12,))
X = RANDOM.normal(size=(86, 3))


def test_other_orders_limits_and_regressors_compile_nothing(programs):
    counts = set()
    for p, d, k in itertools.product((0, 3), (0, 2), (1, 3)):
        settings = {"tolerance": 10.0 ** -(4 + p), "max_steps": 500 + d}
        fit = aj.fit(Y[: 2 + d], (p, d, 1), exog=X[:80, :k], **settings)
        aj.forecast(fit, 6, exog=X[80:, :k])
        aj.summary(fit[0])
        counts.add(len(programs))
    assert counts == {5}  # To fit, filter and forecast, and for the tests and the covariance.


def test_a_general_program_gives_the_results_of_a_special_one(monkeypatch):
    def results():
        fit = aj.fit(Y, (1, 0, 1), exog=X[:80, :1])
        ahead = aj.forecast(fit, 6, exog=X[80:, :1])
        params = fit.params.ar, fit.params.ma, fit.params.beta, fit.params.mean
        return fit.loglik, fit.status, fit.evaluations, *params, ahead.mean, ahead.std

    general = results()
    monkeypatch.setattr(ledger, "SMALL_BATCH", -1)
    for found, expected in zip(general, results(), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-10)


def test_a_call_that_is_repeated_gets_a_program_of_its_own(programs):
    first = aj.loglik(aj.Params(ar=[0.5]), Y)
    assert [job.build for job, *_ in programs] == ["draft"]
    for _ in range(200):
        last = aj.loglik(aj.Params(ar=[0.5]), Y)
    assert [job.build for job, *_ in programs] == ["draft", "own"]
    np.testing.assert_allclose(last, first, rtol=1e-12)
