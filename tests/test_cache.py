"""Programs that are kept on disk."""

import os
import pickle
import zlib

import jax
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


@pytest.mark.parametrize("size", [0, 1, 100, -100])
def test_an_entry_that_is_cut_short_inside_its_compression_is_replaced(folder, size):
    expected = aj.stats.acf(Y, 3)
    (path,) = folder.iterdir()
    path.write_bytes(zlib.compress(zlib.decompress(path.read_bytes())[:size]))
    np.testing.assert_equal(aj.stats.acf(Y, 3), expected)
    assert len(pickle.loads(zlib.decompress(path.read_bytes()))) == 3


@pytest.mark.parametrize("exposed", ["entry", "programs", "cache", "owner"])
def test_nothing_is_loaded_that_another_user_could_have_written(folder, monkeypatch, exposed):
    expected, loaded = aj.stats.acf(Y, 3), []
    (path,) = folder.iterdir()
    if exposed == "owner":
        monkeypatch.setattr(os, "geteuid", lambda: path.stat().st_uid + 1)
    else:
        {"entry": path, "programs": folder, "cache": folder.parent}[exposed].chmod(0o770)
    monkeypatch.setattr(cache.pickle, "loads", loaded.append)
    np.testing.assert_equal(aj.stats.acf(Y, 3), expected)
    assert not loaded


def test_the_cache_is_made_private_and_an_open_one_is_not_used(folder, caplog):
    usual, umask = jax.config.jax_compilation_cache_dir, os.umask(0)
    try:
        own = aj.cache_compilations(folder.parent / "new")
        aj.stats.acf(Y, 3)
        paths = own, own / "programs", *(own / "programs").iterdir()
        assert [path.stat().st_mode & 0o777 for path in paths] == [0o700, 0o700, 0o600]
        own.chmod(0o777)
        aj.cache_compilations(own)
        assert (cache._folder, jax.config.jax_compilation_cache_dir) == (None, None)
        assert "another user owns it or can write to it" in caplog.text
    finally:
        os.umask(umask)
        aj.cache_compilations(usual)
