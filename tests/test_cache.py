"""Programs that are kept on disk."""

import numpy as np
import optax
import pytest

import arimajax as aj
from arimajax._runtime import cache, eager, per_series
from tests import dense

Y = np.random.default_rng(0).normal(size=(2, 30))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Each call starts as a new process would, with nothing in memory."""
    monkeypatch.setattr(cache, "_folder", tmp_path)
    monkeypatch.setattr(eager, "_compile", eager._compile.__wrapped__)
    return tmp_path / "programs"


def test_a_kept_program_is_not_traced_again_and_a_damaged_one_is_replaced(folder, monkeypatch):
    expected = aj.stats.acf(Y, 3)
    (path,) = folder.iterdir()
    path.write_bytes(path.read_bytes()[:-100])
    np.testing.assert_equal(aj.stats.acf(Y, 3), expected)
    monkeypatch.delattr(per_series._SeriesJob, "__call__")
    np.testing.assert_equal(aj.stats.acf(Y, 3), expected)


def test_other_code_gets_another_program(folder, monkeypatch):
    aj.stats.acf(Y, 3)
    monkeypatch.setattr(cache, "_installation", lambda: "another release")
    aj.stats.acf(Y, 3)
    assert len(list(folder.iterdir())) == 2


def test_a_folder_that_cannot_be_made_costs_only_time(folder):
    folder.touch()
    np.testing.assert_allclose(aj.stats.acf(Y, 3)[:, 0], 1)


def test_a_job_with_a_function_of_the_caller_is_not_kept(folder):
    assert cache._path(aj.fit, ()) is not None
    assert cache._path(optax.adam(0.1), ()) is None
    assert cache._path(dense.draw, ()) is None
