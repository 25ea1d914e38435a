"""How time and memory grow: with cores and series."""

import os

from benchmarks import datasets
from benchmarks.fits import arimajax
from benchmarks.measure import heading, isolated, measure, peak_megabytes, row, seconds

AIRLINE = (0, 1, 1), (0, 1, 1, 12)


def million() -> tuple[float, float, float]:
    """Warm seconds, and megabytes in the input and result, and at the peak beyond them."""
    import jax

    import arimajax as aj

    y = datasets.airline(1_000_000, 126)
    fits = []
    aj.fit(y[: 4096 if jax.default_backend() == "cpu" else None], *AIRLINE)
    warm = seconds(lambda: fits.append(aj.fit(y, *AIRLINE)))
    held = (y.nbytes + sum(x.nbytes for x in jax.tree.leaves((fits, fits[0]._state)))) / 2**20
    return warm, held, peak_megabytes() - held


def run(peers: list[str], cores: int | None) -> None:
    heading("The monthly airline fit, by cores.", "Series", "Cores", "Warm series/s", "Speed-up")
    counts = sorted({1, min(2, os.cpu_count() or 1), os.cpu_count() or 1})
    for copies in (1, 10):
        series = datasets.ragged_monthly().series * copies
        rates = [len(series) / measure(arimajax, series, *AIRLINE, cores=n).warm for n in counts]
        for count, rate in zip(counts, rates, strict=True):
            row(len(series), count, rate, rate / rates[0])

    heading(
        "A million simulated airline fits, T = 126, on all cores.",
        *("Warm s", "Input and result MB", "Peak MB beyond them"),
    )
    row(*isolated(million, cores=None))
