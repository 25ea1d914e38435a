"""A fitted batch of series."""

import dataclasses
import zlib
from collections.abc import Iterable
from typing import Any

import jax
import numpy as np

from arimajax._estimate.candidates import Candidates
from arimajax._estimate.estimation import Estimates
from arimajax._estimate.fitted import Fitted, LeafFunction, open_fitted, viewed
from arimajax._estimate.recipe import Recipe
from arimajax._estimate.status import Status, count_outcomes
from arimajax._filter.panel import Panel
from arimajax._filter.state import FilterState, filter_through
from arimajax._model.mixed import AnyParams, MixedParams, is_seasonal, structure_of, trim
from arimajax._model.params import Params, describe, map_leaves, noise_of, orders_of
from arimajax._runtime.indexing import compact
from arimajax._runtime.labels import Labels
from arimajax._runtime.precision import AnyArray, Caller, namespace, untraced
from arimajax._runtime.sizes import SHORTEST


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fit(Fitted):
    """Models and the data that they describe. Every array has the batch shape in front.

    `fit[i]` indexes the batch as NumPy would. Where `ok` is false, the results are NaN.

    Attributes:
        params: The estimates.
        estimated: A `Params` of flags, false for what was given or dropped as redundant.
        loglik: The exact log-likelihood, whichever method made the estimates.
        nobs: The observed values, less those that pin down the start of the differencing.
        status: The number of each series' `Status`.
        evaluations: How often the likelihood was computed, over all starts and any candidates.
        remaining_gain: The log-likelihood that the optimiser still expected to gain at its end.
    """

    params: AnyParams
    estimated: Params
    loglik: AnyArray
    nobs: AnyArray
    status: AnyArray
    evaluations: AnyArray
    remaining_gain: AnyArray
    _variance_correction: AnyArray  # Belongs to the sample that sigma2 was estimated from.
    _data: Panel
    _recipe: Recipe
    _candidates: Candidates | None = None
    _labels: Labels = dataclasses.field(default=Labels(), metadata={"static": True})

    @classmethod
    def _of(
        cls,
        estimates: Iterable[Any],
        data: Panel,
        recipe: Recipe,
        candidates: Candidates | None = None,
    ) -> "Fit":
        fields: list[Any] = [*estimates, data, recipe, candidates]
        return cls(*fields)

    @property
    def _estimates(self) -> Estimates:  # type: ignore[override]
        return Estimates(
            *(getattr(self, x.name) for x in dataclasses.fields(self)[: len(Estimates._fields)])
        )

    @property
    def _regression(self) -> "Fit":
        return self

    @property
    def _effects(self) -> AnyArray:
        return self.params.beta

    @property
    def _season_lengths(self) -> AnyArray:
        return structure_of(self.params).season

    @property
    def _seasonal(self) -> bool:
        return is_seasonal(self.params)

    @property
    def _state(self) -> FilterState | None:
        """The filter after the last column.

        It is no leaf of the pytree, since derivatives have to pass through the history. So a fit
        that has been rebuilt or changed has none, and is filtered from its start. Nor has one
        with GARCH or Student shocks.
        """
        state, fingerprint = vars(self).get("_held", (None, None))
        return state if state is not None and fingerprint == _fingerprint(self.params) else None

    def _holding(self, state: FilterState | None) -> "Fit":
        """This fit, which must be a new one, with that state."""
        if state is not None:
            vars(self)["_held"] = state, _fingerprint(self.params)
        return self

    def _with(self, **fields: Any) -> "Fit":
        """With other fields, which leave the state as it is."""
        return dataclasses.replace(self, **fields)._holding(self._state)

    def _map(self, function: LeafFunction, data: Panel) -> "Fit":
        def apply(x: AnyArray) -> AnyArray:
            return function(x, x.ndim - len(self.shape))

        params, estimated = (map_leaves(function, x) for x in (self.params, self.estimated))
        *rest, recipe, candidates = jax.tree.map(
            apply, (*self._estimates[2:], self._recipe, self._candidates)
        )
        fit = Fit._of((params, estimated, *rest), data, recipe, candidates)
        fit, state = dataclasses.replace(fit, _labels=self._labels), self._state
        return fit._holding(state.map(apply) if state and not Caller.of(params).traced else None)

    def _handed_over(self, caller: Caller, labels: Labels, *, copy: bool = True) -> "Fit":
        state, panel, pieces = self._state, self._panel, self._own_pieces(copy or caller.traced)
        estimates, pieces, recipe, candidates = caller.deliver(
            (self._estimates, pieces, self._recipe, self._candidates)
        )
        fit = dataclasses.replace(
            Fit._of(estimates, Panel(tuple(pieces)), recipe, candidates), _labels=labels
        )
        # A short history costs less to filter again than a further call does for a single series,
        # or than to fetch the state from an accelerator and send it back.
        worthwhile = panel.length > SHORTEST or (caller.platform == "cpu" and panel.shape != ())
        if state is None and worthwhile and not (caller.traced or noise_of(fit.params)):
            state = filter_through(untraced(fit.params), panel, caller.host)[1]
        return simplify(fit._holding(None if caller.traced else state))

    @property
    def _dropped(self) -> AnyArray:
        """Which regressors were found to be redundant."""
        left_out = ~self.estimated.beta & self.estimated.sigma2[..., None]
        fixed = self._recipe.given.get("beta")
        return left_out if fixed is None else left_out & namespace(fixed).isnan(fixed)

    @property
    def orders(self) -> AnyArray:
        """`(..., 6)`: p, d, q, P, D, Q."""
        xp = namespace(self.status)
        return xp.stack([xp.zeros_like(self.nobs) + n for n in structure_of(self.params)[:6]], -1)

    @property
    def constant(self) -> AnyArray:
        """Whether the model has a `mean`."""
        return namespace(self.nobs).zeros_like(self.nobs) < structure_of(self.params).constant

    @property
    def n_params(self) -> AnyArray:
        """The estimated coefficients, and one for `sigma2`."""
        return count_coefficients(self.estimated) + 1

    @property
    def aic(self) -> AnyArray:
        return criterion("aic", self)

    @property
    def aicc(self) -> AnyArray:
        """The AIC corrected for small samples; infinite when `nobs <= n_params + 1`."""
        return criterion("aicc", self)

    @property
    def bic(self) -> AnyArray:
        return criterion("bic", self)

    @property
    def hqic(self) -> AnyArray:
        return criterion("hqic", self)

    def __getitem__(self, key: Any) -> "Fit":
        return simplify(super().__getitem__(key))

    def __repr__(self) -> str:
        if not isinstance(self.status, np.ndarray | jax.Array) or isinstance(
            self.status, jax.core.Tracer
        ):
            return f"Fit(params={self.params!r})"
        model = orders_of(self.params) if isinstance(self.params, Params) else "orders per series"
        if not self.shape:
            outcome = Status(int(self.status)).label
            return f"Fit({model}, {outcome}, loglik={describe(self.loglik)}, {self.params})"
        return f"Fit({model}, shape={self.shape}{count_outcomes(self.status)})"


def criterion(name: str, fit: Any, coefficients: AnyArray | None = None) -> AnyArray:
    """An information criterion, of anything that has `loglik`, `nobs` and `estimated`."""
    xp, dtype = namespace(fit.loglik), fit.loglik.dtype
    size = count_coefficients(fit.estimated) if coefficients is None else coefficients
    cost = penalty(name, fit.nobs.astype(dtype), size.astype(dtype) + 1)
    return xp.where((cost == np.inf) & (fit.loglik == np.inf), 0, -2 * fit.loglik) + cost


def penalty(name: str, nobs: AnyArray, n_params: AnyArray) -> AnyArray:
    """What a criterion adds to -2 loglik."""
    xp = namespace(nobs, n_params)
    n, k = xp.maximum(nobs, 1), n_params
    if name == "aicc":
        return xp.where(n <= k + 1, xp.inf, 2 * k * n / xp.maximum(n - k - 1, 1))
    if name == "hqic":
        return k * (2 * xp.log(xp.log(xp.maximum(n, 2))))
    return k * (2 if name == "aic" else xp.log(n))


def count_coefficients(estimated: Params) -> AnyArray:
    """How many coefficients are flagged, `sigma2` aside."""
    counts = map_leaves(
        lambda x, ndim: x.sum(-1, dtype=np.int32) if ndim else x.astype(np.int32), estimated
    )
    return sum(jax.tree.leaves(counts)) - counts.sigma2


def simplify(fit: Fit) -> Fit:
    """Give a single series plain parameters, cut to its own orders."""
    if fit.shape or not isinstance(fit.params, MixedParams):
        return fit
    structure = structure_of(fit.params)
    if isinstance(structure.p, jax.core.Tracer):
        return fit
    params, estimated = trim(fit.params, structure), trim(fit.estimated, structure)
    return fit._with(params=params, estimated=estimated)


def open_fit(fit: Any, *inputs: Any) -> tuple[Fit, Caller]:
    """As `open_fitted`, for a function that needs a single model."""
    return open_fitted(as_fit(fit), *inputs)


def _fingerprint(params: AnyParams) -> int:
    """It changes if a NumPy array is changed in place."""
    total = 0
    for x in jax.tree.leaves(params):
        if isinstance(x, np.ndarray):
            total = zlib.crc32(np.ascontiguousarray(compact(x)).reshape(-1).view(np.uint8), total)
    return total


def as_fit(fit: Any) -> Fit:
    if not isinstance(fit := viewed(fit), Fit):
        raise TypeError(
            "This needs a single model, and an Ensemble has several. Pass one of them, such as "
            'ensemble.members["trend"].'
        )
    return fit
