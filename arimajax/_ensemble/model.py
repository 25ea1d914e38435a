"""The ensemble, as a model."""

import dataclasses
import logging
from collections.abc import Sequence

import jax
import numpy as np

from arimajax._calendar.almanac import Almanac, Dates
from arimajax._effects.batches import blocks_of
from arimajax._effects.scale import Form
from arimajax._ensemble.adjustment import too_short_for
from arimajax._ensemble.assessment import Assessment
from arimajax._ensemble.estimation import fit_members
from arimajax._ensemble.forecast import forecast_from
from arimajax._ensemble.members import MEMBERS
from arimajax._ensemble.pooling import agreed, held_out_steps, needed_widening, share_factors
from arimajax._ensemble.preparation import adjusted_panel, prepare
from arimajax._ensemble.programs import assess_prepared, assessment_of
from arimajax._ensemble.result import Ensemble
from arimajax._estimate.apply import advance
from arimajax._estimate.caveats import season_dropped
from arimajax._estimate.fitted import for_kind
from arimajax._estimate.implicit import held_constant
from arimajax._estimate.join import join_fits, join_recipes, merge_fits
from arimajax._estimate.recipe import Recipe
from arimajax._estimate.status import Status, first_that_holds
from arimajax._estimate.warning import Mask
from arimajax._filter.panel import Panel, Piece, moved_on
from arimajax._runtime.indexing import broadcast, compact
from arimajax._runtime.labels import Labels
from arimajax._runtime.precision import AnyArray, Caller, broadcasting, namespace, untraced
from arimajax._runtime.progress import Advance, silent
from arimajax._select.identify import detect_seasons


@dataclasses.dataclass(frozen=True)
class Combination:
    """The members' weighted average. `ensemble_fit` describes the settings."""

    season_length: int | str
    non_negative: bool | str = "auto"
    pooled: bool = False
    shocks: bool = True
    longer: tuple[int, ...] = ()  # The lengths of further seasons.
    almanac: Almanac | None = None

    seeks_season = True

    @property
    def lengths(self) -> tuple[int, ...]:
        return int(self.season_length), *self.longer

    def seasons(self, panel: Panel, caller: Caller) -> AnyArray:
        automatic = self.season_length == "auto"
        return detect_seasons(panel, caller) if automatic else np.int32(self.season_length)

    def fit(self, panel: Panel, caller: Caller, advance: Advance) -> Ensemble:
        panel = without_infinities(panel, caller)
        if self.season_length == "auto":
            seasons, flat = np.ravel(self.seasons(panel, caller)), panel.take()
            parts = []
            for season in np.unique(seasons).tolist() or [1]:
                rows = np.flatnonzero(seasons == season)
                model = dataclasses.replace(self, season_length=season)
                parts.append((rows, model.fit(flat.take(rows), caller, advance)))
            return merge_fits(parts, panel)

        still = panel
        if caller.traced:  # No derivative passes through the estimates.
            still = dataclasses.replace(panel, pieces=jax.tree.map(held_constant, panel.pieces))
        shares = np.array([member.share(int(self.season_length)) for member in MEMBERS])
        shares, widening = self._pool(still, shares, caller) if self.pooled else (shares, 1.0)
        ensemble = self._estimate(still, shares, caller, advance)
        widening = broadcast(namespace(widening).asarray(widening), panel.shape)
        return ensemble._with(_widening=widening, _data=panel)

    def refit(self, panel: Panel, earlier: Ensemble, caller: Caller, advance: Advance) -> Ensemble:
        return self.fit(panel, caller, advance)

    def _estimate(
        self, panel: Panel, shares: AnyArray, caller: Caller, advance: Advance
    ) -> Ensemble:
        """The members, each weighted by its share and by its merit."""
        if (blocks := blocks_of(panel, caller))[1:]:
            parts = [(x, self._estimate(panel.take(x), shares, caller, advance)) for x in blocks]
            return merge_fits(parts, panel)
        recipe = Recipe.of(self, panel.shape, panel.facts.given)
        future = _one_step(panel) if panel.facts.future is None else panel.facts.future
        prepared = prepare(panel, recipe, np.int32(Form.UNKNOWN), future, caller)[0]
        adjusted = adjusted_panel(panel, prepared).knowing(routes=panel.routes())
        estimates = fit_members(adjusted, int(self.season_length), caller, advance)
        zero, one = (np.broadcast_to(x, panel.shape) for x in (np.int32(0), 1.0))
        equal = np.broadcast_to(1 / len(MEMBERS), estimates.status.shape)
        ensemble = Ensemble(zero, zero, estimates, equal, one, prepared.traits.form, panel, recipe)
        found = assess_prepared(ensemble, prepared, future, caller)
        # A seasonal difference loses a regressor that has been the same in every cycle.
        xp, used = namespace(found.merit), estimates.estimated.beta
        merit = xp.where((used[..., :1, :] & ~used).any(-1), 0, found.merit)
        merit = xp.where(merit.any(-1, keepdims=True), merit, found.merit)
        ensemble = _weighted(_informed(ensemble, found)._with(_weights=merit), shares)
        if panel.facts.future is None:
            return ensemble
        # To find the effects and the shocks again would take longer than the members have.
        return ensemble._with(_ahead=assess_prepared(ensemble, prepared, future, caller))

    def _pool(self, panel: Panel, shares: AnyArray, caller: Caller) -> tuple[AnyArray, AnyArray]:
        """The shares and the widening that would have served the batch's last values."""
        cuts = [panel.length - steps for steps in held_out_steps(int(self.season_length))]
        if not panel.size or not (cuts := [cut for cut in cuts if cut > 0]):
            return shares, 1.0
        data, fits, factors = untraced(panel.joined()), [], []
        for cut in cuts:
            past, later = Panel.of(*data.columns(0, cut), panel.shape), data.columns(cut)
            given = moved_on(panel.facts.given or {}, cut - panel.length)
            trial = self._estimate(past.knowing(given=given), 1, caller, silent)
            means = assessment_of(trial, later.exog, caller, by_member=True).member_means
            fits.append((trial, later))
            factors.append(share_factors(means, later.y, shares > 0))
        shares, needed = shares * agreed(factors), []
        for trial, later in fits:
            found = assessment_of(_weighted(trial, shares), later.exog, caller)
            forecast = forecast_from(found, trial._widening)
            needed.append(needed_widening(forecast, later.y, found.nobs))
        return shares, agreed(needed)


def with_settings(ensemble: Ensemble, **settings: bool | str | Almanac | None) -> Ensemble:
    """The same estimates, with other settings for what is found from the data each time."""
    models = tuple(dataclasses.replace(x, **settings) for x in ensemble._models)  # type: ignore[arg-type]
    return ensemble._with(_recipe=dataclasses.replace(ensemble._recipe, models=models))


def with_dates(ensemble: Ensemble, dates: Dates | None) -> Ensemble:
    recipe = dataclasses.replace(ensemble._recipe, given=dates.given if dates else {})
    return with_settings(ensemble._with(_recipe=recipe), almanac=dates.almanac if dates else None)


def _one_step(panel: Panel) -> AnyArray:
    """Future regressors for a call that is after something other than a forecast."""
    return np.zeros((1, panel.regressors))


@broadcasting()
def _weighted(ensemble: Ensemble, shares: AnyArray) -> Ensemble:
    weights = shares * ensemble._weights
    return ensemble._with(_weights=weights / weights.sum(-1, keepdims=True))


def _informed(ensemble: Ensemble, found: Assessment) -> Ensemble:
    """With the status that its data give it, and a variance for members that had none."""
    estimates, xp = ensemble._estimates, namespace(found.sigma, ensemble._estimates.status)
    with np.errstate(over="ignore"):
        inexact = (estimates.status == Status.EXACT_FIT.value) & (found.sigma > 0)
        sigma2 = xp.where(inexact, found.sigma**2, estimates.params.sigma2)
    estimates = estimates._replace(
        params=estimates.params.replaced(sigma2=sigma2),
        status=first_that_holds(estimates.status, (inexact, Status.CONVERGED)),
    )
    status = first_that_holds(
        Status.CONVERGED, (found.nobs == 0, Status.NO_DATA), (found.exact, Status.EXACT_FIT)
    )
    return ensemble._with(status=status, nobs=found.nobs, _estimates=estimates)


def without_infinities(panel: Panel, caller: Caller) -> Panel:
    """With NaN in their place. A subset of a panel has been through this as part of the whole."""
    arrays = untraced(jax.tree.leaves(panel.pieces), fetch=False)
    if panel.key is not None:
        return panel
    if not caller.traced:
        own = (compact(x) if isinstance(x, np.ndarray) else x for x in arrays)
        if not (count := sum(int(namespace(x).isinf(x).sum()) for x in own)):
            return panel
        logging.getLogger("arimajax").warning(f"Took {count:,} infinite value(s) as missing.")
    arrays = [namespace(x).where(namespace(x).isinf(x), np.nan, x) for x in arrays]
    pieces = tuple(map(Piece, arrays[::2], arrays[1::2]))
    return Panel(pieces, panel.shape, None, panel.facts._replace(routes=None))


@for_kind(advance, Ensemble)
def _advance(ensemble: Ensemble, panel: Panel, caller: Caller, new: int | None = None) -> Ensemble:
    # The windows of a backtest know their dates.
    ensemble = ensemble._on(panel)._spread_over(without_infinities(panel, caller))
    if panel.facts.given:
        recipe = dataclasses.replace(ensemble._recipe, given=panel.facts.given)
        ensemble = ensemble._with(_recipe=recipe)
    return _informed(ensemble, assessment_of(ensemble, _one_step(panel), caller))


@for_kind(join_fits, Ensemble)
def _join(first: Ensemble, others: Sequence[Ensemble], panel: Panel) -> Ensemble:
    parts = [first, *others]
    bare = (x._with(_data=None, _recipe=None, _labels=Labels()) for x in parts)
    joined: Ensemble = jax.tree.map(lambda *x: np.concatenate(x), *bare)
    return joined._with(_data=panel, _recipe=join_recipes([x._recipe for x in parts]))


@for_kind(season_dropped, Ensemble)
def _too_few_repeats(ensemble: Ensemble) -> Mask:
    return np.asarray(too_short_for(ensemble._season_lengths, ensemble.nobs) & ensemble.ok)
