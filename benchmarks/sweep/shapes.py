"""The inputs of the sweep. Each differs from the first in one respect."""

import functools
from typing import Any, NamedTuple

import numpy as np

from benchmarks import datasets
from benchmarks.datasets import Floats

HORIZON = 14


class Shape(NamedTuple):
    series: int = 1000
    points: int = 150
    season: int = 7
    gaps: str = ""
    regressors: int = 0
    ragged: bool = False
    search: bool = False  # Whether the short sweep times a search on it.

    def __str__(self) -> str:
        points = f"{self.points // 100} to " * self.ragged + f"{self.points:,}"
        parts = f"{self.series:,} x {points}", f"s = {self.season}", self.gaps
        return ", ".join(
            filter(None, (*parts, self.regressors and f"{self.regressors} regressors"))
        )


SHAPES = (
    Shape(search=True),
    Shape(1, search=True),
    Shape(30),
    Shape(100_000),
    Shape(1, season=1, search=True),
    Shape(30, 20, 1),
    *(Shape(30, points, 1, search=points == 10_000) for points in (1000, 10_000, 100_000)),
    Shape(1, 100_000, 1),
    *(Shape(1000, max(150, 5 * season), season) for season in (1, 4, 12, 24, 52)),
    Shape(30, 840, 168),
    Shape(30, 1460, 365),
    Shape(gaps="a gap in 5"),
    Shape(gaps="10% gaps"),
    Shape(30, 260, 52, "10% gaps"),
    Shape(regressors=3),
    Shape(regressors=30),
    Shape(points=4000, ragged=True),
)


class Data:
    """Simulated (1,1,1)(0,1,1) series, or (1,1,1) without a season, and what goes with them."""

    def __init__(self, shape: Shape, limit: int | None = None) -> None:
        rng, count = np.random.default_rng(1), min(shape.series, limit or shape.series)
        self.shape, self.season = shape, shape.season
        self.model = (1, 1, 1), (0, 1, 1, self.season) if self.season > 1 else (0, 0, 0, 0)
        y = _seasonal(datasets.arma(count, shape.points + self.season), self.season, rng)
        x = rng.normal(size=(shape.points + HORIZON, shape.regressors))
        self.exog, self.future = np.split(x, [-HORIZON]) if x.size else (None, None)
        self.y = y = y - y.min() + 10 + (x[:-HORIZON].sum(-1) if x.size else 0)
        if shape.gaps == "10% gaps":
            y[:, 1:-1][rng.random((count, shape.points - 2)) < 0.1] = np.nan
        elif shape.gaps:
            y[:5, shape.points // 2] = np.nan
        padding = (shape.points * (1 - 100 ** -rng.random(count))).astype(int) * shape.ragged
        y[np.arange(shape.points) < padding[:, None]] = np.nan
        self.series = [row[start:] for row, start in zip(y, padding, strict=True)]

    @functools.cached_property
    def fit(self) -> Any:
        import arimajax as aj

        return aj.fit(self.y, *self.model, exog=self.exog)

    @functools.cached_property
    def test(self) -> Any:
        import arimajax as aj

        known = {} if self.exog is None else {"exog": self.exog, "future_exog": "known"}
        return aj.backtest(self.y, *self.model, horizon=HORIZON, **known)

    @functools.cached_property
    def table(self) -> Any:
        """With whole numbers for time, since most of these seasons suit no calendar."""
        import pandas as pd

        ids, steps = np.nonzero(~np.isnan(self.y))
        return pd.DataFrame({"unique_id": ids, "ds": steps, "y": self.y[ids, steps]})


def _seasonal(w: Floats, season: int, rng: np.random.Generator) -> Floats:
    if season == 1:
        return w[:, 1:].cumsum(-1)
    w = w[:, season:] + rng.uniform(-0.8, -0.2, (len(w), 1)) * w[:, :-season]
    for position in range(season):
        w[:, position::season] = w[:, position::season].cumsum(-1)
    return w.cumsum(-1)
