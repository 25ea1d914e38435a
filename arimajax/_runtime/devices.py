"""Spread rows over this process' devices, and over the processes of a cluster."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, PartitionSpec

from arimajax._runtime.precision import Caller, float64


def devices_of(caller: Caller) -> tuple[Any, ...]:
    """All local ones, unless the caller has named one."""
    if hasattr(caller.place, "platform"):
        return (caller.place,)
    return tuple(jax.local_devices(backend=caller.place))


def on_each(function: Callable[..., Any], devices: tuple[Any, ...]) -> Callable[..., Any]:
    """Each device runs `function` on its share of the rows, and none hears from another."""
    if len(devices) == 1:
        return function
    mesh, rows = Mesh(np.array(devices), "rows"), PartitionSpec("rows")

    # JAX 0.11 crashes on an empty array that enters a mapped function, so those are made inside.
    def mapped(*args: Any) -> Any:
        leaves, tree = jax.tree.flatten(args)

        def share(filled: list[Any]) -> Any:
            own = [
                jnp.zeros((len(x) // len(devices), *x.shape[1:]), x.dtype) if part is None else part
                for x, part in zip(leaves, filled, strict=True)
            ]
            return function(*jax.tree.unflatten(tree, own))

        spread = jax.shard_map(share, mesh=mesh, in_specs=rows, out_specs=rows, check_vma=False)
        return spread([x if x.size else None for x in leaves])

    return mapped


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
