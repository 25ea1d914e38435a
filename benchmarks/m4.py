"""The search on the long series of the M4 competition."""

import csv
import gzip
from pathlib import Path

import numpy as np

from benchmarks.datasets import Dataset, Floats
from benchmarks.measure import heading, measure, row
from benchmarks.search import accuracy, arimajax


def run(folder: Path) -> None:
    heading(
        "Search and forecast M4, on all cores, with compilation.",
        *("Data", "Series", "Seconds", "Peak MB", "MASE", "95% coverage"),
    )
    for name, season in (("Hourly", 24), ("Weekly", 1)):
        data = Dataset([], *(_read(folder / f"{name}-{part}.csv.gz") for part in ("train", "test")))
        horizon = len(data.held_out[0])
        timing = measure(arimajax, data.series, season, horizon, cores=None, warm_up=0)
        row(
            name, len(data.series), timing.cold, timing.peak, *accuracy(data, season, timing.result)
        )


def _read(path: Path) -> list[Floats]:
    with gzip.open(path, "rt") as file:
        rows = list(csv.reader(file))[1:]
    return [np.array([cell for cell in cells[1:] if cell], float) for cells in rows]
