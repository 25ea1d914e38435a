"""Keep compiled programs between processes.

JAX's own cache is keyed by the traced program, and tracing takes seconds. So the programs of eager
calls are also kept whole, under the description of their job.
"""

import contextlib
import functools
import hashlib
import io
import logging
import os
import pickle
import secrets
import stat
import sys
import types
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jaxlib.version
import numpy as np
from jax.experimental.compilation_cache import compilation_cache
from jax.experimental.serialize_executable import deserialize_and_load, serialize

from arimajax._runtime.files import replacing

# The settings that can change what a job traces to.
_SETTINGS = "jax_default_matmul_precision", "jax_default_prng_impl", "jax_threefry_partitionable"

_folder: Path | None = None

log = logging.getLogger("arimajax")


def cache_compilations(folder: str | os.PathLike[str] | None = None) -> Path:
    """Keep compiled programs on disk from now on, and return their folder.

    Later processes that do the same skip the tracing and compilation of eager calls. It also turns
    on JAX's persistent cache, which spares jitted ones their compilation. The folder holds code
    that will be run. So it is made private, and one that another user owns or can write to is not
    used. It can be deleted at any time.

    Args:
        folder: By default the one that JAX was given, or `arimajax` in the user's cache folder.
    """
    global _folder
    folder = folder or jax.config.values["jax_compilation_cache_dir"]
    if not folder:
        import platformdirs  # noqa: PLC0415 (so that all else runs where it is not installed)

        folder = platformdirs.user_cache_path("arimajax")
    chosen = Path(folder).expanduser()
    _folder = chosen if _make_private(chosen) else None
    if _folder is None and chosen.is_dir():
        log.warning(
            f"No compiled program is kept in or loaded from {chosen}, since another user owns it "
            "or can write to it. Delete it, or choose another folder."
        )
    jax.config.update("jax_compilation_cache_dir", _folder and str(_folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    compilation_cache.reset_cache()
    return chosen


def kept(build: Callable[[str], Any], description: Any, devices: tuple[Any, ...]) -> Any:
    """What `build` compiles, given a name. A cache that is damaged or full costs only time."""
    path = _path(description, devices)
    if path is None or not (_make_private(path.parent.parent) and _make_private(path.parent)):
        return build("batch")
    # Unpickling bytes that are damaged can raise an error of nearly any type.
    with contextlib.suppress(Exception), path.open("rb") as entry:
        if _is_private(os.fstat(entry.fileno())):
            code, inputs, outputs = pickle.loads(zlib.decompress(entry.read()))
            return deserialize_and_load(code, inputs, outputs, devices[0].client, devices)
    # A program from JAX's cache would be stored without its kernels. A new name is never in it.
    program = build(f"batch_{secrets.token_hex(8)}")
    with contextlib.suppress(OSError, ValueError, NotImplementedError, jax.errors.JaxRuntimeError):
        stored = zlib.compress(pickle.dumps(serialize(program)), 1)
        path.unlink(missing_ok=True)
        with replacing(path, 0o600) as file:
            file.write(stored)
    return program


def _make_private(folder: Path) -> bool:
    """Make the folder if it is not there, and say whether only this user can write to it."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        return _is_private(folder.stat())
    except OSError:
        return False


def _is_private(status: os.stat_result) -> bool:
    if sys.platform == "win32":  # Its access lists do not show in the mode.
        return True
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _path(description: Any, devices: tuple[Any, ...]) -> Path | None:
    if _folder is None or jax.process_count() > 1:
        return None
    places = [(x.id, x.device_kind, x.client.platform_version) for x in devices]
    settings = [getattr(jax.config, name) for name in _SETTINGS], os.environ.get("XLA_FLAGS")
    key = io.BytesIO()
    try:
        _Describer(key).dump((description, places, settings, _installation()))
    except pickle.PicklingError:
        return None
    return _folder / "programs" / hashlib.sha256(key.getvalue()).hexdigest()


class _Describer(pickle.Pickler):
    """Gives equal bytes for equal values. A caller's function could change and keep its name."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.fast = True

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.FunctionType) and (
            not value.__module__.startswith(("arimajax.", "jax.", "numpy"))
            or "<" in value.__qualname__
        ):
            raise pickle.PicklingError(f"{value} is not one of ours.")
        return NotImplemented


@functools.cache
def _installation() -> tuple[Any, ...]:
    """The code that programs are made from, and the processor's instructions."""
    sources = sorted(Path(__file__).parent.parent.glob("**/*.py"))
    code = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()
    versions = sys.version, jax.__version__, jaxlib.version.__version__, np.__version__
    return code, versions, np.show_config("dicts")["SIMD Extensions"]
