"""Call R's forecast package on a list of series."""

import functools
import io
import shutil
import subprocess

import numpy as np

from benchmarks.datasets import Floats

_PROGRAM = """
suppressMessages(library(forecast))
series <- lapply(strsplit(readLines("stdin"), " "), as.numeric)
run <- function(y) tryCatch(suppressWarnings({{ {body} }}), error = function(e) rep(NaN, {width}))
seconds <- system.time(results <- sapply(series, run))[["elapsed"]]
cat(seconds, format(results, digits = 15), sep = "\\n")
"""


@functools.cache
def has_r() -> bool:
    probe = ["Rscript", "-e", "library(forecast)"]
    return (
        bool(shutil.which("Rscript")) and not subprocess.run(probe, capture_output=True).returncode
    )


def run_r(body: str, series: list[Floats], width: int, limit: int = 0) -> tuple[float, Floats]:
    """The seconds that R spent in `body`, and the `width` numbers that it gave for each `y`."""
    text = "".join(" ".join(map(repr, y.tolist())) + "\n" for y in series)
    program = _PROGRAM.format(body=body, width=width)
    try:
        done = subprocess.run(
            ["Rscript", "-e", program],
            input=text,
            capture_output=True,
            text=True,
            check=True,
            timeout=limit or None,
        )
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"No result within {limit} s.") from None
    numbers = np.genfromtxt(io.StringIO(done.stdout))
    return numbers[0], numbers[1:].reshape(len(series), width)
