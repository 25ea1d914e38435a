"""Spread rows over this process' devices, and over the processes of a cluster."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from arimajax._runtime.precision import Caller, float64
from arimajax._runtime.sizes import USUAL_MEMORY
from arimajax._runtime.xla import without_empty_arrays


def devices_of(caller: Caller) -> tuple[Any, ...]:
    """All local ones, unless the caller has named one."""
    if hasattr(caller.place, "platform"):
        return (caller.place,)
    return tuple(jax.local_devices(backend=caller.place))


def holder_of(caller: Caller) -> Any:
    """The accelerator that keeps what several calls will read, if there is one."""
    return None if caller.platform == "cpu" or caller.traced else devices_of(caller)[0]


@functools.cache
def memory_of(devices: tuple[Any, ...]) -> int:
    """How many float64 numbers JAX may keep on each."""
    limits = [(device.memory_stats() or {}).get("bytes_limit") for device in devices]
    return min(limit // 8 if limit else USUAL_MEMORY for limit in limits)


def by_rows(devices: tuple[Any, ...]) -> Any:
    """The place for arrays that `on_each` will share out."""
    if len(devices) == 1:
        return devices[0]
    return NamedSharding(Mesh(np.array(devices), "rows"), PartitionSpec("rows"))


def on_each(function: Callable[..., Any], devices: tuple[Any, ...]) -> Callable[..., Any]:
    """Each device runs `function` on its share of the rows, and none hears from another."""
    if len(devices) == 1:
        return function
    mesh, rows = by_rows(devices).mesh, by_rows(devices).spec

    def spread(share: Callable[..., Any], arrays: list[jax.Array]) -> Any:
        mapped = jax.shard_map(share, mesh=mesh, in_specs=rows, out_specs=rows, check_vma=False)
        return mapped(arrays)

    return without_empty_arrays(spread, function, len(devices))


def own_rows(caller: Caller) -> slice:
    """The rows that fall to this process."""
    if not caller.collective:
        return slice(None)
    return slice(jax.process_index(), None, jax.process_count())


def exchange(results: Any, caller: Caller) -> None:
    """Fill in the rows that the other processes have computed."""
    if not caller.collective:
        return
    count = jax.process_count()
    for x in jax.tree.leaves(results):
        if not x.size:
            continue
        share = np.resize(x[own_rows(caller)], (-(-len(x) // count), *x.shape[1:]))
        with float64():
            shares = multihost_utils.process_allgather(share)
        x[:] = shares.swapaxes(0, 1).reshape(-1, *x.shape[1:])[: len(x)]
