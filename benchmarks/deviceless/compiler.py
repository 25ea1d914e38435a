"""Compile a program for an H100 with XLA's CUDA back end and ptxas. Neither needs a driver."""

import contextlib
import functools
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import jax
import numpy as np
from jax.experimental import topologies

from arimajax._runtime.job import Job
from arimajax._runtime.precision import float64
from arimajax._runtime.sizes import Target
from benchmarks.deviceless.traffic import Module

# The card as XLA describes it.
_H100 = """
gpu_device_info {
  name: "NVIDIA H100 80GB HBM3"  core_count: 132  fpus_per_core: 128  clock_rate_ghz: 1.98
  cuda_compute_capability { major: 9  feature_extension: ACCELERATED_FEATURES }
  threads_per_warp: 32  threads_per_block_limit: 1024  threads_per_core_limit: 2048
  thread_dim_limit_x: 1024  thread_dim_limit_y: 1024  thread_dim_limit_z: 64
  block_dim_limit_x: 2147483647  block_dim_limit_y: 65535  block_dim_limit_z: 65535
  registers_per_block_limit: 65536  registers_per_core_limit: 65536
  shared_memory_per_block: 49152  shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472  l2_cache_size: 52428800
  memory_bandwidth: 3352320000000  device_memory_size: 84942979072
  driver_version: "13.0.0"  runtime_version: "13.0.0"  compile_time_toolkit_version: "13.0.0"
}
platform_name: "CUDA"  device_description_str: "NVIDIA H100 80GB HBM3"
dnn_version_info { major: 9  minor: 10 }
"""


class Compiled(NamedTuple):
    module: Module
    lowering: float  # In CPU seconds, with the tracing.
    compiling: float
    megabytes: float  # Of the inputs, the results and the work space.
    registers: int | None  # Of the Pallas kernel.
    spills: int  # The most bytes that ptxas had to store away in any kernel.


@functools.cache
def compile_for_h100(job: Job, target: Target, tree: Any, shapes: tuple[Any, ...]) -> Compiled:
    os.environ["MOSAIC_GPU_DUMP_PTXAS"] = "1"
    jax.devices()  # This loads the plug-in.
    card = topologies.get_topology_desc("", "cuda", target_config=_H100, topology="1x1x1")
    place = jax.NamedSharding(jax.sharding.Mesh(card.devices, "card"), jax.P())
    rows = tree.unflatten(jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=place) for x in shapes)
    count = jax.ShapeDtypeStruct((), np.int32, sharding=place)
    with float64(), tempfile.TemporaryFile("w+") as log:
        start = _cpu_seconds()
        lowered = jax.jit(functools.partial(job, target=target)).lower(rows, count)
        middle = _cpu_seconds()
        with _writing_to(log):
            program = lowered.compile()
        times = middle - start, _cpu_seconds() - middle
        log.seek(0)
        said = log.read()
    memory = program.memory_analysis()
    size = memory.argument_size_in_bytes + memory.output_size_in_bytes + memory.temp_size_in_bytes
    registers = max(map(int, re.findall(r"Used (\d+) registers", said)), default=None)
    spills = max(map(int, re.findall(r"(\d+) bytes spill stores", said)), default=0)
    return Compiled(Module(program.as_text()), *times, size / 1e6, registers, spills)


def _cpu_seconds() -> float:
    """With those of ptxas."""
    return sum(os.times()[:4])


@contextlib.contextmanager
def _writing_to(file: IO[str]) -> Iterator[None]:
    """The compilers write past Python, to the streams of the process."""
    sys.stdout.flush()
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    try:
        for stream in saved:
            os.dup2(file.fileno(), stream)
        yield
    finally:
        for stream, original in saved.items():
            os.dup2(original, stream)
            os.close(original)
