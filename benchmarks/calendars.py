"""Daily and hourly tables beside statsforecast's MSTL, and how well shocks are found."""

import logging
from collections.abc import Iterator

import numpy as np
from scipy.signal import lfilter

from benchmarks.datasets import Floats, installed
from benchmarks.measure import heading, isolated, measure, peak_megabytes, reset_peak, row, seconds

# The unit of time, the length, the seasons and the horizon.
WORKLOADS = {"daily": ("D", 1095, (7, 365), 28), "hourly": ("h", 1344, (24, 168), 48)}
_SERIES, _PEER_SAMPLE = 200, 20


def simulate(kind: str, count: int) -> Floats:
    """A wandering level times two seasons, with noise and a spike in one value of 500."""
    _, length, seasons, _ = WORKLOADS[kind]
    rng, pattern = np.random.default_rng(0), 1.0
    for season in seasons:
        pattern *= 1 + 0.2 * np.sin(2 * np.pi * np.arange(length) / season)
    y = np.empty((count, length))
    for block in np.array_split(y, -(-count // 1000)):
        logs = 0.005 * rng.normal(size=block.shape).cumsum(1) + 0.05 * rng.normal(size=block.shape)
        block[:] = 100 * pattern * np.exp(logs + (rng.random(block.shape) < 0.002))
    return y


def as_table(kind: str, y: Floats) -> object:
    import pyarrow as pa

    times = (np.datetime64("2022-01-01", WORKLOADS[kind][0]) + np.arange(y.shape[1])).astype(
        "M8[us]"
    )
    ids = np.repeat(np.arange(len(y), dtype=np.int32), y.shape[1])
    return pa.table({"unique_id": ids, "ds": np.tile(times, len(y)), "y": y.ravel()})


def ours(kind: str, y: Floats) -> None:
    import arimajax as aj

    logging.disable()
    aj.frames.forecast(as_table(kind, y), WORKLOADS[kind][3], holidays="US")


def mstl(kind: str, y: Floats) -> None:
    from statsforecast.models import MSTL

    *_, seasons, horizon = WORKLOADS[kind]
    for series in y:
        MSTL(list(seasons)).forecast(series, horizon, level=[95])


def run(peers: list[str], cores: int | None) -> None:
    heading(
        "Tables with US holidays, beside statsforecast's MSTL.",
        *("Data", "Series", "Cold s", "Warm series/s", "Peak MB", "MSTL's series/s", "Speed-up"),
    )
    for kind in WORKLOADS:
        y, peer = simulate(kind, _SERIES), (None, None)
        timing = measure(ours, kind, y, cores=cores)
        if "statsforecast" in peers and installed("statsforecast"):
            theirs = _PEER_SAMPLE / measure(mstl, kind, y[:_PEER_SAMPLE]).warm
            peer = theirs, _SERIES / timing.warm / theirs
        row(kind, _SERIES, timing.cold, _SERIES / timing.warm, timing.peak, *peer)


def at_scale(count: int) -> tuple[float, float, float]:
    """The seconds, and the megabytes of the table and of what the call adds."""
    import arimajax as aj

    ours("daily", simulate("daily", _SERIES))
    table = as_table("daily", simulate("daily", count))
    reset_peak()
    before = peak_megabytes()
    time = seconds(lambda: aj.frames.forecast(table, 28, holidays="US"))
    return time, table.nbytes / 2**20, peak_megabytes() - before


def run_scale(peers: list[str], cores: int | None) -> None:
    heading("Daily tables with holidays, on all cores.", "Series", "Warm s", "Table MB", "Added MB")
    for count in (10_000, 30_000, 100_000):
        row(count, *isolated(at_scale, count, cores=None))


def clean_series(length: int, count: int = 2000) -> Iterator[tuple[str, int, Floats]]:
    """Their names and season lengths. Each has shocks with a standard deviation of 1."""
    t, noise = np.arange(length), np.random.default_rng(length).normal(size=(count, length))
    months, year = 8 * np.sin(t * np.pi / 6) + 6 * (t % 12 == 11), np.eye(13)
    airline = (
        np.convolve([1, -0.4], year[0] - 0.6 * year[12]),
        np.convolve([1, -1], year[0] - year[12]),
    )
    yield "White noise", 1, 100 + noise
    yield "AR(1), 0.6", 1, 100 + lfilter([1], [1, -0.6], noise)
    yield "Random walk with drift", 1, 200 + (0.2 + noise).cumsum(1)
    yield "Trend, season and noise", 12, 100 + 0.2 * t + months + noise
    yield "Airline model", 12, 300 + months + lfilter(*airline, noise)


def detection_rates(length: int) -> list[tuple[str, ...]]:
    import arimajax as aj

    rng, t, rows = np.random.default_rng(0), np.arange(length), []
    for name, season, y in clean_series(length):
        at, size = rng.integers(5, length - 5, (len(y), 1)), rng.choice([-6, 6], (len(y), 1))
        rates = [aj.find_shocks(y, season).score.any(1)]
        rates += [
            aj.find_shocks(y + size * x, season).score[t == at] != 0 for x in (t == at, t >= at)
        ]
        rows.append((name, *(f"{x.mean():.1%}" for x in rates)))
    return rows


def run_shocks(peers: list[str], cores: int | None) -> None:
    heading(
        "Clean series with any value flagged, and six-sigma shocks found at their own step.",
        *("Length", "Series", "Flagged", "Spikes", "Shifts"),
    )
    for length in (60, 120, 300):
        for cells in isolated(detection_rates, length, cores=None):
            row(length, *cells)
