"""Run by `test_devices`: one process of two, each with two CPU devices, or one with four."""

import sys

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import arimajax as aj
from arimajax._runtime import transfers


def walks():
    y = np.random.default_rng(0).normal(size=(12, 50)).cumsum(-1)
    return y.astype(np.float32).astype(float)


def answers(y):
    fit, searched = aj.fit(y, (0, 1, 1)), aj.auto_fit(y, max_p=1, max_q=1)
    test = aj.backtest(y, (0, 1, 1), n_origins=3)
    return {"fit": fit.loglik, "search": searched.aicc, "backtest": test.forecast}


if __name__ == "__main__":
    path, *cluster = sys.argv[1:]
    jax.config.update("jax_num_cpu_devices", 2 if cluster else 4)
    if cluster:
        address, rank = cluster
        jax.distributed.initialize(
            address,
            2,
            int(rank),
            coordinator_bind_address=address,
            cluster_detection_method="deactivate",
        )
    rows, gather = [], transfers._gather
    transfers._gather = lambda keys, *rest: (
        rows.append([len(key[0]) for key in keys]) or gather(keys, *rest)
    )
    y, mesh = walks(), Mesh(np.array(jax.devices()), "series")
    sharded = jax.make_array_from_callback(
        y.shape, NamedSharding(mesh, PartitionSpec("series")), lambda index: y[index]
    )
    found = answers(sharded if cluster else y) | {"rows": rows[0]}
    found["uneven"] = [aj.fit(y[:n], (0, 1, 1)).loglik[-1] for n in (1, 7)]
    if not cluster:
        found["fused"] = aj.fit(y, (0, 1, 1), kernel="pallas").loglik

        def total(ma, y):
            value = aj.loglik(aj.Params(ma=ma, d=1), y) + aj.fit(y, (0, 1, 0)).loglik
            return jax.lax.psum(value.sum(), "series")

        specs = PartitionSpec(), PartitionSpec("series")
        mapped = jax.shard_map(total, mesh=mesh, in_specs=specs, out_specs=PartitionSpec())
        value, gradient = jax.jit(jax.value_and_grad(mapped))(np.array([0.25]), sharded)
        found |= {"value": value, "gradient": gradient}
    np.savez(path, **found)
