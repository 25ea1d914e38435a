"""Fits of given orders, beside the peers. No model here has a constant."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks import datasets
from benchmarks.datasets import Floats, installed
from benchmarks.measure import Timing, heading, isolated, measure, row
from benchmarks.rscript import has_r, run_r

Order = tuple[int, ...]
_PLAIN = (0, 0, 0, 0)


class Workload(NamedTuple):
    label: str
    order: Order
    seasonal: Order
    simulate: Callable[[], Floats] | None = None  # Otherwise it runs on M3 monthly.
    sample: int = 7  # The slower peers fit one series in this many.


WORKLOADS = (
    Workload("(0,1,1)(0,1,1)[12]", (0, 1, 1), (0, 1, 1, 12)),
    Workload("(1,1,1)(1,1,1)[12]", (1, 1, 1), (1, 1, 1, 12), sample=21),
    Workload("(1,1,1)", (1, 1, 1), _PLAIN),
    Workload("(2,1,2)", (2, 1, 2), _PLAIN),
    Workload(
        "(0,1,1)(0,1,1)[52], T=260",
        (0, 1, 1),
        (0, 1, 1, 52),
        lambda: datasets.airline(256, 260, 52),
        sample=128,
    ),
    Workload(
        "(0,1,1)(0,1,1)[12], T=126, 10% gaps",
        (0, 1, 1),
        (0, 1, 1, 12),
        lambda: datasets.holed(datasets.airline(1024, 126), 1024),
        sample=16,
    ),
    Workload("(1,0,1), T=1,000", (1, 0, 1), _PLAIN, lambda: datasets.arma(1024, 1000), sample=14),
)


def arimajax(series: list[Floats], order: Order, seasonal: Order) -> Floats:
    import arimajax as aj

    return aj.fit(series, order, seasonal, constant=False).loglik


def rustima(series: list[Floats], order: Order, seasonal: Order) -> Floats:
    from rustima import sarimax_batch_fit

    tuned = {"simple_differencing": True, "concentrate_scale": True}
    fits = sarimax_batch_fit(series, order, seasonal, **tuned)
    return np.array([fit.get("loglike", np.nan) for fit in fits])


def statsforecast(series: list[Floats], order: Order, seasonal: Order) -> Floats:
    from statsforecast.arima import arima

    part = {"order": seasonal[:3], "period": max(seasonal[3], 1)}
    options = {"include_mean": False, "method": "ML"}
    return _each(lambda y: arima(y, order, part, **options)["loglik"], series)


def statsmodels(series: list[Floats], order: Order, seasonal: Order) -> Floats:
    from statsmodels.tsa.statespace.sarimax import SARIMAX

    # Differencing first would spread each gap over its neighbours.
    tuned = {"simple_differencing": not np.isnan(series[0]).any(), "concentrate_scale": True}
    return _each(lambda y: SARIMAX(y, None, order, seasonal, **tuned).fit(disp=False).llf, series)


def r(series: list[Floats], order: Order, seasonal: Order) -> Timing:
    part = f"list(order = c{seasonal[:3]}, period = {max(seasonal[3], 1)})"
    start = time.time()
    warm, loglik = run_r(f"arima(y, c{order}, {part}, include.mean = FALSE)$loglik", series, 1)
    return Timing(time.time() - start, warm, None, loglik[:, 0])


def run(peers: list[str], cores: int | None) -> None:
    heading(
        "Fits of given orders. Best optimum: the share within 0.01 of the best known, or above.",
        *("Workload", "Engine", "Series", "Cold s", "Warm series/s", "Our speed-up"),
        *("Peak MB", "Best optimum"),
    )
    monthly = datasets.ragged_monthly()
    for workload in WORKLOADS:
        model = workload.order, workload.seasonal
        series = list(workload.simulate()) if workload.simulate else monthly.series
        names = [] if workload.simulate else monthly.names
        label = f"{'M3 monthly' if names else 'Simulated'} {workload.label}"
        ours = measure(arimajax, series, *model, cores=cores)
        timings = [("arimajax", 1, ours)]
        for peer in (rustima, statsforecast, statsmodels):
            able = peer is not rustima or not np.isnan(series[0]).any()  # It refuses gaps.
            if able and peer.__name__ in peers and installed(peer.__name__):
                step = 1 if peer is rustima else workload.sample
                timings.append((peer.__name__, step, measure(peer, series[::step], *model)))
        if "R" in peers and has_r():
            step = workload.sample
            timings.append(("R", step, isolated(r, series[::step], *model)))
        for engine, step, timing in timings:
            rate = len(timing.result) / timing.warm
            ratio = None if timing is ours else len(series) / ours.warm / rate
            share = _share_at_best(workload, names[::step], timing.result)
            row(label, engine, len(timing.result), timing.cold, rate, ratio, timing.peak, share)


def _share_at_best(workload: Workload, names: list[str], loglik: Floats) -> str | None:
    reached = dict(zip(names, loglik, strict=False))
    hits = [
        reached[known["series"]] >= float(known["loglik"]) - 0.01
        for known in datasets.reference("m3_best_loglik.csv")
        if known["series"] in reached
        and _numbers(known["order"]) == workload.order
        and _numbers(known["seasonal_order"])[:3] == workload.seasonal[:3]
    ]
    return f"{np.mean(hits):.1%}" if hits else None


def _numbers(text: str) -> Order:
    return tuple(map(int, text.split()))


def _each(fit: Callable[[Floats], float], series: list[Floats]) -> Floats:
    """A peer's failure on one series counts against its quality, and does not end the run."""
    loglik = np.full(len(series), np.nan)
    for index, y in enumerate(series):
        try:
            loglik[index] = fit(y)
        except (ValueError, RuntimeError, np.linalg.LinAlgError):
            continue
    return loglik
