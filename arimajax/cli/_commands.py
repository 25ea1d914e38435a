"""What each command does."""

import logging
import os
import sys
import zipfile
from argparse import Namespace
from pathlib import Path
from typing import Any

import jax
import numpy as np

import arimajax as aj
from arimajax import frames
from arimajax._estimate.status import is_ok
from arimajax.cli._files import WORKBOOKS
from arimajax.cli._table import read_future, read_table
from arimajax.cli._writing import PICTURES, check_outputs, opened, write_table
from arimajax.frames._backtest import Tests
from arimajax.frames._columns import Columns, as_frame
from arimajax.frames._fitting import TableFit, fit_panel, tally
from arimajax.frames._forecast import Outlook
from arimajax.frames._output import read_levels
from arimajax.frames._panel import Panel
from arimajax.frames._rows import find_series, labels
from arimajax.frames._setup import Model, Setup

SOME_FAILED = 3
_SETTINGS = (
    *("freq", "season_length", "fill", "end", "rows_as_steps"),
    *("constant", "box_cox", "criterion", "window", "refit_every", "future_exog"),
)

log = logging.getLogger("arimajax.cli")


def run(options: Namespace) -> int:
    given = vars(options)
    if options.plot and Path(options.plot).suffix.lower() not in PICTURES:
        raise ValueError(f"--plot needs a file that ends in one of {', '.join(PICTURES)}.")
    if options.command in ("fit", "update") and options.output == "-":
        raise ValueError("A model needs a file for --output, such as model.npz.")
    check_outputs(
        [options.output, options.plot, given.get("metrics")], [options.input, given.get("future")]
    )
    options.progress = sys.stderr.isatty() and not options.quiet
    aj.cache_compilations()
    # All programs here are eager ones, which are kept whole, and nobody reads their source lines.
    jax.config.update("jax_enable_compilation_cache", False)
    jax.config.update("jax_traceback_in_locations_limit", 0)
    command = {f.__name__: f for f in (forecast, fit, update, backtest, summary)}[options.command]
    status = command(options)
    unit = "series" if status.ndim == 1 else f"origins of {len(status):,} series"
    wrote = f" Wrote {options.output}." if options.output not in (None, "-") else ""
    log.info(f"{status.size:,} {unit}: {tally(status)}.{wrote}")
    return 0 if np.all(is_ok(status)) else SOME_FAILED


def forecast(options: Namespace) -> Any:
    job = Outlook.read(options.horizon, options.level, options.non_negative, options.cumulative)
    models = _saved(options)
    panel, columns, model = (
        (models._panel, models._columns, models._model) if models else _read(options)
    )
    ahead = None
    if options.future:
        names = panel.rows.keys.columns, columns.time, columns.exog
        ahead = as_frame(read_future(options.future, options, *names))
    future = job.future(panel, columns, ahead)
    models = models or fit_panel(panel, columns, model, options.progress)
    write_table(job.table(models, future), options.output)
    if options.plot:
        _plots().forecasts(options.plot, models, job, future)
    return models._estimates.status


def fit(options: Namespace) -> Any:
    return _keep(fit_panel(*_read(options), options.progress), options)


def update(options: Namespace) -> Any:
    models = _load(options.model, options)
    table = read_table(options.input, options, models._columns)
    settings = {name: getattr(options, name) for name in ("refit", "search", "end", "progress")}
    options.output = options.output or options.model
    return _keep(frames.update(models, table.frame, **table.roles, **settings), options)


def backtest(options: Namespace) -> Any:
    levels = read_levels(options.level)
    if options.exog and not options.future_exog:
        raise ValueError(
            "Pass --future-exog known if the regressors are known in advance, as a promotion is, "
            "or --future-exog held if they are not."
        )
    if options.future_exog and len(options.future_exog) == 1:
        (options.future_exog,) = options.future_exog
    panel, columns, model = _read(options)
    drawn = find_series(panel.rows.keys, options.series) if options.series else 0
    tests = Tests.run(
        panel, model, options.horizon, options.origins, options.step, options.progress
    )
    write_table(tests.forecasts(levels, columns.time), options.output)
    metrics = tests.metrics(levels[0])
    if options.metrics:
        write_table(metrics, options.metrics)
    if options.plot:
        _plots().backtest(options.plot, tests, drawn, levels[0])
    means = metrics.iloc[:, len(panel.rows.keys.columns) :].mean()
    log.info(
        f"Mean MASE {means['mase']:.3f}, where the naive forecast has {means['naive_mase']:.3f} "
        f"and the seasonal naive {means['seasonal_naive_mase']:.3f}. The {levels[0]:.0%} intervals "
        f"cover {means['coverage']:.0%}."
    )
    return np.concatenate([test.status for _, test in tests.parts])


def summary(options: Namespace) -> Any:
    if options.table and options.series:
        raise ValueError("A --table has all series, so leave --series out.")
    models = _saved(options) or fit_panel(*_read(options), options.progress)
    keys = models._panel.rows.keys
    chosen = (
        find_series(keys, options.series) if options.series else 0 if len(models) == 1 else None
    )
    if options.table:
        write_table(getattr(frames, options.table)(models), options.output)
    else:
        parts = models._batches() if chosen is None else [(np.array([chosen]), models._one(chosen))]
        reports = [
            aj.summary(
                part,
                names=labels(keys, index) if keys.columns else None,
                exog_names=models.exog_names,
            )
            for index, part in parts
        ]
        with opened(options.output) as file:
            file.write(
                "\n\n".join(map(str, [f"Frequency: {models._panel.plan}.", *reports])).encode()
                + b"\n"
            )
    if options.plot and chosen is not None:
        _plots().residuals(options.plot, models, chosen)
    elif options.plot:
        _plots().fits(options.plot, models)
    return models._estimates.status[slice(None) if chosen is None else [chosen]]


def _read(options: Namespace) -> tuple[Panel, Columns, Model]:
    if _is_model(options.input):
        raise ValueError(f"{options.input} is a model file, but {options.command} needs a table.")
    if options.order and options.criterion:
        raise ValueError("--criterion is for the search, so leave it or --order out.")
    table = read_table(options.input, options)
    setup = Setup.read(
        options.order, options.seasonal_order, table.roles | _given(options, _SETTINGS)
    )
    frame = as_frame(table.frame)
    columns = setup.columns(frame)
    return setup.panel(frame, columns), columns, setup.model


def _given(options: Namespace, names: Any) -> dict[str, Any]:
    found = {name: vars(options).get(name) for name in names}
    return {
        name: x
        for name, x in found.items()
        if x is not None and (x is not False or name == "constant")
    }


def _is_model(path: str) -> bool:
    suffix = Path(path).suffix.lower()
    return suffix == ".npz" or (
        suffix not in WORKBOOKS and os.path.isfile(path) and zipfile.is_zipfile(path)
    )


def _saved(options: Namespace) -> TableFit | None:
    if not _is_model(options.input):
        return None
    if given := _given(
        options, ("order", "seasonal_order", "id", "value", "wide", "exog", *_SETTINGS)
    ):
        raise ValueError(
            f"The models in {options.input} are fitted already, so leave `{next(iter(given))}` out."
        )
    return _load(options.input, options)


def _load(path: str, options: Namespace) -> TableFit:
    """Further files are then read in the model's time zone."""
    models = frames.load(path, "pandas")
    options.time_zone = options.time_zone or models._panel.rows.clock.zone
    return models


def _keep(models: TableFit, options: Namespace) -> Any:
    frames.save(options.output, models)
    if options.plot:
        _plots().fits(options.plot, models)
    return models._estimates.status


def _plots() -> Any:
    from arimajax.cli import _pictures  # noqa: PLC0415 (matplotlib is slow to import)

    return _pictures
