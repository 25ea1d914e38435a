"""A fitted batch of ensembles."""

import dataclasses
from typing import TYPE_CHECKING, NamedTuple, cast

import jax
import numpy as np

from arimajax._effects.batches import Layout
from arimajax._effects.decomposition import Decomposition, Traits
from arimajax._ensemble.assessment import Assessment
from arimajax._ensemble.members import MEMBERS, places_of
from arimajax._ensemble.preparation import adjusted_panel, prepare
from arimajax._ensemble.programs import Indices, Seasons, indices_of
from arimajax._estimate.apply import advance
from arimajax._estimate.estimation import Estimates
from arimajax._estimate.fitted import Fitted, LeafFunction, open_fitted
from arimajax._estimate.models import Arima, OwnOrders
from arimajax._estimate.recipe import Recipe
from arimajax._estimate.result import Fit
from arimajax._estimate.status import Status, count_outcomes
from arimajax._filter.panel import Panel, moved_on
from arimajax._model.mixed import MixedParams
from arimajax._model.params import Coefficients, describe, resized_params
from arimajax._runtime.indexing import broadcast
from arimajax._runtime.labels import Labels
from arimajax._runtime.precision import AnyArray, Caller, broadcasting, namespace

if TYPE_CHECKING:
    from arimajax._ensemble.model import Combination


class EnsembleParams(NamedTuple):
    """What an ensemble has estimated.

    Attributes:
        members: The coefficients of all six members, padded with zeros, with an axis for the
            members after the batch. They are NaN for one that takes no part.
        weights: `(..., 6)`.
        widening: `(...)`, what a pooled ensemble multiplies the width of its intervals by.
    """

    members: Coefficients
    weights: AnyArray
    widening: AnyArray

    @property
    def beta(self) -> AnyArray:
        """`(..., k)`, the weighted average of the members' regression coefficients.

        Where regressors multiply a series, these are only what is left after that.
        """
        xp, weights = namespace(self.weights), self.weights[..., None]
        return xp.sum(xp.where(weights > 0, self.members.beta, 0) * weights, axis=-2)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Ensemble(Fitted):
    """Several ARIMA models for each series, and their weights. It goes wherever a `Fit` does.

    `ensemble[i]` indexes the batch as NumPy would. Where `ok` is false, the forecasts are NaN.

    Attributes:
        status: `(...)`, the number of each series' `Status`. Only one without a value fails.
        nobs: `(...)`, the number of observed values.

    Examples:
        >>> import arimajax as aj
        >>> line = aj.ensemble_fit([5.0 + 2 * t for t in range(20)])
        >>> dict(zip(line.members, line.weights.tolist()))
        {'trend': 0.25, 'damped_trend': 0.0, 'mean_reversion': 0.0, 'random_walk': 0.75}
    """

    status: AnyArray
    nobs: AnyArray
    _estimates: Estimates  # With an axis for all of `MEMBERS` after the batch.
    _weights: AnyArray
    _widening: AnyArray
    _form: AnyArray  # Which effects multiply each series, as a `Form`.
    _data: Panel
    _recipe: Recipe
    _labels: Labels = dataclasses.field(default=Labels(), metadata={"static": True})
    # The default forecast for its panel's `future`. Users never get an ensemble that has one.
    _ahead: Assessment | None = None

    @property
    def weights(self) -> AnyArray:
        """`(..., n_members)`, in the order of `members`. Those of a series add up to 1."""
        return self._weights[..., np.array(self._places)]

    @property
    def members(self) -> dict[str, Fit]:
        """Each member as a `Fit` of the series that it models, which may be cleaned and adjusted.

        A member for which a series is too short has that status, and a weight of 0.
        """
        opened, caller = open_fitted(self)
        fits = opened._member_fits(opened._history(caller.host)[0], caller.host)[0].values()
        return {
            name: advance(fit, fit._panel, caller)._handed_over(caller, self._labels)
            for name, fit in zip(self._names, fits, strict=True)
        }

    @property
    def params(self) -> EnsembleParams:
        return EnsembleParams(self._estimates.params, self._weights, self._widening)

    @property
    def _models(self) -> "tuple[Combination, ...]":
        return cast("tuple[Combination, ...]", self._recipe.models)

    @property
    def _seasons(self) -> Seasons:
        lengths = tuple(int(model.season_length) for model in self._models)
        return Seasons(lengths, self._recipe.index if lengths[1:] else np.int32(0))

    @property
    def _places(self) -> tuple[int, ...]:
        return places_of(*self._seasons.lengths)

    @property
    def _names(self) -> list[str]:
        return [MEMBERS[place].name for place in self._places]

    @property
    def _season_lengths(self) -> AnyArray:
        lengths, index = self._seasons
        return namespace(index).asarray(lengths, np.int32)[index]

    @property
    def _seasonal(self) -> bool:
        return max(self._seasons.lengths) > 1

    @property
    def _effects(self) -> AnyArray:
        return self.params.beta

    @property
    def _regression(self) -> Fit:
        return self._member(0, self._data)

    @broadcasting()
    def _bounded(self, traits: Traits) -> AnyArray:
        """Whether each series is held at zero or above."""
        rules = [np.nan if x.non_negative == "auto" else x.non_negative for x in self._models]
        xp = namespace(self._recipe.index, traits.signed)
        rule = xp.asarray(rules, np.float32)[self._recipe.index]
        return xp.where(xp.isnan(rule), ~traits.signed, rule > 0)

    def _prepared(
        self, future: AnyArray, caller: Caller, *, past: bool = False
    ) -> tuple[Decomposition, Layout]:
        return prepare(self._panel, self._recipe, self._form, future, caller, past=past)

    def _history(self, caller: Caller) -> tuple[Decomposition, Layout]:
        return self._prepared(np.zeros((0, self._data.regressors)), caller, past=True)

    @broadcasting()
    def _member_fits(
        self, prepared: Decomposition, caller: Caller
    ) -> tuple[dict[int, Fit], Indices]:
        """The members by their places, each with its data, and their seasonal adjustment."""
        common = adjusted_panel(self._panel, prepared)
        indices = indices_of(common, self._seasons, 0, caller)
        adjusted = Panel.of((prepared.adjusted - indices.offset) / indices.factor, self._exog)
        panels = {i: adjusted if MEMBERS[i].adjusted else common for i in self._places}
        return {place: self._member(place, panel) for place, panel in panels.items()}, indices

    def _spread_over(self, panel: Panel) -> "Ensemble":
        """With these data, whose batch its own broadcasts to."""
        return self._map(lambda x, n: broadcast(x, panel.shape + x.shape[x.ndim - n :]), panel)

    def _on(self, data: Panel) -> "Ensemble":
        given = moved_on(self._recipe.given, data.length - self._data.length)
        return self._with(_data=data, _recipe=dataclasses.replace(self._recipe, given=given))

    def _member(self, place: int, data: Panel) -> Fit:
        member, axis = MEMBERS[place], len(self.shape)
        found = jax.tree.map(lambda x: x[(*[slice(None)] * axis, place, ...)], self._estimates)
        kinds = tuple(member.orders(season) for season in self._seasons.lengths)
        sizes = kinds[0], data.regressors, member.constant
        params, estimated = (resized_params(x, *sizes) for x in found[:2])
        held = {} if np.isnan(member.ar) else {"ar": np.full((*self.shape, 1), member.ar)}
        recipe = Recipe.of(Arima(kinds[0], member.constant), self.shape, held)
        found = found._replace(params=params, estimated=estimated)
        if len(set(kinds)) > 1:
            index, table = self._recipe.index, [(*x, member.constant) for x in kinds]
            structure = namespace(index).asarray(table, np.float32)[index]
            leaves = (*(getattr(params, name) for name in Coefficients.LEAVES), structure)
            mixed = MixedParams.tree_unflatten((tuple(dict.fromkeys(kinds)),), leaves)
            found, recipe = found._replace(params=mixed), Recipe.of(OwnOrders(), self.shape, None)
        return Fit._of(found, data, recipe)._with(_labels=self._labels)

    def _map(self, function: LeafFunction, data: Panel) -> "Ensemble":
        bare = dataclasses.replace(self, _data=None)  # type: ignore[arg-type]
        mapped = jax.tree.map(lambda x: function(x, x.ndim - len(self.shape)), bare)
        return dataclasses.replace(mapped, _data=data)

    def _handed_over(self, caller: Caller, labels: Labels, *, copy: bool = True) -> "Ensemble":
        data = Panel(tuple(caller.deliver(self._own_pieces(copy or caller.traced))))
        return self._map(lambda x, _: caller.deliver(x), data)._with(_labels=labels)

    def __repr__(self) -> str:
        names = self._names
        if not isinstance(self.status, np.ndarray | jax.Array) or Caller.of(self.status).traced:
            return f"Ensemble({', '.join(names)})"
        if self.shape:
            return (
                f"Ensemble({len(names)} members, shape={self.shape}{count_outcomes(self.status)})"
            )
        weights = zip(names, np.asarray(self.weights).round(2), strict=True)
        shown = ", ".join(f"{name}={describe(weight)}" for name, weight in weights)
        return f"Ensemble({Status(int(self.status)).label}, {shown})"
