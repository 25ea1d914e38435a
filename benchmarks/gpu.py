"""Time an accelerator beside its machine's CPU, and check its answers against the CPU's.

It needs no network. Each case has a process and a time limit of its own, so one that fails costs no
other. The cases of a workload make their first calls side by side, and are then timed one by one.
"""

import argparse
import contextlib
import functools
import json
import multiprocessing
import os
import signal
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import datasets
from benchmarks.measure import describe_device, heading, isolated, row, seconds
from benchmarks.scale import AIRLINE

_LENGTH, _CHECKED = 126, 5000
_CPU_PART = 10  # The CPU takes one series in so many.
# Warm calls are repeated for about this many seconds, and at most this often.
_SECONDS, _REPEATS = 3.0, 5


def _airline(count: int) -> Any:
    return datasets.airline(count, _LENGTH)


def _monthly(count: int) -> Any:
    """The ragged monthly series over and over, each time with a little noise of its own."""
    series = datasets.ragged_monthly().series
    y = np.array([np.pad(x, (_LENGTH - len(x), 0), constant_values=np.nan) for x in series])
    y = np.resize(y, (count, _LENGTH))
    return y * np.random.default_rng(0).normal(1, 0.002, y.shape)


def _fits(y: Any, orders: Any = AIRLINE, **options: Any) -> Callable[[], Any]:
    import arimajax as aj

    return lambda: aj.fit(y, *orders, **options).loglik


def _jitted_fits(y: Any, **options: Any) -> Callable[[], Any]:
    import jax

    import arimajax as aj

    jax.config.update("jax_enable_x64", True)
    y, fit = jax.device_put(y), jax.jit(lambda y: aj.fit(y, *AIRLINE, **options).loglik)
    return lambda: fit(y).block_until_ready()


def _forecasts(y: Any) -> Callable[[], Any]:
    import arimajax as aj

    fit = aj.fit(y, *AIRLINE)
    return lambda: aj.forecast(fit, 18).mean[:, -1]


def _searches(y: Any, **options: Any) -> Callable[[], Any]:
    import arimajax as aj

    return lambda: aj.auto_fit(y, 12, **options).aicc


def _ensembles(y: Any) -> Callable[[], Any]:
    import arimajax as aj

    return lambda: np.log(aj.ensemble_forecast(y, 18, 12).mean[:, -1])


class Workload(NamedTuple):
    series: int
    data: Callable[[int], Any]
    prepare: Callable[..., Callable[[], Any]]  # Gives the call, which gives a number per series.
    others: tuple[dict[str, str], ...] = ()  # Options to time beside the defaults.


_PALLAS = {"kernel": "pallas"}
# The most telling come first, in case time runs out.
WORKLOADS = {
    "fits": Workload(10**6, _airline, _fits, (_PALLAS, {"precision": "float32"})),
    "searches": Workload(10**5, _monthly, _searches, (_PALLAS,)),
    "ensembles": Workload(10**5, _monthly, _ensembles),
    "forecasts": Workload(10**6, _airline, _forecasts),
    "jitted": Workload(10**6, _airline, _jitted_fits),
    "mixed": Workload(
        10**5, _monthly, functools.partial(_fits, orders=((1, 1, 1), (1, 1, 1, 12))), (_PALLAS,)
    ),
    "gaps": Workload(10**5, lambda count: datasets.holed(_airline(count), count), _fits),
}

_call: Callable[[], Any]  # That of this process' case.


def first_call(name: str, count: int, options: dict[str, str], cpu: bool) -> tuple[float, Any]:
    """Its seconds, with the compilation, and the first results."""
    global _call
    os.environ.update({"JAX_PLATFORMS": "cpu"} if cpu else {})
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The cases share the card.
    warnings.simplefilter("ignore")
    y = WORKLOADS[name].data(count)
    _call = WORKLOADS[name].prepare(y[: count // _CPU_PART] if cpu else y, **options)
    start = time.perf_counter()
    results = np.asarray(_call())
    return time.perf_counter() - start, results[:_CHECKED]


def later_calls() -> float:
    times: list[float] = []
    while sum(times) < _SECONDS and len(times) < _REPEATS:
        times.append(seconds(_call))
    return statistics.median(times)


def _outcome(future: Future[Any]) -> Any:
    """Whatever a compiler raises is a result too."""
    error = future.exception()
    return f"{type(error).__name__}: {error}"[:2000] if error else future.result()


def run(name: str, scale: float, limit: int) -> Iterator[dict[str, Any]]:
    """The figures of each case, the CPU's first."""
    count = max(int(WORKLOADS[name].series * scale), _CPU_PART)
    cases = [({}, True), *((x, False) for x in ({}, *WORKLOADS[name].others))]
    spawn = multiprocessing.get_context("spawn")
    with contextlib.ExitStack() as stack:
        pools = [
            stack.enter_context(ProcessPoolExecutor(1, spawn, signal.alarm, (limit,)))
            for _ in cases
        ]
        started = [
            x.submit(first_call, name, count, *case) for x, case in zip(pools, cases, strict=True)
        ]
        firsts = list(map(_outcome, started))
        for pool, (options, cpu), first in zip(pools, cases, firsts, strict=True):
            series = count // _CPU_PART if cpu else count
            found = {"workload": name, "series": series, "cpu": cpu, "options": options}
            warm = first if isinstance(first, str) else _outcome(pool.submit(later_calls))
            if isinstance(warm, str):
                yield found | {"error": warm}
                continue
            found |= {"first": first[0], "warm": warm, "rate": series / warm}
            if not cpu and not isinstance(firsts[0], str):
                gap = np.abs(first[1][: len(firsts[0][1])] - firsts[0][1])
                close = 0.05 if "precision" in options else 1e-4
                found |= {"same": float(np.mean(gap < close)), "largest_gap": float(gap.max())}
            yield found


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--workloads", nargs="*", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--output", type=Path, default=Path("gpu.json"))
    parser.add_argument("--scale", type=float, default=1.0, help="of the numbers of series")
    parser.add_argument("--limit", type=int, default=240, help="the seconds for each workload")
    options = parser.parse_args()
    results = {"device": isolated(describe_device, cores=None)[1], "cases": []}
    figures = "first", "warm", "rate", "same", "largest_gap", "error"
    heading(
        f"{results['device']}, beside {os.cpu_count()} cores",
        *("Workload", "Series", "Where", "First s", "Warm s", "Series a second"),
        *("Share as on the CPU", "Largest gap", "Error"),
    )
    for name in options.workloads:
        for found in run(name, options.scale, options.limit):
            where = "CPU" if found["cpu"] else ", ".join(("device", *found["options"].values()))
            row(name, f"{found['series']:,}", where, *map(found.get, figures))
            results["cases"].append(found)
            options.output.write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
