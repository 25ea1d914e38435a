"""The search itself, for one block of series."""

from typing import Any, NamedTuple

import jax
import numpy as np

from arimajax._estimate.candidates import Candidates, Verdict
from arimajax._estimate.estimation import Estimates
from arimajax._estimate.result import count_coefficients, criterion, penalty
from arimajax._estimate.starts import Restarts
from arimajax._estimate.status import Status, first_that_holds, is_ok
from arimajax._estimate.tiers import Tiers
from arimajax._filter.panel import Panel
from arimajax._model.params import resized_arma
from arimajax._model.structure import Structure
from arimajax._optimize.driver import Limits
from arimajax._runtime.indexing import take
from arimajax._runtime.precision import AnyArray, Caller
from arimajax._runtime.progress import Advance
from arimajax._select.identify import Differencing
from arimajax._select.moves import Bounds, grid_waves, neighbours, openings
from arimajax._select.options import Options

# About as many candidates as a stepwise search fits to a series.
_USUAL_CANDIDATES = 25


class CandidateFits(NamedTuple):
    """One row for each (series, candidate) pair."""

    series: AnyArray
    structure: Structure
    estimates: Estimates
    criterion: AnyArray
    verdict: AnyArray  # WORSE for every candidate that could be chosen.


def search(
    panel: Panel,
    differencing: Differencing,
    options: Options,
    keep: int,
    caller: Caller,
    advance: Advance,
) -> tuple[CandidateFits, Candidates]:
    """The best few candidates of each series, (series, rank), and the record of them all."""
    state = _Search(panel, differencing, options, keep, caller)
    everyone = np.arange(panel.size)
    if options.search == "grid":
        for wave in grid_waves(options):
            state.try_models(everyone, np.broadcast_to(wave, (len(everyone), *wave.shape)))
        advance(len(everyone))
    else:
        state.try_models(everyone, openings(differencing, state.bounds, options))
        active = everyone
        while len(active):
            best = state.ranked()[active, 0]
            # Nothing beats an exact fit, and the simplest models have been tried first.
            going = state.fits.criterion[best] > -np.inf
            going &= state.fits.verdict[best] == Verdict.WORSE
            models = _models(take(state.fits.structure, best[going]))
            state.try_models(active[going], neighbours(models, state.bounds.high[active[going]]))
            moved = state.ranked()[active, 0] != best
            advance(int(np.sum(~moved)))
            active = active[moved]
    state.fall_back()
    return state.outcome(keep)


class _Search:
    """The candidates tried so far."""

    fits: CandidateFits

    def __init__(
        self, panel: Panel, differencing: Differencing, options: Options, keep: int, caller: Caller
    ) -> None:
        self.panel, self.differencing, self.options = panel, differencing, options
        self.bounds = Bounds.of(differencing, options, panel.facts.power is not None)
        limits = Limits(options.tolerance, options.max_steps)
        self.tiers = Tiers.choose(
            panel,
            differencing.season,
            _USUAL_CANDIDATES,
            options.widths,
            limits,
            options.precision,
            caller,
        )
        self.keys = np.zeros(0, np.int64)
        self.keep, self.started = keep, False

    def try_models(self, series: AnyArray, models: AnyArray) -> None:
        """Fit those of the (series, n, 5) models that are allowed and new."""
        series, models = self.bounds.allowed(series, models)
        shape = self.panel.size, *(size + 1 for size in self.options.widths.sizes), 2
        keys = np.ravel_multi_index((series, *models.T), shape)
        new = np.sort(np.unique(keys, return_index=True)[1])
        new = new[~np.isin(keys[new], self.keys, assume_unique=True)]
        if self.started and self.options.search == "stepwise":
            spent = np.bincount(self.fits.series)[series[new]] + _places(series[new])
            new = new[spent < self.options.max_models]
        if self.started and not len(new):
            return
        self.keys = np.concatenate([self.keys, keys[new]])
        series, (p, q, P, Q, constant) = series[new], models[new].T
        own = take(self.differencing, series)
        structure = Structure(p, own.d, q, P, own.D, Q, own.season, constant)
        self.fit(self.panel.take(series), series, structure)

    def fit(self, panel: Panel, series: AnyArray, structure: Structure) -> Estimates:
        """Each candidate starts from its series' best model so far. The result is not masked."""
        structure = Structure(*(np.asarray(x, np.int32) for x in structure))
        if self.started:
            parents = take(self.fits.estimates.params, self.ranked()[series, 0])
            panel = panel.knowing(start=resized_arma(parents, self.options.widths))
        # The root check would reject the optima that further starts lead to.
        restarts, needed = (
            Restarts.of(False, False, False, True),
            self.loglik_needed(series, structure),
        )
        found, clear = self.tiers.fit(panel, structure, restarts, needed)
        estimates = found.masked()
        value = criterion(self.options.criterion, estimates)
        verdict = first_that_holds(
            Verdict.WORSE,
            ((estimates.status == Status.TOO_SHORT) | (value == np.inf), Verdict.TOO_SHORT),
            (~is_ok(estimates.status), Verdict.FAILED),
            (
                (estimates.status == Status.STEP_LIMIT) & (estimates.loglik < needed),
                Verdict.DROPPED,
            ),
            (~clear, Verdict.ROOT_NEAR_CIRCLE),
        )
        rows = CandidateFits(series, structure, estimates, value, verdict)
        if self.started:
            rows = jax.tree.map(lambda *parts: np.concatenate(parts), self.fits, rows)
        self.fits, self.started = rows, True
        return found

    def loglik_needed(self, series: AnyArray, structure: Structure) -> AnyArray:
        """The log-likelihood that each candidate needs for a place among the best."""
        if not self.started or self.options.search == "grid":
            return np.full(len(series), -np.inf)
        ranked = self.ranked(self.keep)[series]
        rival = take(self.fits, ranked[:, -1])
        size = _models(structure).sum(1) + rival.estimates.estimated.beta.sum(1) + 1
        cost = penalty(self.options.criterion, rival.estimates.nobs, size)
        full = (rival.verdict == Verdict.WORSE) & np.diff(ranked).all(1)
        return np.where(full, (cost - np.where(full, rival.criterion, 0)) / 2, -np.inf)

    def ranked(self, keep: int = 1) -> AnyArray:
        """The rows of each series' best candidates, (series, keep). The last one fills up."""
        fits = self.fits
        rejected = fits.verdict != Verdict.WORSE
        size = count_coefficients(fits.estimates.estimated)
        order = np.lexsort((size, np.where(rejected, 0, fits.criterion), rejected, fits.series))
        counts = np.bincount(fits.series, minlength=self.panel.size)
        last = np.cumsum(counts) - 1
        return order[np.minimum((last + 1 - counts)[:, None] + np.arange(keep), last[:, None])]

    def fall_back(self) -> None:
        """Give a series that is too short for every candidate its mean alone."""
        short = np.flatnonzero(self.fits.verdict[self.ranked()[:, 0]] == Verdict.TOO_SHORT)
        if not len(short):
            return
        zeros = np.zeros_like(short)
        structure = Structure._make([*[zeros] * 6, self.differencing.season[short], zeros + 1])
        # Regressors that are zero are dropped, and their gaps still count.
        y, exog = (few := self.panel.take(short)).joined()
        found = self.fit(Panel.of(y, exog * 0).knowing(**few.facts._asdict()), short, structure)
        rows = np.arange(len(self.fits.series))[-len(short) :]
        estimates = self.fits.estimates
        # Values that are all the same, and too few to be believed, say nothing about the spread.
        alike = found.status == Status.TOO_SHORT
        blind = rows[alike]
        for leaf, values in zip(
            *map(jax.tree.leaves, (estimates.params, found.params)), strict=True
        ):
            leaf[blind] = values[alike]
        estimates.params.sigma2[blind], estimates.loglik[blind] = np.inf, -np.inf
        estimates.status[blind], estimates.variance_correction[blind] = Status.CONVERGED, 1
        self.fits.criterion[blind], estimates.remaining_gain[blind] = np.inf, 0
        self.fits.verdict[rows[is_ok(estimates.status[rows])]] = Verdict.WORSE

    def outcome(self, keep: int) -> tuple[CandidateFits, Candidates]:
        fits, ranked = self.fits, self.ranked(keep)
        best = ranked[:, 0]
        verdict = fits.verdict.copy()
        verdict[best[verdict[best] == Verdict.WORSE]] = Verdict.CHOSEN
        # Ranks past a series' last acceptable candidate repeat its best, and count for nothing.
        spare = (fits.verdict[ranked] != Verdict.WORSE) | (np.diff(ranked, prepend=-1) == 0)
        leaders = take(fits, np.where(spare, best[:, None], ranked))
        leaders = leaders._replace(criterion=np.where(spare, np.nan, leaders.criterion))
        leaders.estimates.evaluations[:] = np.bincount(fits.series, fits.estimates.evaluations)[
            :, None
        ]

        order = np.argsort(fits.series, kind="stable")
        where = fits.series[order], _places(fits.series[order])

        def table(x: AnyArray, dtype: Any) -> AnyArray:
            shape = len(best), where[1].max(initial=0) + 1, *x.shape[1:]
            result = np.full(shape, np.nan if dtype is float else 0, dtype)
            result[where] = x[order]
            return result

        candidates = Candidates(
            table(fits.structure.stacked()[:, :6], np.int8),
            table(fits.structure.constant, bool),
            table(fits.criterion, float),
            table(fits.estimates.status, np.int8),
            table(verdict, np.int8),
        )
        return leaders, candidates


def _models(structure: Structure) -> AnyArray:
    return np.column_stack([*structure.sizes, structure.constant])


def _places(series: AnyArray) -> AnyArray:
    """Each row's place among those of its series, for sorted `series`."""
    return np.arange(len(series)) - np.searchsorted(series, series)
