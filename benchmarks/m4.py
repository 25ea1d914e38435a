"""The search and the ensemble on the long series of the M4 competition."""

import csv
import gzip
from pathlib import Path

import numpy as np

from benchmarks.datasets import Dataset, Floats
from benchmarks.ensemble import quantiles
from benchmarks.measure import heading, measure, row
from benchmarks.search import accuracy, arimajax


def run(folder: Path) -> None:
    heading(
        "Fit and forecast M4, on all cores, with compilation.",
        *("Data", "Model", "Series", "Seconds", "Peak MB", "MASE", "95% coverage"),
    )
    for name, season in (("Hourly", 24), ("Weekly", 1)):
        data = Dataset([], *(_read(folder / f"{name}-{part}.csv.gz") for part in ("train", "test")))
        horizon = len(data.held_out[0])
        for label, engine in ("Search", arimajax), ("Ensemble", ensemble):
            timing = measure(engine, data.series, season, horizon, cores=None, warm_up=0)
            scores = accuracy(data, season, timing.result)
            row(name, label, len(data.series), timing.cold, timing.peak, *scores)


def ensemble(series: list[Floats], season: int, horizon: int) -> Floats:
    """The medians, and the bounds of the 95% intervals."""
    return quantiles(series, season, horizon)[:, [4, 9, 10]].swapaxes(0, 1)


def _read(path: Path) -> list[Floats]:
    with gzip.open(path, "rt") as file:
        rows = list(csv.reader(file))[1:]
    return [np.array([cell for cell in cells[1:] if cell], float) for cells in rows]
