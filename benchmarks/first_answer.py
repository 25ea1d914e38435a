"""The time from a command line to a file of forecasts."""

import os
import subprocess
import sys
import tempfile

from benchmarks import datasets
from benchmarks.datasets import installed
from benchmarks.measure import heading, isolated, row, seconds
from benchmarks.tables import as_table

_SCRIPT = """
import pandas as pd
from statsforecast import StatsForecast
from statsforecast.models import AutoARIMA

engine = StatsForecast([AutoARIMA(season_length=12)], freq="MS", n_jobs={jobs})
engine.forecast(df=pd.read_csv("in.csv", parse_dates=["ds"]), h=18, level=[95]).to_csv("out.csv")
"""


def run(peers: list[str], cores: int | None) -> None:
    if not installed("clevercsv"):
        return
    heading(
        "A whole process that searches and forecasts a CSV file of 30 monthly series.",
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
