"""Programs that are kept on disk."""

import os
import pickle
import subprocess
import sys
import zlib

import jax
import numpy as np
import optax
import pytest

import arimajax as aj
from arimajax._runtime import cache, eager, job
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
    monkeypatch.delattr(job.Job, "__call__")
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
        assert jax.config.jax_compilation_cache_dir is None
        assert "another user owns it or can write to it" in caplog.text
    finally:
        os.umask(umask)
        aj.cache_compilations(usual)


def test_the_programs_that_went_unused_the_longest_are_deleted(folder, monkeypatch):
    aj.stats.acf(Y, 3)
    (used,) = folder.iterdir()
    unused = folder / "unused"
    unused.write_bytes(bytes(10**7))
    os.utime(used, (0, 0))
    os.utime(unused, (1, 1))
    aj.stats.acf(Y, 3)
    monkeypatch.setattr(cache, "MAX_BYTES", 10**7)
    aj.stats.acf(Y, 4)
    assert (used.exists(), unused.exists(), len(list(folder.iterdir()))) == (True, False, 2)


def test_an_entry_that_vanishes_does_not_stop_the_eviction(tmp_path, monkeypatch):
    (tmp_path / "gone").symlink_to(tmp_path / "nowhere")
    (tmp_path / "old").write_bytes(b"x" * 10)
    monkeypatch.setattr(cache, "MAX_BYTES", 5)
    cache._evict(tmp_path)
    assert not (tmp_path / "old").exists()


def test_the_cache_can_be_moved_or_turned_off_without_touching_jax(folder, monkeypatch):
    before, moved = dict(jax.config.values), folder.parent / "moved"
    assert aj.cache_compilations(moved, jitted=False) == moved
    assert cache._path(aj.fit, ()).parent == moved / "programs"
    assert (aj.cache_compilations(False), cache._path(aj.fit, ())) == (None, None)
    assert dict(jax.config.values) == before
    monkeypatch.setattr(cache, "_folder", None)
    monkeypatch.setenv("ARIMAJAX_CACHE", str(moved))
    assert cache._path(aj.fit, ()).parent == moved / "programs"
    monkeypatch.setenv("ARIMAJAX_CACHE", "off")
    assert cache._path(aj.fit, ()) is None


@pytest.mark.skipif(sys.platform != "linux", reason="The cache folder is set as on Linux.")
@pytest.mark.parametrize("has_platformdirs", [True, False])
def test_programs_are_kept_by_default_where_a_folder_can_be_found(tmp_path, has_platformdirs):
    if has_platformdirs:
        pytest.importorskip("platformdirs")
    program = "import sys, arimajax as aj; "
    program += "" if has_platformdirs else "sys.modules['platformdirs'] = None; "
    environment = {name: x for name, x in os.environ.items() if "CACHE" not in name}
    command = [sys.executable, "-c", program + "aj.stats.acf([1, 3, 2, 5], 1)"]
    subprocess.run(command, env=environment | {"XDG_CACHE_HOME": str(tmp_path)}, check=True)
    assert len(list(tmp_path.glob("arimajax/programs/*"))) == has_platformdirs
