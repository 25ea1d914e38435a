"""The path for accelerators, with tiny tiles. Where there is none, the CPU plays its part."""

import contextlib
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import arimajax as aj
from arimajax._estimate import tiers
from arimajax._estimate.estimation import UNFINISHED
from arimajax._runtime import cores, precision, sizes, transfers

pytestmark = pytest.mark.usefixtures("own_programs")


@contextlib.contextmanager
def accelerator():
    """Gives the sizes in bytes of the arrays that are sent to it."""
    sent, send = [], transfers.send

    def counted(tree, place):
        sent.extend(x.nbytes for x in jax.tree.leaves(tree) if isinstance(x, np.ndarray))
        return send(tree, place)

    with (
        mock.patch.object(precision, "platform_of", return_value="gpu"),
        mock.patch.object(transfers, "send", counted),
        mock.patch.multiple(transfers, _FEWEST_ROWS=4, _UNCOPIED=2**12),
        mock.patch.multiple(
            sizes, DEVICE_LANES={8: np.inf}, QUEUE_LANES={4: 4, 8: 2**18, 16: np.inf}
        ),
    ):
        yield sent


def cpu():
    return jax.default_device(jax.devices("cpu")[0])


def walks(ragged=False):
    """As long as a program's buffer, so that blocks of time steps may begin before the first."""
    y = np.random.default_rng(0).normal(size=(70, 160)).cumsum(-1)
    y[::3, : 37 * ragged] = np.nan
    return y.astype(np.float32).astype(float)


@pytest.mark.parametrize("ragged", [False, True])
def test_fits_and_forecasts_in_several_chunks_are_those_of_a_cpu(ragged):
    def answers():
        fit = aj.fit(walks(ragged).reshape(7, 10, -1), (0, 1, 1))
        ahead = aj.forecast(aj.update(fit, np.ones((7, 10))), 3)
        return fit.loglik, fit.params.ma, ahead.mean, *ahead.interval(0.9)

    with cpu():
        expected = answers()
    with accelerator():
        found = answers()
    for x, y in zip(found, expected, strict=True):
        assert isinstance(x, np.ndarray)
        np.testing.assert_allclose(x, y, rtol=0, atol=1e-8)


def test_data_on_the_device_are_not_sent_again():
    y = walks(ragged=True)
    with cpu():
        expected = aj.forecast(aj.fit(y, (0, 1, 1)), 3).mean
    with jax.enable_x64(True), accelerator() as sent:
        found = aj.forecast(aj.fit(jnp.asarray(y), (0, 1, 1)), 3).mean
    assert isinstance(found, jax.Array)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-8)
    assert sum(sent) < y.nbytes / 4


@pytest.mark.slow
def test_a_search_sends_its_data_once_and_chooses_as_a_cpu_does(monkeypatch):
    y, options, left, fit = walks(ragged=True), {"max_p": 2, "max_q": 1}, [], tiers.Tiers.fit

    def watched(*arguments, **keywords):
        found = fit(*arguments, **keywords)
        left.append(np.sum(found[0].evaluations == UNFINISHED))
        return found

    with cpu():
        expected = aj.auto_fit(y, **options)
    monkeypatch.setattr(tiers.Tiers, "fit", watched)
    with accelerator() as sent:
        found = aj.auto_fit(y, **options)
    assert sum(left) > 0  # Some slow fits were put off to a later call.
    assert sum(sent) < 2 * y.nbytes
    np.testing.assert_array_equal(found.orders, expected.orders)
    np.testing.assert_array_equal(found.evaluations, expected.evaluations)
    np.testing.assert_allclose(found.aicc, expected.aicc, rtol=0, atol=1e-7)


@given(st.integers(1, 10**5), st.integers(1, 10**6), st.integers(1, 10**8), st.booleans())
def test_a_chunk_fits_the_memory_of_a_small_card(state, data, rows, queued):
    lanes, chunk = sizes.device_sizes(state, data, rows, queued)
    assert chunk % lanes == 0
    assert lanes * (state + data) + chunk * data <= sizes.USUAL_MEMORY / 20


def test_the_cores_share_a_pass_over_a_large_array(monkeypatch):
    monkeypatch.setattr(cores, "_BLOCK", 4)
    monkeypatch.setattr(cores, "cores", lambda: 3)
    x = np.arange(70, dtype=np.float32).reshape(10, 7).T
    np.testing.assert_array_equal(cores.float_copy(x), x.astype(float), strict=True)
    assert not cores.has_nan(x)
    x[-1, -1] = np.nan
    assert cores.has_nan(x)
