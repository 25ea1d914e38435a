"""What tables cost: as frames, through the command, and on a Dask cluster."""

import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from benchmarks import datasets
from benchmarks.datasets import installed
from benchmarks.measure import heading, isolated, measure, peak_megabytes, row, seconds

AIRLINE, HORIZON = ((0, 1, 1), (0, 1, 1)), 18
SERIES, LENGTH = 100_000, 100
SAMPLE = 12  # The peer searches one series in this many.


def run(peers: list[str], cores: int | None) -> None:
    if not all(map(installed, ("narwhals", "pandas", "polars", "pyarrow", "clevercsv"))):
        print("\nThe tables suite needs Polars and the cli extra.")
        return
    conversion(cores)
    search(peers, cores)
    if installed("distributed"):
        cluster()


def as_table(series: Any, shuffle: bool = False) -> Any:
    """A PyArrow table with text ids, whose series all end in the same month."""
    import pyarrow as pa

    lengths = np.fromiter(map(len, series), np.int32)
    ids = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    ago = lengths.cumsum(dtype=np.int32)[ids] - np.arange(len(ids), dtype=np.int32)
    months = (np.datetime64("2025-01") - np.arange(lengths.max() + 1).astype("m8[M]")).astype(
        "M8[us]"
    )
    names = pa.array([f"item_{index:06}" for index in range(len(lengths))])
    order = np.random.default_rng(0).permutation(len(ids)) if shuffle else slice(None)
    y = np.concatenate(series)[order].round(2)
    return pa.table({"unique_id": names.take(ids[order]), "ds": months[ago[order]], "y": y})


def conversion(cores: int | None) -> None:
    from pyarrow import feather

    heading(
        f"The airline model on a table of {SERIES:,} series and {SERIES * LENGTH:,} rows. "
        "Conversion is all that `frames.forecast` does outside `fit` and `forecast`. Memory is "
        "what the whole call adds, the fit included.",
        *("Library", "Rows", "Fit s", "Conversion s", "Share of the fit", "Table MB"),
        "Added memory / table",
    )
    with tempfile.TemporaryDirectory() as folder:
        for shuffle in (False, True):
            path = Path(folder) / "table.arrow"
            table = as_table(datasets.airline(SERIES, LENGTH), shuffle)
            feather.write_feather(table, path, "uncompressed", chunksize=len(table))
            for library in ("pandas", "polars", "pyarrow"):
                fit, rest, size, added = isolated(_convert, library, path, cores=cores)
                order = "shuffled" if shuffle else "sorted"
                row(library, order, fit, rest, f"{rest / fit:.0%}", size, added / size)


def _convert(library: str, path: Path) -> tuple[float, float, float, float]:
    import narwhals as nw
    import pyarrow as pa
    from pyarrow import feather

    import arimajax as aj

    def convert(table: Any) -> Any:
        return (
            table.to_pandas()
            if library == "pandas"
            else nw.from_arrow(table, backend=library).to_native()
        )

    aj.frames.forecast(
        convert(as_table(datasets.airline(200, LENGTH))), HORIZON, *AIRLINE, freq="M"
    )
    df = convert(feather.read_table(path))
    size = nw.from_native(df).estimated_size("mb")
    pa.default_memory_pool().release_unused()
    spent: dict[str, float] = {}

    def timed(name: str) -> Any:
        function = getattr(aj, name)

        def call(*args: Any, **settings: Any) -> Any:
            start = time.perf_counter()
            result = function(*args, **settings)
            spent[name] = time.perf_counter() - start
            return result

        return mock.patch.object(aj, name, call)

    before = _resident_megabytes()
    with timed("fit"), timed("forecast"):
        total = seconds(lambda: aj.frames.forecast(df, HORIZON, *AIRLINE))
    return spent["fit"], total - sum(spent.values()), size, peak_megabytes() - before


def _resident_megabytes() -> float:
    import psutil

    return psutil.Process().memory_info().rss / 2**20


def search(peers: list[str], cores: int | None) -> None:
    heading(
        "The default forecast of M3 monthly as a pandas table.",
        *("Engine", "Series timed", "Cold s", "Warm series/s", "Our speed-up"),
    )
    series = datasets.ragged_monthly().series
    ours = measure(_ours, series, cores=cores)
    rate = len(series) / ours.warm
    row("frames.forecast", len(series), ours.cold, rate, None)
    if "statsforecast" in peers and installed("statsforecast"):
        sample = series[::SAMPLE]
        theirs = len(sample) / measure(_statsforecast, sample, cores=cores, warm_up=2).warm
        row("StatsForecast(AutoARIMA).forecast", len(sample), None, theirs, rate / theirs)


def _ours(series: Any) -> None:
    import arimajax as aj

    aj.frames.forecast(as_table(series).to_pandas(), HORIZON, freq="M")


def _statsforecast(series: Any) -> None:
    from statsforecast import StatsForecast
    from statsforecast.models import AutoARIMA

    engine = StatsForecast([AutoARIMA(season_length=12)], freq="MS", n_jobs=-1)
    engine.forecast(df=as_table(series).to_pandas(), h=HORIZON, level=[95])


def cluster() -> None:
    heading(
        f"The airline model on {SERIES:,} series from Parquet, on all cores of one machine.",
        *("Where", "First run s", "Second run s"),
    )
    from pyarrow import parquet

    with tempfile.TemporaryDirectory() as folder:
        path, table = f"{folder}/table.parquet", as_table(datasets.airline(SERIES, LENGTH))
        parquet.write_table(table, path, row_group_size=len(table) // 8)
        row("One process", *isolated(_in_process, path, cores=None))
        row("Dask, 2 workers, 8 partitions", *_on_cluster(path))


def _in_process(path: str) -> list[float]:
    import pandas as pd

    import arimajax as aj

    return [
        seconds(lambda: aj.frames.forecast(pd.read_parquet(path), HORIZON, *AIRLINE, freq="M"))
        for _ in range(2)
    ]


def _on_cluster(path: str) -> list[float]:
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    import arimajax as aj

    def job() -> None:
        df = dd.read_parquet(path, split_row_groups=True)
        aj.frames.forecast(df, HORIZON, *AIRLINE, freq="M").compute()

    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as local, Client(local):
        return [seconds(job) for _ in range(2)]
