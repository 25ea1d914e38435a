"""Time a call in a process of its own, so that cold starts and peak memory are real."""

import contextlib
import dataclasses
import multiprocessing
import os
import resource
import signal
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import Any

# A cold time includes compilation, so the timed processes keep no programs unless told to.
os.environ["ARIMAJAX_CACHE"] = "off"


# Warm calls are repeated for about this long, and at most this often.
_SECONDS, _REPEATS = 2.0, 15


@dataclasses.dataclass(frozen=True)
class Timing:
    cold: float  # Seconds from the start of the process to the first result.
    warm: float  # The median of later calls.
    peak: float | None  # Megabytes resident, at the most.
    result: Any


def measure(
    function: Callable[..., Any], *args: Any, cores: int | None = 1, warm_up: int | None = None
) -> Timing:
    """`function` must do its own imports, which belong to the cold time.

    For a slow function, `warm_up` is the number of series in the first call. With 0, that call is
    the only one.
    """
    return isolated(_time, time.time(), function, args, warm_up, cores=cores)


def isolated[Result](
    function: Callable[..., Result],
    *args: Any,
    cores: int | None = 1,
    limit: int = 0,
    fork: bool = False,
) -> Result:
    """With a `limit` in seconds, the process is then stopped. A `fork` keeps what was imported."""
    context, start = multiprocessing.get_context("fork" if fork else "spawn"), time.time()
    alarm = (signal.alarm, (limit,)) if limit else ()
    with _pinned(cores), ProcessPoolExecutor(1, context, *alarm) as pool:
        try:
            return pool.submit(function, *args).result()
        except BrokenExecutor:
            if limit and time.time() - start >= limit:
                raise TimeoutError(f"No result within {limit} s.") from None
            raise


def describe_device() -> tuple[str, str]:
    import jax

    device = jax.devices()[0]
    return device.platform, f"JAX {jax.__version__} on {device.device_kind}"


def peak_megabytes() -> float:
    # Linux starts a child's `ru_maxrss` at the size of its parent, but not this figure.
    with contextlib.suppress(OSError), open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def reset_peak() -> None:
    with contextlib.suppress(OSError), open("/proc/self/clear_refs", "w") as file:
        file.write("5")


def seconds(function: Callable[..., Any], *args: Any) -> float:
    start = time.perf_counter()
    function(*args)
    return time.perf_counter() - start


def heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: Any) -> None:
    """One row of a Markdown table."""
    print("|", " | ".join(map(_cell, cells)), "|", flush=True)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return "" if value is None else str(value)


def _time(
    started: float, function: Callable[..., Any], args: Sequence[Any], warm_up: int | None
) -> Timing:
    warnings.showwarning = lambda *_: None  # A filter would not do: some peers set their own.
    result = function(args[0][:warm_up], *args[1:]) if warm_up else function(*args)
    cold = time.time() - started
    times: list[float] = []
    while warm_up != 0 and sum(times) < _SECONDS and len(times) < _REPEATS:
        times.append(seconds(function, *args))
    return Timing(cold, statistics.median(times or [cold]), peak_megabytes(), result)


@contextlib.contextmanager
def _pinned(cores: int | None) -> Iterator[None]:
    """Processes started in this block see only that many cores, where the system allows it."""
    if cores is None or not hasattr(os, "sched_setaffinity"):
        yield
        return
    available = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(available)[:cores])
    try:
        yield
    finally:
        os.sched_setaffinity(0, available)
