"""The functions of a fit, beside the fit itself and beside statsmodels."""

import warnings
from collections.abc import Callable
from typing import Any

from benchmarks import datasets
from benchmarks.datasets import installed
from benchmarks.measure import heading, isolated, row, seconds
from benchmarks.scale import AIRLINE, holed

_SERIES, _WITH_GAPS, _SAMPLE, _PATHS = 10_000, 2_000, 20, 100


def arimajax() -> dict[str, float]:
    """Warm seconds per series."""
    import jax

    import arimajax as aj

    y = datasets.airline(_SERIES, 126)
    gappy = holed(y[:_WITH_GAPS], _WITH_GAPS)
    fit, with_gaps, key = aj.fit(y, *AIRLINE), aj.fit(gappy, *AIRLINE), jax.random.key(0)
    calls: dict[str, Callable[[], Any]] = {
        "fit": lambda: aj.fit(y, *AIRLINE),
        "standard_errors": lambda: aj.standard_errors(fit),
        "standard_errors, opg": lambda: aj.standard_errors(fit, "opg"),
        "standard_errors, sandwich": lambda: aj.standard_errors(fit, "sandwich"),
        "fitted": lambda: aj.fitted(fit),
        "fitted, dynamic": lambda: aj.fitted(fit, dynamic=100),
        "residuals": lambda: aj.residuals(fit, standardised=True),
        "diagnose": lambda: aj.diagnose(fit),
        "forecast, cumulative": lambda: aj.forecast(fit, 18, cumulative=True),
        "sample_paths": lambda: aj.sample_paths(key, fit, 18, _PATHS),
        "sample_paths, bootstrap": lambda: aj.sample_paths(key, fit, 18, _PATHS, bootstrap=True),
        "theoretical_acf": lambda: aj.theoretical_acf(fit, 36),
        "theoretical_pacf": lambda: aj.theoretical_pacf(fit, 36),
        "psi_weights": lambda: aj.psi_weights(fit, 36),
        "roots": lambda: aj.roots(fit),
        "fit, with gaps": lambda: aj.fit(gappy, *AIRLINE),
        "impute, with gaps": lambda: aj.impute(with_gaps),
    }
    return {
        name: min(seconds(call) for _ in range(3)) / (_WITH_GAPS if "gaps" in name else _SERIES)
        for name, call in calls.items()
    }


def statsmodels() -> dict[str, float]:
    """Seconds per series from given parameters, with the filtering that each result needs."""
    from statsmodels.stats.diagnostic import het_arch
    from statsmodels.tsa.arima_process import ArmaProcess
    from statsmodels.tsa.statespace.sarimax import SARIMAX

    warnings.showwarning = lambda *_: None
    y, given = datasets.airline(_SAMPLE, 126), [-0.4, -0.5, 1.0]
    models, gappy = ([SARIMAX(x, None, *AIRLINE) for x in z] for z in (y, holed(y, _SAMPLE)))
    ma = models[0].filter(given).polynomial_reduced_ma

    def filtered(model: Any, cov_type: str = "none") -> Any:
        return model.filter(given, cov_type=cov_type)

    def tests(result: Any) -> Any:
        correlation = result.test_serial_correlation("ljungbox", lags=[22])
        others = result.test_normality(None), result.test_heteroskedasticity(None)
        return correlation, others, het_arch(result.resid[13:])

    calls: dict[str, Callable[[Any], Any]] = {
        "standard_errors": lambda m: filtered(m, "approx").bse,
        "standard_errors, opg": lambda m: filtered(m, "opg").bse,
        "standard_errors, sandwich": lambda m: filtered(m, "robust_approx").bse,
        "fitted": lambda m: filtered(m).get_prediction().predicted_mean,
        "fitted, dynamic": lambda m: filtered(m).get_prediction(dynamic=100).predicted_mean,
        "residuals": lambda m: filtered(m).standardized_forecasts_error,
        "diagnose": lambda m: tests(filtered(m)),
        "sample_paths": lambda m: filtered(m).simulate(18, anchor="end", repetitions=_PATHS),
        "theoretical_acf": lambda _: ArmaProcess([1], ma).acf(37),
        "theoretical_pacf": lambda _: ArmaProcess([1], ma).pacf(37),
        "psi_weights": lambda m: m.impulse_responses(given, 36),
        "roots": lambda _: ArmaProcess([1], ma).maroots,
        "impute, with gaps": lambda m: (
            m.smooth(given, cov_type="none").smoother_results.smoothed_forecasts
        ),
    }

    def mean_time(name: str) -> float:
        sample = gappy if "gaps" in name else models
        calls[name](sample[0])
        return sum(seconds(calls[name], model) for model in sample) / len(sample)

    return {name: mean_time(name) for name in calls}


def run(peers: list[str], cores: int | None) -> None:
    heading(
        f"Warm, on {_SERIES:,} airline fits with T = 126, or {_WITH_GAPS:,} with a tenth missing.",
        *("Function", "Microseconds a series", "Share of the fit", "Speed-up on statsmodels"),
    )
    ours = isolated(arimajax, cores=cores)
    theirs = isolated(statsmodels) if "statsmodels" in peers and installed("statsmodels") else {}
    for name, spent in ours.items():
        share = spent / ours["fit, with gaps" if "gaps" in name else "fit"]
        row(name, 1e6 * spent, f"{share:.0%}", theirs[name] / spent if name in theirs else None)
