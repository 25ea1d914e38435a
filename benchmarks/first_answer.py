"""The time of a whole process: two scripts, and the command."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import datasets
from benchmarks.datasets import installed
from benchmarks.measure import heading, isolated, row, seconds
from benchmarks.tables import as_table

_AIRLINE = Path(__file__).parents[1] / "examples" / "data" / "airline.csv"
_SCRIPT = """
import pandas as pd
from statsforecast import StatsForecast
from statsforecast.models import AutoARIMA

engine = StatsForecast([AutoARIMA(season_length=12)], freq="MS", n_jobs={jobs})
engine.forecast(df=pd.read_csv("in.csv", parse_dates=["ds"]), h=18, level=[95]).to_csv("out.csv")
"""


_LOAD = """
import itertools, warnings
import numpy as np

warnings.simplefilter("ignore")
series = list(np.load("series.npz").values())
orders = [(p, 1, q) for p, q in itertools.product(range(3), range(3))]
"""
_SEARCH = """
import arimajax as aj

aj.forecast(aj.auto_fit(series, 12), 18).interval()
"""
_THEIR_SEARCH = """
from statsforecast.models import AutoARIMA

for y in series:
    AutoARIMA(season_length=12).forecast(y, 18, level=[95])
"""
_NINE = """
import arimajax as aj

for order in orders:
    fit = aj.fit(series[0], order, (0, 1, 1, 12))
    aj.forecast(fit, 12).interval(), str(aj.summary(fit))
"""
_THEIR_NINE = """
from statsmodels.tsa.arima.model import ARIMA

for order in orders:
    fit = ARIMA(series[0], order=order, seasonal_order=(0, 1, 1, 12)).fit()
    fit.get_forecast(12).conf_int(), str(fit.summary())
"""


def run(peers: list[str], cores: int | None) -> None:
    heading(
        "Whole processes that run a script. Each time is the median of three.",
        *("Script", "Peer", "Peer s", "Empty cache s", "Speed-up", "Second process s", "Speed-up"),
    )
    airline = np.log(np.loadtxt(_AIRLINE, delimiter=",").ravel())
    for label, series, ours, peer, theirs in (
        (
            "Search 30 series",
            datasets.ragged_monthly().series[::48],
            _SEARCH,
            "statsforecast",
            _THEIR_SEARCH,
        ),
        ("Nine orders", [airline], _NINE, "statsmodels", _THEIR_NINE),
    ):
        scripts = [ours, ours, *[theirs] * (peer in peers and installed(peer))]
        cold, warm, *other = np.median([_in_turn(scripts, series, cores) for _ in range(3)], 0)
        if other:
            row(label, peer, other[0], cold, other[0] / cold, warm, other[0] / warm)
        else:
            row(label, None, None, cold, None, warm, None)
    _run_command(peers)


def _in_turn(scripts: list[str], series: list[datasets.Floats], cores: int | None) -> list[float]:
    """They share a cache, which is empty at first."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/series.npz", *series)
        return [isolated(_time, folder, "-c", _LOAD + x, cores=cores) for x in scripts]


def _run_command(peers: list[str]) -> None:
    if not installed("clevercsv"):
        return
    heading(
        "A whole process that forecasts a CSV file of 30 monthly series.",
        *("Cores", "Cold cache s", "Warm cache s", "statsforecast s", "`--help` s"),
    )
    command = "-m", "arimajax", "forecast", "in.csv", "--horizon", "18", "--output", "out.csv"
    for count in sorted({1, os.cpu_count() or 1}):
        with tempfile.TemporaryDirectory() as folder:
            table = as_table(datasets.ragged_monthly().series[::48])
            table.to_pandas().to_csv(f"{folder}/in.csv", index=False)
            cold, warm = (isolated(_time, folder, *command, cores=count) for _ in range(2))
            theirs = None
            if "statsforecast" in peers and installed("statsforecast"):
                theirs = isolated(_time, folder, "-c", _SCRIPT.format(jobs=count), cores=count)
            row(count, cold, warm, theirs, _time(folder, "-m", "arimajax", "--help"))


def _time(folder: str, *words: str) -> float:
    environment = os.environ | {"ARIMAJAX_CACHE": folder}
    settings = {"cwd": folder, "env": environment, "check": True, "capture_output": True}
    return seconds(lambda: subprocess.run([sys.executable, *words], **settings))
