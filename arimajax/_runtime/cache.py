"""Keep compiled programs between processes."""

import os
from pathlib import Path

import jax
import platformdirs
from jax.experimental.compilation_cache import compilation_cache


def cache_compilations(folder: str | os.PathLike[str] | None = None) -> Path:
    """Turn on JAX's persistent compilation cache for this process, and return its folder.

    Later processes that do the same skip the compilation of any program that is in it. The cache
    holds code that will be run, so nobody else should be able to write to it.

    Args:
        folder: By default the one that JAX was given, or `arimajax` in the user's cache folder.
    """
    folder = folder or jax.config.values["jax_compilation_cache_dir"]
    path = Path(folder or platformdirs.user_cache_path("arimajax")).expanduser()
    jax.config.update("jax_compilation_cache_dir", str(path))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    compilation_cache.reset_cache()
    return path
