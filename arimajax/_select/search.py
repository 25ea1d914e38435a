"""The search itself, for one block of series."""

from typing import Any, NamedTuple

import jax
import numpy as np

from arimajax._estimate.candidates import Candidates, Verdict
from arimajax._estimate.estimation import Estimates
from arimajax._estimate.result import count_coefficients, criterion, penalty
from arimajax._estimate.starts import Tries
from arimajax._estimate.status import Status, first_that_holds, is_ok
from arimajax._model.params import resized_arma
from arimajax._model.polynomials import Arma
from arimajax._model.structure import Structure
from arimajax._runtime.job import Routes
from arimajax._runtime.precision import AnyArray, Caller
from arimajax._runtime.progress import Advance
from arimajax._select.identify import Data, Profile
from arimajax._select.moves import Bounds, grid_waves, neighbours, openings
from arimajax._select.options import Options
from arimajax._select.trials import run_trials


class Tried(NamedTuple):
    """One row for each (series, candidate) pair."""

    series: AnyArray
    structure: Structure
    estimates: Estimates
    criterion: AnyArray
    verdict: AnyArray  # WORSE for every candidate that could be chosen.


class Outcome(NamedTuple):
    """The best few candidates of each series, (series, rank), and its record."""

    best: Tried
    candidates: Candidates


def take(tree: Any, index: Any) -> Any:
    return jax.tree.map(lambda x: x[index], tree)


def search(
    data: Data,
    profile: Profile,
    options: Options,
    keep: int,
    caller: Caller,
    advance: Advance,
) -> Outcome:
    state = _Search(data, profile, options, keep, caller)
    everyone = np.arange(len(data.y))
    if options.search == "grid":
        for wave in grid_waves(options):
            state.try_models(everyone, np.broadcast_to(wave, (len(everyone), *wave.shape)))
        advance(len(everyone))
    else:
        state.try_models(everyone, openings(profile, state.bounds, options))
        active = everyone
        while len(active):
            best = state.ranked()[active, 0]
            # Nothing beats an exact fit, and the simplest models have been tried first.
            going = state.tried.criterion[best] > -np.inf
            going &= state.tried.verdict[best] == Verdict.WORSE
            models = _models(take(state.tried.structure, best[going]))
            state.try_models(active[going], neighbours(models, state.bounds.high[active[going]]))
            moved = state.ranked()[active, 0] != best
            advance(int(np.sum(~moved)))
            active = active[moved]
    state.fall_back()
    return state.outcome(keep)


class _Search:
    """The candidates tried so far."""

    tried: Tried

    def __init__(
        self, data: Data, profile: Profile, options: Options, keep: int, caller: Caller
    ) -> None:
        self.data, self.profile, self.options, self.caller = data, profile, options, caller
        self.bounds = Bounds.of(profile, options)
        self.keys = np.zeros(0, np.int64)
        self.keep, self.started = keep, False

    def try_models(self, series: AnyArray, models: AnyArray) -> None:
        """Fit those of the (series, n, 5) models that are allowed and new."""
        series, models = self.bounds.allowed(series, models)
        shape = len(self.data.y), *(size + 1 for size in self.options.widths.sizes), 2
        keys = np.ravel_multi_index((series, *models.T), shape)
        new = np.sort(np.unique(keys, return_index=True)[1])
        new = new[~np.isin(keys[new], self.keys)]
        if self.started and self.options.search == "stepwise":
            spent = np.bincount(self.tried.series)[series[new]] + _places(series[new])
            new = new[spent < self.options.max_models]
        if self.started and not len(new):
            return
        self.keys = np.concatenate([self.keys, keys[new]])
        series, (p, q, P, Q, constant) = series[new], models[new].T
        own = take(self.profile, series)
        self.fit(self.data, series, Structure(p, own.d, q, P, own.D, Q, own.season, constant))

    def fit(self, data: Data, series: AnyArray, structure: Structure) -> None:
        """Each candidate starts from its series' best model so far."""
        widths = self.options.widths
        structure = Structure(*(np.asarray(x, np.int32) for x in structure))
        none: AnyArray = np.zeros((len(series), 0))
        parent = Arma(none, none, none, none, 1)
        if self.started:
            parent = take(self.tried.estimates.params, self.ranked()[series, 0])
        init = resized_arma(parent, widths)
        routes = Routes(self.profile.gaps[series], self.profile.span[series])
        # The root check would reject the optima that further starts lead to.
        tries = Tries._make(np.array([[False], [False], [False], [True]]))
        bar = self.bar(series, structure)
        given = init, None, tries, bar
        estimates, clear = run_trials(
            data.take(series), structure, routes, given, self.options, self.caller
        )
        value = criterion(self.options.criterion, estimates)
        verdict = first_that_holds(
            Verdict.WORSE,
            ((estimates.status == Status.TOO_SHORT) | (value == np.inf), Verdict.TOO_SHORT),
            (~is_ok(estimates.status), Verdict.FAILED),
            ((estimates.status == Status.STEP_LIMIT) & (estimates.loglik < bar), Verdict.DROPPED),
            (~clear, Verdict.ROOT_NEAR_CIRCLE),
        )
        rows = Tried(series, structure, estimates, value, verdict)
        if self.started:
            rows = jax.tree.map(lambda *parts: np.concatenate(parts), self.tried, rows)
        self.tried, self.started = rows, True

    def bar(self, series: AnyArray, structure: Structure) -> AnyArray:
        """The log-likelihood that each candidate needs for a place among those that are kept."""
        if not self.started or self.options.search == "grid":
            return np.full(len(series), -np.inf)
        ranked = self.ranked(self.keep)[series]
        rival = take(self.tried, ranked[:, -1])
        size = _models(structure).sum(1) + rival.estimates.estimated.beta.sum(1) + 1
        cost = penalty(self.options.criterion, rival.estimates.nobs, size)
        full = (rival.verdict == Verdict.WORSE) & np.diff(ranked).all(1)
        return np.where(full, (cost - np.where(full, rival.criterion, 0)) / 2, -np.inf)

    def ranked(self, keep: int = 1) -> AnyArray:
        """The rows of each series' best candidates, (series, keep). The last one fills up."""
        tried = self.tried
        rejected = tried.verdict != Verdict.WORSE
        size = count_coefficients(tried.estimates.estimated)
        order = np.lexsort((size, np.where(rejected, 0, tried.criterion), rejected, tried.series))
        counts = np.bincount(tried.series, minlength=len(self.data.y))
        last = np.cumsum(counts) - 1
        return order[np.minimum((last + 1 - counts)[:, None] + np.arange(keep), last[:, None])]

    def fall_back(self) -> None:
        """Give a series that is too short for every candidate its mean alone."""
        short = np.flatnonzero(self.tried.verdict[self.ranked()[:, 0]] == Verdict.TOO_SHORT)
        if not len(short):
            return
        zeros = np.zeros_like(short)
        structure = Structure._make([*[zeros] * 6, self.profile.season[short], zeros + 1])
        # Regressors that are zero are dropped, and their gaps still count.
        self.fit(self.data._replace(exog=self.data.exog * 0), short, structure)
        rows = np.arange(len(self.tried.series))[-len(short) :]
        estimates = self.tried.estimates
        # Values that are all the same, and too few to be believed, say nothing about the spread.
        alike = estimates.status[rows] == Status.TOO_SHORT
        blind, few = rows[alike], self.data.take(short[alike])
        values = np.where(np.isnan(few.exog).any(-1), np.nan, few.y)
        for leaf in jax.tree.leaves(estimates.params):
            leaf[blind] = 0
        estimates.params.sigma2[blind], estimates.loglik[blind] = np.inf, -np.inf
        estimates.params.mean[blind] = np.nanmax(values, axis=1, initial=-np.inf)
        estimates.status[blind], estimates.variance_correction[blind] = Status.CONVERGED, 1
        self.tried.criterion[blind] = np.inf
        self.tried.verdict[rows[is_ok(estimates.status[rows])]] = Verdict.WORSE

    def outcome(self, keep: int) -> Outcome:
        tried, ranked = self.tried, self.ranked(keep)
        best = ranked[:, 0]
        verdict = tried.verdict.copy()
        verdict[best[verdict[best] == Verdict.WORSE]] = Verdict.CHOSEN
        # Ranks past a series' last acceptable candidate repeat its best, and count for nothing.
        spare = (tried.verdict[ranked] != Verdict.WORSE) | (np.diff(ranked, prepend=-1) == 0)
        leaders = take(tried, np.where(spare, best[:, None], ranked))
        leaders = leaders._replace(criterion=np.where(spare, np.nan, leaders.criterion))

        order = np.argsort(tried.series, kind="stable")
        where = tried.series[order], _places(tried.series[order])

        def table(x: AnyArray, dtype: Any) -> AnyArray:
            shape = len(best), where[1].max(initial=0) + 1, *x.shape[1:]
            result = np.full(shape, np.nan if dtype is float else 0, dtype)
            result[where] = x[order]
            return result

        candidates = Candidates(
            table(tried.structure.stacked()[:, :6], np.int8),
            table(tried.structure.constant, bool),
            table(tried.criterion, float),
            table(tried.estimates.status, np.int8),
            table(verdict, np.int8),
        )
        return Outcome(leaders, candidates)


def _models(structure: Structure) -> AnyArray:
    return np.column_stack([*structure.sizes, structure.constant])


def _places(series: AnyArray) -> AnyArray:
    """Each row's place among those of its series, for sorted `series`."""
    return np.arange(len(series)) - np.searchsorted(series, series)
