"""An sktime forecaster that fits a whole panel in one batch."""

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, Literal, Self

import numpy as np

try:
    import pandas as pd
    from sktime.forecasting.base import BaseForecaster, ForecastingHorizon
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "arimajax.sktime needs sktime. Install arimajax with its `sktime` extra."
    ) from error

import arimajax as aj
from arimajax._runtime.inputs import as_choice
from arimajax._runtime.labels import unlabel
from arimajax._runtime.precision import AnyArray

_TABLES = ["pd.DataFrame", "pd-multiindex", "pd_multiindex_hier"]


class BatchARIMA(BaseForecaster):  # type: ignore[misc]
    """ARIMA with given orders, the search or the ensemble, for a series, a panel or a hierarchy.

    All series are fitted in one batch, on the times that any of them has. A `PeriodIndex` also has
    the periods in between. After `fit`, the `Fit` or `Ensemble` is in `fit_`, with the series in
    the order of their sorted index.

    Args:
        order: `(p, d, q)`. Without it, `model` says what is fitted.
        seasonal_order: `(P, D, Q)`, or with the season length after them.
        sp: The season length.
        model: "ensemble", the default without an order, or "search" for `auto_fit`.
        options: Any further arguments of `fit`, `auto_fit` or `ensemble_fit`.

    Examples:
        >>> import arimajax as aj, pandas as pd
        >>> y = pd.Series([1.0, 3.0, 2.0, 5.0], pd.period_range("2024-01", periods=4, freq="M"))
        >>> aj.sktime.BatchARIMA(order=(0, 1, 0)).fit(y).predict(fh=[1, 2])
        2024-05    5.0
        2024-06    5.0
        Freq: M, dtype: float64
    """

    _tags: ClassVar[dict[str, object]] = {
        "authors": "arimajax",
        "maintainers": "arimajax",
        "y_inner_mtype": _TABLES,
        "X_inner_mtype": _TABLES,
        "requires-fh-in-fit": False,
        "capability:exogenous": True,
        "capability:categorical_in_X": False,
        "capability:missing_values": True,
        "capability:pred_int": True,
        "capability:update": True,
    }

    def __init__(
        self,
        order: Sequence[int] | None = None,
        seasonal_order: Sequence[int] | None = None,
        sp: int = 1,
        model: Literal["ensemble", "search"] | None = None,
        options: Mapping[str, object] | None = None,
    ) -> None:
        self.order, self.seasonal_order, self.sp = order, seasonal_order, sp
        self.model, self.options = model, options
        super().__init__()

    def _fit(self, y: pd.DataFrame, X: pd.DataFrame | None, fh: object) -> Self:
        as_choice(self.model, "model", (None, "ensemble", "search"))
        if self.order is not None and self.model is not None:
            raise ValueError("An order is a model already, so leave it or model out.")
        if self.order is None and self.seasonal_order is not None:
            raise ValueError("seasonal_order needs an order. For a search, pass sp alone.")
        values, exog = self._keep(y, X)
        fit: Callable[..., aj.Fit | aj.Ensemble] = aj.ensemble_fit
        arguments: tuple[object, ...] = (self.sp,)
        if self.order is not None:
            seasonal = self.seasonal_order and (*self.seasonal_order, self.sp)[:4]
            fit, arguments = aj.fit, (self.order, seasonal)
        elif self.model == "search":
            fit = aj.auto_fit
        self.fit_ = fit(values, *arguments, exog=exog, **self.options or {})
        return self

    def _update(
        self, y: pd.DataFrame, X: pd.DataFrame | None = None, update_params: bool = True
    ) -> Self:
        """New values replace old ones. If a series is new, all are fitted again."""
        known, y = self._series, y.combine_first(self._values)
        old = self._regressors
        X = old if X is None or old is None else X.combine_first(old)[old.columns]
        values, exog = self._keep(y, X)
        if not self._series.equals(known):
            return self._fit(y, X, None)
        self.fit_ = aj.apply(self.fit_, values, exog=exog)
        self.fit_ = aj.refit(self.fit_) if update_params else self.fit_
        return self

    def _predict(self, fh: ForecastingHorizon, X: pd.DataFrame | None) -> pd.DataFrame:
        return self._table(fh, X, lambda found: [found.mean], self._values.columns)

    def _predict_var(
        self, fh: ForecastingHorizon, X: pd.DataFrame | None = None, cov: bool = False
    ) -> pd.DataFrame:
        if cov:
            raise NotImplementedError("For joint errors, use arimajax.sample_paths on fit_.")
        return self._table(fh, X, lambda found: [found.std**2], self._get_columns("predict_var"))

    def _predict_quantiles(
        self, fh: ForecastingHorizon, X: pd.DataFrame | None, alpha: Sequence[float]
    ) -> pd.DataFrame:
        columns = self._get_columns("predict_quantiles", alpha=alpha)
        return self._table(fh, X, lambda found: list(map(found.quantile, alpha)), columns)

    def _keep(self, y: pd.DataFrame, X: pd.DataFrame | None) -> tuple[AnyArray, AnyArray]:
        """Hold these data, and give them as arrays."""
        self._values, self._regressors = y, X
        self._times = y.index.unique(-1).sort_values()
        if isinstance(self._times, pd.PeriodIndex):  # A period that no series has is still a step.
            self._times = pd.period_range(self._times[0], self._times[-1])
        if self.sp > 1 or self.seasonal_order:  # Other times that skip a step would shift a season.
            unlabel(pd.Series(0.0, self._times), None, seasonal=True)
        self._series = (
            y.index.droplevel(-1).unique().sort_values() if y.index.nlevels > 1 else pd.Index([0])
        )
        return self._array(y, self._times)[..., 0], None if X is None else self._array(
            X, self._times
        )

    def _rows(self, times: pd.Index) -> pd.Index:
        """Each series at each of these times."""
        names = self._values.index.names
        if len(names) == 1:
            return times.rename(names[0])
        series = self._series.repeat(len(times))
        levels = [series.get_level_values(level) for level in range(series.nlevels)]
        again = times[np.tile(np.arange(len(times)), len(self._series))]
        return pd.MultiIndex.from_arrays([*levels, again], names=names)

    def _array(self, table: pd.DataFrame, times: pd.Index) -> AnyArray:
        values = table.reindex(self._rows(times)).to_numpy(float, na_value=np.nan, copy=True)
        return values.reshape(len(self._series), len(times), table.shape[1])

    def _table(
        self,
        fh: ForecastingHorizon,
        X: pd.DataFrame | None,
        wanted: Callable[[aj.Forecast], list[AnyArray]],
        columns: pd.Index,
    ) -> pd.DataFrame:
        """Steps count from sktime's cutoff, which `update` may have moved back into the history."""
        steps, times = fh.to_relative(self.cutoff).to_numpy(), fh.to_absolute_index(self.cutoff)
        known, horizon = int(self._times.searchsorted(self.cutoff[0], "right")), int(steps.max())
        fit = self.fit_
        if known < len(self._times):
            exog = None if self._regressors is None else fit._exog[..., :known, :]
            fit = aj.apply(fit, fit._y[..., :known], exog=exog)

        results = np.full((len(columns), len(self._series), len(steps)), np.nan)
        ahead, past = steps > 0, (steps <= 0) & (steps > -known)
        if past.any():
            results[..., past] = np.array(wanted(aj.in_sample(fit)))[..., known - 1 + steps[past]]
        if ahead.any():
            exog = None
            if (old := self._regressors) is not None:
                if X is None:
                    raise ValueError("The model has regressors, so pass their future values as X.")
                # A step that is not asked for has no effect on those that are.
                exog = np.repeat(np.nan_to_num(fit._exog[..., -1:, :]), horizon, axis=-2)
                exog[:, steps[ahead] - 1] = self._array(X[old.columns], times[ahead])
            found = wanted(aj.forecast(fit, horizon, exog=exog))
            results[..., ahead] = np.array(found)[..., steps[ahead] - 1]
        return pd.DataFrame(results.reshape(len(columns), -1).T, self._rows(times), columns)

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, object]]:
        """The settings that sktime's `check_estimator` tries."""
        return [{"order": (1, 0, 0)}, {"order": (0, 0, 1), "options": {"constant": False}}]
