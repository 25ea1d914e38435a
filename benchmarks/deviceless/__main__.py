"""Compile the real programs for an H100, count their work, and estimate their time.

Each workload runs at full size on the package's accelerator path, with its programs replayed from a
few distinct series. That measures the host's time and the transfers, and shows which programs are
called with how much work.
"""

import argparse
import dataclasses
import math
import os
import statistics
from collections.abc import Callable
from typing import Any

os.environ["JAX_PLATFORMS"] = "cpu"

import jax
import numpy as np

import arimajax as aj
from arimajax._runtime.loops import BLOCK
from benchmarks import datasets
from benchmarks.deviceless.compiler import Compiled, compile_for_h100
from benchmarks.deviceless.stand_in import Call, Program, StandIn
from benchmarks.deviceless.traffic import Cost
from benchmarks.measure import heading, row
from benchmarks.scale import AIRLINE

# Assumed, in seconds: a kernel, a byte of the card's memory, a round trip, and a byte transferred.
_PRICES, _TRANSFER = Cost(2e-6, 1 / 2.8e12, 15e-6), 1 / 10e9
_LENGTH, _DISTINCT = 126, 500


def _forecasts(y: Any) -> Callable[[], Any]:
    fit = aj.fit(y, *AIRLINE)
    return lambda: aj.forecast(fit, 18)


# The number of series, the steps of the filter, and what makes the call that is measured.
WORKLOADS = {
    "fits": (10**6, _LENGTH - 13, lambda y: lambda: aj.fit(y, *AIRLINE)),
    "forecasts": (10**6, _LENGTH - 13, _forecasts),
    "searches": (10**5, _LENGTH, lambda y: lambda: aj.auto_fit(y, 12)),
    "ensembles": (10**5, _LENGTH, lambda y: lambda: aj.ensemble_forecast(y, 18, 12)),
    "mixed": (10**6, _LENGTH - 13, lambda y: lambda: aj.fit(y, (1, 1, 1), (1, 1, 1, 12))),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.deviceless", description=__doc__)
    parser.add_argument("--workloads", nargs="*", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument(
        "--kernels", nargs="*", choices=("scan", "pallas"), default=["scan", "pallas"]
    )
    parser.add_argument("--scale", type=float, default=1.0, help="of the numbers of series")
    parser.add_argument("--memory", type=float, default=80, help="of the card, in GB")
    options = parser.parse_args()
    print(f"JAX {jax.__version__}. Nothing here has run on a GPU.")
    device, totals, programs = StandIn(options.memory), [], []
    for name in options.workloads:
        count, steps, prepare = WORKLOADS[name]
        y = np.resize(datasets.airline(_DISTINCT, _LENGTH), (int(count * options.scale), _LENGTH))
        with device.in_place():
            call = prepare(y)
        host = statistics.median([device.host_seconds(call) for _ in range(4)][1:])
        used = list(dict.fromkeys(x.program for x in device.calls))
        fitting, label = [x for x in device.calls if x.rounds], f"{len(y):,} {name}"
        slots = sum(x.rounds * x.program.target.lanes for x in fitting)
        useful = f"{sum(x.evaluations for x in fitting) / slots:.0%}" if slots else None
        facts = host, device.sent / y.nbytes, len({x.program for x in fitting}), useful
        moving = _TRANSFER * (device.sent + device.fetched)
        for kernel in options.kernels if fitting else options.kernels[:1]:
            busy = sum(np.dot(_PRICES, _cost(x, kernel, steps)) for x in device.calls)
            totals.append((label, kernel, *facts, moving, busy, host + moving + busy))
            programs += [
                (name, *_describe(x, [y for y in device.calls if y.program == x], kernel, steps))
                for x in used
                if x.estimator or kernel == options.kernels[0]
            ]
        if not options.kernels:
            totals.append((label, None, *facts, None, None, None))

    heading(
        "Workloads. The last three columns are estimates.",
        *("Workload", "Path", "Host s", "Sent / data", "Likelihood programs", "Useful lanes"),
        *("Transfers s", "Device s", "Total s"),
    )
    for cells in totals:
        row(*cells)
    heading(
        "Programs. Kernels are those of a round of the optimiser, or else of a tile.",
        *("Workload", "Program", "Lanes", "Kernels", "kB a lane", "Registers", "Spilled bytes"),
        *("MB", "Lowering s", "Compiling s"),
    )
    for cells in programs:
        row(*cells)


def _compiled(program: Program, kernel: str) -> Compiled:
    job, old = program.job, program.estimator
    if old and kernel == "pallas":
        parts = job.function, *job.settings
        function, *settings = (dataclasses.replace(x, fused=True) if x is old else x for x in parts)
        job = job._replace(function=function, settings=tuple(settings))
    compiled = compile_for_h100(job, *program[1:])
    if job != program.job and compiled.registers is None:
        raise RuntimeError(f"ptxas compiled no Pallas kernel for {old}.")
    return compiled


def _cost(call: Call, kernel: str, steps: int, **changed: int) -> Cost:
    turns = {
        "time": steps,
        "blocks": math.ceil(steps / BLOCK),
        "tiles": math.ceil(call.rows / call.program.target.lanes),
        "rounds": call.rounds,
        "refills": call.refills / max(call.rounds, 1),
    }
    return _compiled(call.program, kernel).module.cost(turns | changed)


def _describe(program: Program, calls: list[Call], kernel: str, steps: int) -> tuple[Any, ...]:
    compiled, lanes, estimator = _compiled(program, kernel), program.target.lanes, program.estimator
    whole = Call(program, *np.sum([x[1:] for x in calls], 0))
    if estimator:
        label = f"{estimator.orders}, {kernel}".removeprefix("ARIMA")
        one, none = (_cost(whole, kernel, steps, rounds=n) for n in (1, 0))
    else:
        function = next(x for x in (*program.job.settings[:1], program.job.function) if callable(x))
        label = function.__name__.strip("_").replace("_", " ")
        one, none = _cost(whole, kernel, steps, tiles=1), Cost(0, 0, 0)
    work = round(one.kernels - none.kernels), (one.bytes - none.bytes) / lanes / 1000
    return (
        label,
        lanes,
        *work,
        compiled.registers,
        compiled.spills,
        compiled.megabytes,
        *compiled[1:3],
    )


if __name__ == "__main__":
    main()
