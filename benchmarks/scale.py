"""How time and memory grow: with cores, series, length and season."""

import os
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.datasets import Floats
from benchmarks.fits import arimajax
from benchmarks.measure import heading, isolated, measure, peak_megabytes, row, seconds

AIRLINE = (0, 1, 1), (0, 1, 1, 12)


def fit_and_forecast(y: Floats, model: Any, exog: Floats | None = None) -> None:
    import arimajax as aj

    aj.forecast(aj.fit(y, *model, exog=exog), 18, exog=None if exog is None else exog[:18])


def search_and_forecast(y: Floats, season: int, exog: Floats | None = None) -> None:
    import arimajax as aj

    aj.forecast(aj.auto_fit(y, season, exog=exog), 18, exog=None if exog is None else exog[:18])


def jitted(y: Floats, model: Any, cache: dict[str, Any]) -> None:
    import jax

    import arimajax as aj

    if not cache:
        cache["program"] = jax.jit(lambda y: aj.forecast(aj.fit(y, *model), 18))
    jax.block_until_ready(cache["program"](y))


def million() -> tuple[float, float, float]:
    """Warm seconds, and megabytes in the input and result, and at the peak beyond them."""
    import jax

    import arimajax as aj

    y = datasets.airline(1_000_000, 126)
    fits = []
    aj.fit(y[: 4096 if jax.default_backend() == "cpu" else None], *AIRLINE)
    warm = seconds(lambda: fits.append(aj.fit(y, *AIRLINE)))
    held = (y.nbytes + sum(x.nbytes for x in jax.tree.leaves(fits))) / 2**20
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

    heading(
        "Fit, then forecast 18 steps. The model is the airline one unless named.",
        "Input",
        "Cold s",
        "Warm ms",
        "Peak MB",
    )
    rng = np.random.default_rng(0)
    monthly = datasets.airline(1000, 126)
    cases: dict[str, tuple[Any, ...]] = {
        "1 monthly series": (fit_and_forecast, monthly[0], AIRLINE),
        "1 monthly series, under `jit`": (jitted, monthly[0], AIRLINE, {}),
        "1,000 monthly series": (fit_and_forecast, monthly, AIRLINE),
        "1,000 monthly series, under `jit`": (jitted, monthly, AIRLINE, {}),
        "1,000 monthly series, 10 with gaps": (fit_and_forecast, holed(monthly, 10), AIRLINE),
        "1,000 monthly series, all with gaps": (fit_and_forecast, holed(monthly, 1000), AIRLINE),
    }
    for season, length in ((168, 1000), (365, 1100)):
        y, model = datasets.airline(1, length, season), ((0, 1, 1), (0, 1, 1, season))
        cases[f"s = {season}, T = {length:,}"] = fit_and_forecast, y, model
        cases[f"s = {season}, T = {length:,}, with gaps"] = fit_and_forecast, holed(y, 1), model
    for length in (100_000, 1_000_000):
        exog = rng.normal(size=(length, 2))
        y = datasets.arma(1, length)[0] + exog.sum(-1)
        cases[f"(1,0,1), 2 regressors, T = {length:,}"] = fit_and_forecast, y, ((1, 0, 1),), exog
    cases["Search: 1 monthly series"] = search_and_forecast, monthly[0], 12
    cases["Search: 10 monthly series with gaps"] = search_and_forecast, holed(monthly[:10], 10), 12
    for season, length in ((168, 1000), (365, 1100)):
        y = datasets.airline(1, length, season)
        cases[f"Search: s = {season}, T = {length:,}"] = search_and_forecast, y, season
    for length in (10_000, 100_000):
        exog = rng.normal(size=(length, 2))
        y = datasets.arma(1, length)[0] + exog.sum(-1)
        cases[f"Search: 2 regressors, T = {length:,}"] = search_and_forecast, y, 1, exog
    for label, case in cases.items():
        timing = measure(*case, cores=cores)
        row(label, timing.cold, 1000 * timing.warm, timing.peak)


def holed(y: Floats, count: int) -> Floats:
    """A copy whose first `count` series lack a tenth of their values."""
    y = y.copy()
    y[:count][np.random.default_rng(0).random(y[:count].shape) < 0.1] = np.nan
    return y
