"""Our calls. Each interface gives a function for each name, having made what those start from."""

import dataclasses
import functools
import io
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.sweep.shapes import HORIZON, Data

Calls = dict[str, Callable[[], Any]]
# These run on no more than this many series.
SEARCHES, SEARCHED = ("auto_fit", "ensemble_forecast"), 100


def _traceable(data: Data) -> dict[str, Callable[[Any, Any], Any]]:
    """Functions of the series and their fit."""
    import jax

    import arimajax as aj

    exog, future, key, s = data.exog, data.future, jax.random.key(0), max(data.season, 2)
    step = None if future is None else future[:1]
    stats = aj.stats
    of_fit = aj.fitted, aj.residuals, aj.impute, aj.standard_errors, aj.diagnose
    of_series = stats.adf, stats.kpss, stats.pp, stats.ljung_box, stats.ndiffs
    with_season = stats.nsdiffs, stats.stl, stats.seasonal_strength, stats.box_cox_lambda
    return {
        "fit": lambda y, _: aj.fit(y, *data.model, exog=exog),
        "forecast": lambda _, fit: aj.forecast(fit, HORIZON, exog=future),
        "loglik": lambda y, fit: aj.loglik(fit.params, y, exog=exog),
        "apply": lambda y, fit: aj.apply(fit, y, exog=exog),
        "update": lambda y, fit: aj.update(fit, y[:, -1], exog=step),
        "simulate": lambda y, fit: aj.simulate(key, fit.params, y.shape[1], exog=exog),
        "sample_paths": lambda _, fit: aj.sample_paths(key, fit, HORIZON, 100, exog=future),
        "constrain, unconstrain": lambda _, fit: aj.constrain(aj.unconstrain(fit.params)),
        **{f.__name__: lambda _, fit, f=f: f(fit) for f in of_fit},
        **{f"stats.{f.__name__}": lambda y, _, f=f: f(y, 12) for f in (stats.acf, stats.pacf)},
        **{f"stats.{f.__name__}": lambda y, _, f=f: f(y) for f in of_series},
        **{f"stats.{f.__name__}": lambda y, _, f=f: f(y, s) for f in with_season},
    }


def eager(data: Data, folder: Path) -> Calls:
    import arimajax as aj

    y, exog, future, stats, path = data.y, data.exog, data.future, aj.stats, folder / "fit.npz"
    known = {} if exog is None else {"exog": exog, "future_exog": "known"}
    few, grid = y[:SEARCHED], [(p, 1, q) for p in range(3) for q in range(2)]
    calls: Calls = {
        name: lambda f=f, name=name: f(y, None if name == "fit" else data.fit)
        for name, f in _traceable(data).items()
    }
    of_fit = aj.refit, aj.in_sample, aj.smooth, aj.covariance, aj.roots
    implied = aj.psi_weights, aj.theoretical_acf, aj.theoretical_pacf
    changes = stats.difference, stats.percent_change, stats.log_returns
    return calls | {
        "auto_fit": lambda: aj.candidates(aj.auto_fit(few, data.season, exog=exog)),
        "ensemble_forecast": lambda: aj.ensemble_forecast(
            few, HORIZON, data.season, exog=exog, future_exog=future
        ),
        **{f.__name__: lambda f=f: f(data.fit) for f in of_fit},
        **{f.__name__: lambda f=f: f(data.fit, 36) for f in implied},
        "log_jacobian": lambda: aj.log_jacobian(aj.unconstrain(data.fit.params)),
        "summary": lambda: str(aj.summary(data.fit)),
        "concat": lambda: aj.concat([data.fit, data.fit]),
        "save": lambda: aj.save(path, data.fit),
        "load": lambda: aj.load(path),
        "backtest": lambda: aj.backtest(y, *data.model, horizon=HORIZON, **known).metrics(),
        "diebold_mariano": lambda: aj.diebold_mariano(data.test, data.test.baseline()),
        "calibrate": lambda: aj.calibrate(calls["forecast"](), data.test),
        "select_by_backtest": lambda: aj.select_by_backtest(y, grid, **known),
        "stats.acf_band, pacf_band": lambda: (stats.acf_band(y, 12), stats.pacf_band(y, 12)),
        "stats.season_length": lambda: stats.season_length(y),
        "stats.fourier": lambda: stats.fourier(y.shape[1], 52.18, 5),
        **{
            f"stats.{f.__name__}, and back": lambda f=f: getattr(stats, f"undo_{f.__name__}")(
                f(y), y
            )
            for f in changes
        },
        "plot, all nine": lambda: _plots(data),
    }


def _plots(data: Data) -> None:
    from matplotlib import pyplot

    import arimajax as aj

    plot, one, y = aj.plot, data.fit[0], data.y[0]
    for figure in (
        *(draw(one) for draw in (plot.fitted, plot.residuals, plot.roots)),
        *(draw(y) for draw in (plot.correlations, plot.differences)),
        plot.decomposition(y, max(data.season, 2)),
        plot.forecast(one, aj.forecast(one, HORIZON, exog=data.future)),
        plot.grid(data.fit[:6]),
        plot.backtest(data.test[0]),
    ):
        figure.savefig(io.BytesIO())
        pyplot.close(figure)


def jitted(data: Data, folder: Path) -> Calls:
    import jax

    jax.config.update("jax_enable_x64", True)
    inputs = jax.device_put((data.y, data.fit))
    return {
        name: lambda program=jax.jit(f): jax.block_until_ready(program(*inputs))  # noqa: B008
        for name, f in _traceable(data).items()
    }


def frames(data: Data, folder: Path) -> Calls:
    from arimajax import frames

    table, path, season = data.table, folder / "table.npz", {"season_length": data.season}
    fit, few = frames.fit(table, *data.model, **season), table[table.unique_id < SEARCHED]
    new = table[table.ds == table.ds.max()].assign(ds=table.ds.max() + 1)
    reports = frames.models, frames.coefficients, frames.diagnostics, frames.fitted
    return {
        "fit": lambda: frames.fit(table, *data.model, **season),
        "auto_fit": lambda: frames.fit(few, model="search", **season),
        "forecast": lambda: frames.forecast(fit, HORIZON),
        "update": lambda: frames.update(fit, new),
        "backtest": lambda: frames.backtest(table, HORIZON, *data.model, **season),
        **{f.__name__: functools.partial(f, fit) for f in reports},
        "save": lambda: frames.save(path, fit),
        "load": lambda: frames.load(path),
    }


@dataclasses.dataclass
class Command:
    """A whole process, with a cache of its own that its first run fills."""

    line: str
    folder: Path
    peak: float = 0.0

    def __call__(self) -> None:
        words = self.line.split()
        environment = os.environ | {"ARIMAJAX_CACHE": str(self.folder / words[0])}
        with subprocess.Popen(
            [sys.executable, "-m", "arimajax", *words, "--quiet"],
            cwd=self.folder,
            env=environment,
            stdout=subprocess.DEVNULL,
        ) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if os.waitstatus_to_exitcode(status) not in (0, 3):
            raise RuntimeError(f"arimajax {self.line} failed.")
        self.peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def command(data: Data, folder: Path) -> Calls:
    table, last = data.table, data.table.ds == data.table.ds.max()
    table[~last].to_csv(folder / "old.csv", index=False)
    table[last].to_csv(folder / "new.csv", index=False)
    model = f"--order 1,1,1 --season-length {data.season}"
    model += " --seasonal-order 0,1,1" * (data.season > 1)
    lines = (
        f"fit old.csv {model} -o model.npz",
        f"forecast model.npz -H {HORIZON}",
        "update model.npz new.csv -o later.npz",
        f"backtest old.csv {model} -H {HORIZON}",
        "summary model.npz",
    )
    return {line.split()[0]: Command(line, folder) for line in lines}


INTERFACES = {f.__name__: f for f in (eager, jitted, frames, command)}
