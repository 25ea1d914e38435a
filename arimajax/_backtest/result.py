"""The forecasts of a backtest."""

import dataclasses
from collections.abc import Iterator

import jax
import numpy as np
from numpy.typing import ArrayLike

from arimajax._backtest.baselines import KINDS, Baseline, baseline, baselines, error_scale
from arimajax._backtest.metrics import By, Metrics, Scorer
from arimajax._backtest.online import HALF_LIFE, calibrated
from arimajax._backtest.windows import Schedule
from arimajax._ensemble.adjustment import too_short_for
from arimajax._ensemble.result import EnsembleParams
from arimajax._estimate.caveats import Caveat, missing_forecasts
from arimajax._estimate.status import is_ok
from arimajax._estimate.warning import Mask
from arimajax._model.mixed import AnyParams, structure_of
from arimajax._model.params import Params
from arimajax._predict.result import Forecast
from arimajax._runtime.indexing import batch_length, index_tree
from arimajax._runtime.inputs import as_choice
from arimajax._runtime.precision import AnyArray, Caller, namespace, untraced
from arimajax._select.moves import SEASONS_FOR_A_TERM


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """Forecasts from past origins. `backtest[i]` indexes the batch.

    Attributes:
        distribution: A `Forecast` whose arrays are `(..., n_origins, horizon)`.
        params: The parameters in use at each origin, with `(..., n_origins)` in front. Those of an
            ensemble have `members` and `weights`.
        status: `(..., n_origins)`, the number of a `Status`. Where it is not ok, forecasts are NaN.
    """

    distribution: Forecast
    params: AnyParams | EnsembleParams
    status: AnyArray
    _y: AnyArray
    _season: AnyArray
    _lacking: AnyArray  # (..., n_origins, horizon): whether a regressor with an effect is NaN.
    _schedule: Schedule = dataclasses.field(metadata={"static": True})

    @property
    def shape(self) -> tuple[int, ...]:
        """The batch shape."""
        return tuple(self.status.shape[:-1])

    @property
    def origins(self) -> AnyArray:
        """`(n_origins,)`, the number of columns that are known at each."""
        return self._schedule.origins

    @property
    def refitted(self) -> AnyArray:
        """`(n_origins,)`, whether the parameters were estimated there."""
        return np.isin(self.origins, self._schedule.refits)

    @property
    def forecast(self) -> AnyArray:
        """`(..., n_origins, horizon)`, the means."""
        return self.distribution.mean

    @property
    def actual(self) -> AnyArray:
        """`(..., n_origins, horizon)`."""
        return self._y[..., self._schedule.ahead]

    @property
    def ok(self) -> AnyArray:
        """`(..., n_origins)`, whether there is a usable model."""
        return is_ok(self.status)

    @property
    def orders(self) -> AnyArray:
        """`(..., n_origins, 6)`: p, d, q, P, D, Q."""
        if isinstance(self.params, EnsembleParams):
            raise AttributeError("An ensemble has no single orders. See params.weights.")
        xp = namespace(self.status)
        return xp.stack([xp.zeros_like(self.status) + n for n in structure_of(self.params)[:6]], -1)

    @property
    def _caveats(self) -> dict[Caveat, Mask]:
        return missing_forecasts(*untraced((self.ok, self.forecast, self._lacking)))

    @property
    def _season_dropped(self) -> Mask:
        """`(..., n_origins)`: where a search or an ensemble had too few values for a season."""
        if isinstance(self.params, Params):
            return np.zeros(self.status.shape, bool)
        y = np.asarray(self._y)
        seen = self._schedule.total(~np.isnan(y).reshape(self.status[..., 0].size, y.shape[-1]))
        seen = seen.reshape(self.status.shape)
        if isinstance(self.params, EnsembleParams):
            return too_short_for(np.asarray(self._season)[..., None], seen) & np.asarray(self.ok)
        own = structure_of(untraced(self.params))
        short = seen < SEASONS_FOR_A_TERM * own.season
        return short & (own.season > 1) & (own.P + own.D + own.Q == 0) & np.asarray(self.ok)

    def interval(self, level: ArrayLike = 0.95) -> tuple[AnyArray, AnyArray]:
        """As for a `Forecast`."""
        return self.distribution.interval(level)

    def baseline(self, kind: Baseline = "naive", *, seasonal: bool = False) -> "Backtest":
        """The same backtest of a plain forecast, to compare with.

        Its `params` and `status` remain those of the model.

        Args:
            kind: "naive", "seasonal_naive", the "mean" of each origin's window, or "zero".
            seasonal: Another way to ask for "seasonal_naive".
        """
        as_choice(kind, "kind", KINDS)
        plain = baseline("seasonal_naive" if seasonal else kind, *self._history)
        return dataclasses.replace(self, distribution=Caller.of(self._y).deliver(plain))

    def calibrated(self, half_life: float = HALF_LIFE) -> "Backtest":
        """The same backtest, with each origin's intervals set by the errors known at that origin.

        It shows how `calibrate` with this `half_life` would have done. An error counts half after
        so many origins. Until a step ahead has an error, it keeps the model's own interval.
        """
        actual = np.asarray(self.actual, float)
        found = calibrated(untraced(self.distribution), actual, self._schedule, half_life)
        return dataclasses.replace(self, distribution=Caller.of(self._y).deliver(found))

    def metrics(
        self, level: float = 0.95, quantiles: ArrayLike = (0.1, 0.5, 0.9), *, by: By = "both"
    ) -> Metrics:
        """The accuracy over the origins, with that of the baselines beside it.

        Args:
            level: Of the interval for `coverage` and `msis`.
            quantiles: Those that `pinball` is averaged over.
            by: What to keep apart. "both" gives `(..., horizon)`, "series" gives `(...)`,
                "horizon" gives `(horizon,)`, and "all" gives single numbers.
        """
        scorer, own = self._scorer(level, quantiles, by), untraced(self.distribution)
        return Caller.of(self._y).deliver(scorer.beside(own, baselines(*self._history)))

    def _scorer(self, level: float, quantiles: ArrayLike, by: By) -> Scorer:
        scale = error_scale(*self._history)
        return Scorer.read(np.asarray(self.actual, float), scale, level, quantiles, by)

    @property
    def _history(self) -> tuple[AnyArray, AnyArray, Schedule]:
        return np.asarray(self._y, float), np.asarray(self._season), self._schedule

    def __getitem__(self, key: object) -> "Backtest":
        return index_tree(self, self.shape, key)

    def __len__(self) -> int:
        return batch_length(self.shape, "Backtest")

    def __iter__(self) -> Iterator["Backtest"]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        schedule, failed = self._schedule, int(np.sum(~np.asarray(self.ok)))
        return (
            f"Backtest(shape={self.shape}, {schedule.count:,} origins from {schedule.first:,}, "
            f"horizon={schedule.horizon:,}, {failed:,} of {self.status.size:,} failed)"
        )
