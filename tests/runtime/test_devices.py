"""Several devices and processes, and programs for accelerators."""

import functools
import re
import socket
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import arimajax as aj
from arimajax._runtime import emulated
from arimajax._runtime.sizes import Target
from tests import cluster


def launch(folder, *arguments):
    """One process for each list of arguments, and what each has found."""
    paths = [folder / f"{index}.npz" for index in range(len(arguments))]
    commands = [
        [sys.executable, "-m", "tests.cluster", str(path), *own]
        for path, own in zip(paths, arguments, strict=True)
    ]
    running = [subprocess.Popen(command, cwd=Path(__file__).parents[2]) for command in commands]
    try:
        assert [process.wait(300) for process in running] == [0] * len(running)
    finally:
        for process in running:
            process.kill()
            process.wait()
    found = []
    for path in paths:
        with np.load(path) as archive:
            found.append(dict(archive))
    return found


def assert_like_one_device(found, tolerance):
    expected = cluster.answers(cluster.walks())
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, tolerance, tolerance)
    np.testing.assert_allclose(found["uneven"], expected["fit"][[0, 6]], 1e-10)


@pytest.mark.slow
def test_four_devices_give_the_answers_of_one(tmp_path):
    (found,) = launch(tmp_path, [])
    assert found["rows"].tolist() == [3, 3, 3, 3]
    assert_like_one_device(found, 1e-10)
    np.testing.assert_allclose(found["fused"], found["fit"], rtol=0, atol=1e-8)
    y = cluster.walks()
    low, middle, high = (
        aj.loglik(aj.Params(ma=[0.25 + h], d=1), y).sum() for h in (-1e-6, 0, 1e-6)
    )
    assert found["value"] == pytest.approx(middle + aj.fit(y, (0, 1, 0)).loglik.sum(), 1e-6)
    assert found["gradient"][0] == pytest.approx((high - low) / 2e-6, 1e-5)


@pytest.mark.slow
def test_two_processes_give_the_answers_of_one(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    for found in launch(tmp_path, [address, "0"], [address, "1"]):
        assert found["rows"].tolist() == [3, 3]
        assert_like_one_device(found, 1e-6)  # A global array is in float32, as are its results.


def main_programs(y, exog):
    fit = aj.fit(y, (1, 1, 1), (0, 1, 1, 4), exog=exog, precision="float32")
    ahead = aj.forecast(fit, 3, exog=exog[:3])
    slope = jax.grad(lambda free: aj.loglik(aj.constrain(free), y, exog=exog).sum())
    paths = aj.sample_paths(jax.random.key(0), fit, 3, 8, exog=exog[:3])
    draws = aj.simulate(jax.random.key(0), fit.params, 3, exog=exog[:3])
    return fit, ahead, slope(aj.unconstrain(fit.params)), paths, draws


def assert_portable(text, platform):
    assert set(re.findall(r"custom_call @(\w+)", text)) <= {"Sharding", "cu_threefry2x32_ffi"}
    assert not re.search(r"callback|lapack|infeed|outfeed|stablehlo\.(send|recv)|xla_cpu_", text)
    for product in re.findall(r"stablehlo\.(?:dot|convolution).*", text):
        assert "HIGHEST, HIGHEST" in product or "xi1>" in product
    if platform == "tpu":  # It emulates float64, and can neither read its bits nor sort it.
        assert not re.search(r"bitcast_convert.*f64>", text)
        assert not re.search(r'"stablehlo\.sort".*\n.*f64>', text)


@pytest.fixture(scope="module")
def traced():
    return jax.jit(main_programs).trace(np.ones((8, 40)), np.ones((40, 1)))


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_main_programs_lower_for_accelerators(traced, platform):
    text = traced.lower(lowering_platforms=(platform,)).as_text()
    assert "stablehlo.while" in text
    assert_portable(text, platform)


def test_the_check_for_a_tpu_finds_what_it_refuses():
    for function in jnp.sort, lambda x: x.view(np.int64):
        with jax.enable_x64(True):
            text = jax.jit(function).trace(np.ones(3)).lower(lowering_platforms=("tpu",)).as_text()
        with pytest.raises(AssertionError):
            assert_portable(text, "tpu")


def test_the_programs_of_a_search_lower_for_accelerators(programs):
    aj.auto_fit(cluster.walks(), 4, max_p=1, max_q=1, max_P=0, max_Q=0)
    jobs = {job.function: (job, *rest) for job, *rest in programs}
    assert len(jobs) >= 3
    for job, target, rows in jobs.values():
        program = functools.partial(job, target=target._replace(platform="tpu"))
        with jax.enable_x64(True), jax.numpy_rank_promotion("allow"):
            lowered = jax.jit(program).trace(rows, np.int32(1)).lower(lowering_platforms=("tpu",))
        assert_portable(lowered.as_text(), "tpu")


def test_a_tpu_reads_numbers_and_finds_medians_in_its_own_way():
    rng = np.random.default_rng(0)
    x = rng.normal(size=50) * 10.0 ** rng.integers(-300, 300, 50)
    x[:4] = 0, np.inf, -np.inf, np.nan
    close = np.append(1 + 1e-12 * rng.normal(size=10), [np.nan, -3, 5e6])
    with jax.enable_x64(True):
        words = jnp.asarray(x.view(np.uint32).reshape(-1, 2))
        read = jax.jit(emulated.from_words, static_argnums=1)(words, Target("tpu"))
        np.testing.assert_array_equal(read, x)
        for values in close, close[1:]:
            assert jax.jit(emulated.median_by_parts)(values) == np.nanmedian(values)
