"""The Pallas kernel: interpreted beside the scan path, and lowered for CUDA."""

import jax
import numpy as np
import optax
import pytest

import arimajax as aj
from arimajax._filter.filters import Chandrasekhar
from arimajax._filter.likelihood import run_with_slopes
from arimajax._filter.series import make_series
from arimajax._model.constraints import from_coordinates
from arimajax._model.orders import Orders
from arimajax._model.structure import Differences
from arimajax._runtime.precision import float64
from arimajax._runtime.sizes import Target
from tests import dense

LANES = 130  # More than one block of threads, and not a whole number of them.


def slopes(orders, target):
    def run(x, y):
        series = make_series(y[:, None], y == y, Differences.of(orders), False)
        basis = np.eye(len(x), dtype=x.dtype)[..., None] * (1 + 0 * x)
        return run_with_slopes(
            Chandrasekhar, lambda x: from_coordinates(x, orders, True), x, basis, series, target
        )

    return jax.jit(run)


def inputs(orders):
    rng = np.random.default_rng(0)
    y = rng.normal(size=(40, LANES))
    times = np.arange(40)[:, None]
    y[(times < rng.integers(3, 15, LANES)) | (times > rng.integers(30, 45, LANES))] = np.nan
    return rng.uniform(-0.9, 0.9, (sum(orders.sizes), LANES)), y


def test_value_gradient_and_curvature_equal_those_of_the_scan():
    orders = Orders(1, 1, 0, 0, 1, 1, 2)
    with float64():
        scan, fused = (
            jax.tree.leaves(slopes(orders, Target("cpu", LANES, fused=flag))(*inputs(orders)))
            for flag in (False, True)
        )
    for expected, found in zip(scan, fused, strict=True):
        np.testing.assert_allclose(found, expected, 1e-10, 1e-10)


@pytest.mark.parametrize("wide", [True, False])
def test_the_airline_kernel_lowers_for_cuda_with_its_loop_inside(wide):
    orders = Orders(0, 1, 1, 0, 1, 1, 12)
    with float64(), jax.enable_x64(wide):
        traced = slopes(orders, Target("cuda", LANES, fused=True)).trace(*inputs(orders))
        text = traced.lower(lowering_platforms=("cuda",)).as_text()
    assert text.count("custom_call @mosaic_gpu") == 1
    assert "stablehlo.while" not in text


def test_a_fused_fit_finds_the_same_optimum():
    y = dense.draw(np.random.default_rng(0), aj.Params(ma=[0.5], d=1), 50, (5,))
    y[0, :9] = np.nan
    scan, fused = (aj.fit(y, (0, 1, 1), kernel=kernel) for kernel in ("scan", "pallas"))
    np.testing.assert_allclose(fused.loglik, scan.loglik, rtol=0, atol=1e-8)
    np.testing.assert_allclose(fused.loglik[0], dense.solve(fused[0].params, y[0])[0])
    with pytest.raises(ValueError, match="built-in optimiser"):
        aj.fit(y, (0, 1, 1), kernel="pallas", optimizer=optax.adam(0.1))
