"""The peers' seconds per series, on a sample that grows until it can be timed."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.datasets import Floats, installed
from benchmarks.measure import isolated, seconds
from benchmarks.rscript import has_r, run_r
from benchmarks.sweep.shapes import HORIZON, Data, Shape

LIMIT = 15  # Seconds that a peer gets for one series.
_SAMPLE, _ENOUGH = 64, 0.5
# Each takes a list of series.
Calls = dict[str, Callable[[list[Floats]], Any]]


def rustima(data: Data) -> Calls:
    from rustima import sarimax_batch_fit, sarimax_batch_forecast, sarimax_batch_loglike

    if data.shape.gaps:  # It refuses them.
        return {}
    tuned = {"simple_differencing": True, "concentrate_scale": True}
    given = np.array([0.0] * data.shape.regressors + [0.3, -0.5, -0.5][: 2 + (data.season > 1)])

    def call(function: Any, series: list[Floats], *args: Any, **more: Any) -> None:
        exog = None if data.exog is None else [data.exog] * len(series)
        for result in function(series, *data.model, *args, exog_list=exog, **tuned, **more):
            if "error" in result:
                raise ValueError(result["error"])

    def forecast(series: list[Floats]) -> None:
        future = None if data.future is None else [data.future] * len(series)
        params = [given] * len(series)
        call(sarimax_batch_forecast, series, params, HORIZON, exog_forecast_list=future)

    return {
        "fit": lambda series: call(sarimax_batch_fit, series),
        "forecast": forecast,
        "loglik": lambda series: call(sarimax_batch_loglike, series, given),
    }


def statsmodels(data: Data) -> Calls:
    """From given parameters, with the filtering that each result needs."""
    from statsmodels.stats.diagnostic import acorr_ljungbox
    from statsmodels.tsa import stattools
    from statsmodels.tsa.arima_process import ArmaProcess
    from statsmodels.tsa.seasonal import STL
    from statsmodels.tsa.statespace.sarimax import SARIMAX

    given = [0.0] * data.shape.regressors + [0.3, -0.5, -0.5][: 2 + (data.season > 1)] + [1.0]
    process = functools.partial(ArmaProcess, [1, -0.3], [1, -0.5])

    def model(y: Floats) -> Any:
        return SARIMAX(y, data.exog, *data.model)

    def filtered(y: Floats, cov_type: str = "none") -> Any:
        return model(y).filter(given, cov_type=cov_type)

    def tests(result: Any) -> Any:
        names = "serial_correlation", "normality", "heteroskedasticity"
        return [getattr(result, f"test_{name}")(None) for name in names]

    calls: dict[str, Callable[[Floats], Any]] = {
        "apply": filtered,
        "simulate": lambda y: model(y).simulate(given, len(y)),
        "sample_paths": lambda y: filtered(y).simulate(
            HORIZON, anchor="end", repetitions=100, exog=data.future
        ),
        "fitted": lambda y: filtered(y).fittedvalues,
        "residuals": lambda y: filtered(y).resid,
        "impute": lambda y: model(y).smooth(given, cov_type="none"),
        "standard_errors": lambda y: filtered(y, "approx").bse,
        "diagnose": lambda y: tests(filtered(y)),
        "psi_weights": lambda _: process().arma2ma(37),
        "theoretical_acf": lambda _: process().acf(37),
        "theoretical_pacf": lambda _: process().pacf(37),
        "roots": lambda _: process().maroots,
        "stats.acf": lambda y: stattools.acf(y, nlags=12, fft=False),
        "stats.pacf": lambda y: stattools.pacf(y, 12, "ldb"),
        "stats.adf": lambda y: stattools.adfuller(y, 5, "ct", None),
        "stats.kpss": lambda y: stattools.kpss(y, nlags=4),
        "stats.ljung_box": lambda y: acorr_ljungbox(y, [10]),
        "stats.stl": lambda y: STL(y, max(data.season, 2)).fit(),
    }
    if data.shape.gaps:
        calls = {"forecast": lambda y: filtered(y).get_forecast(HORIZON).conf_int()}
    return {name: lambda series, f=f: list(map(f, series)) for name, f in calls.items()}


def statsforecast(data: Data) -> Calls:
    from statsforecast.models import AutoARIMA

    search = AutoARIMA(season_length=data.season)
    return {"auto_fit": lambda series: [search.fit(y, data.exog) for y in series]}


def pmdarima_rs(data: Data) -> Calls:
    from pmdarima_rs import auto_arima

    settings = {"m": data.season, "seasonal": data.season > 1, "error_action": "ignore"}
    return {"auto_fit": lambda series: [auto_arima(y, data.exog, **settings) for y in series]}


def R(data: Data) -> Calls:
    """R times itself, which leaves out its start."""
    order, (*seasonal, _) = data.model
    part = f"list(order = c{tuple(seasonal)}, period = {data.season})"
    bodies = {"auto_fit": f"auto.arima(ts(y, frequency = {data.season}))$loglik"}
    if data.shape.gaps:
        bodies["fit"] = f"arima(y, c{order}, {part})$loglik"
    return {
        name: lambda series, body=body: float(run_r(body, series, 1, LIMIT - 1)[0])
        for name, body in bodies.items()
        if data.exog is None
    }


def fastest(peers: list[str], shape: Shape, names: list[str]) -> dict[str, tuple[str, float]]:
    """For each function that a peer has, the quickest one and its seconds per series.

    Run it in a process that has had one core from its start, or BLAS threads fight over that core.
    """
    found: dict[str, tuple[str, float]] = {}
    data = Data(shape, _SAMPLE)
    for peer in (rustima, statsmodels, statsforecast, pmdarima_rs, R):
        label = peer.__name__
        if label not in peers or not (has_r() if peer is R else installed(label)):
            continue
        for name in peer(data).keys() & names:
            try:
                time, text = isolated(_per_series, peer, data, name, limit=LIMIT, fork=True), label
            except TimeoutError:
                time, text = LIMIT, f"{label}, stopped"
            except ValueError:  # It refuses this input.
                continue
            found[name] = min(found.get(name, (text, time)), (text, time), key=lambda x: x[1])
    return found


def _per_series(peer: Callable[[Data], Calls], data: Data, name: str) -> float:
    warnings.showwarning = lambda *_: None
    call = peer(data)[name]
    count = 1
    while True:
        # A ragged batch costs what its mean series does, so samples start from that one.
        mean = np.mean(list(map(len, data.series)))
        sample = sorted(data.series, key=lambda y: abs(len(y) - mean))[:count]
        time = call(sample) if peer is R else seconds(call, sample)
        if time > _ENOUGH or count >= len(data.series):
            again = time < 4 * _ENOUGH and peer is not R  # The first call may have set things up.
            return (min(time, seconds(call, sample)) if again else time) / len(sample)
        count *= 8 if time < _ENOUGH / 4 else 4
