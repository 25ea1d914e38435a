"""A fitted batch of series."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from arimajax._estimate.candidates import Candidates
from arimajax._estimate.recipe import Recipe
from arimajax._estimate.status import Status, is_ok
from arimajax._model.mixed import AnyParams, MixedParams, structure_of, trim
from arimajax._model.params import Params, describe, map_leaves, orders_of
from arimajax._runtime.indexing import batch_length, compact, index_batch
from arimajax._runtime.labels import Labels
from arimajax._runtime.precision import AnyArray, Caller, namespace, untraced


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """Models and the data that they describe. Every array has the batch shape in front.

    `fit[i]` indexes the batch as NumPy would. Where `ok` is false, the results are NaN.

    Attributes:
        params: The estimates.
        estimated: A `Params` of flags, false for what was given or dropped as redundant.
        loglik: The exact log-likelihood, whichever method made the estimates.
        nobs: The observed values, less those that pin down the start of the differencing.
        status: The number of each series' `Status`.
    """

    params: AnyParams
    estimated: Params
    loglik: AnyArray
    nobs: AnyArray
    status: AnyArray
    _variance_correction: AnyArray  # Belongs to the sample that sigma2 was estimated from.
    _y: AnyArray
    _exog: AnyArray
    _recipe: Recipe
    _candidates: Candidates | None = None
    _labels: Labels = dataclasses.field(default=Labels(), metadata={"static": True})

    @property
    def shape(self) -> tuple[int, ...]:
        """The batch shape."""
        return tuple(self.status.shape)

    @property
    def _model(self) -> tuple[AnyParams, AnyArray, AnyArray, tuple[int, ...]]:
        return self.params, self._y, self._exog, self.shape

    @property
    def _dropped(self) -> AnyArray:
        """Which regressors were found to be redundant."""
        left_out = ~self.estimated.beta & self.estimated.sigma2[..., None]
        fixed = self._recipe.given.get("beta")
        return left_out if fixed is None else left_out & namespace(fixed).isnan(fixed)

    @property
    def ok(self) -> AnyArray:
        """Which series have usable results."""
        return is_ok(self.status)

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
        def take(x: AnyArray, ndim: int = 0) -> AnyArray:
            return index_batch(x, ndim, self.shape, key)

        shared = self._exog.ndim == 2
        taken = Fit(
            map_leaves(take, self.params),
            map_leaves(take, self.estimated),
            take(self.loglik),
            take(self.nobs),
            take(self.status),
            take(self._variance_correction),
            take(self._y, 1),
            self._exog if shared else take(self._exog, 2),
            *jax.tree.map(
                lambda x: take(x, x.ndim - len(self.shape)), (self._recipe, self._candidates)
            ),
        )
        return simplify(dataclasses.replace(taken, _labels=self._labels.take(self.shape, key)))

    def __len__(self) -> int:
        return batch_length(self.shape, "Fit")

    def __iter__(self) -> Iterator["Fit"]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        if not isinstance(self.status, np.ndarray | jax.Array) or isinstance(
            self.status, jax.core.Tracer
        ):
            return f"Fit(params={self.params!r})"
        model = orders_of(self.params) if isinstance(self.params, Params) else "orders per series"
        if not self.shape:
            outcome = Status(int(self.status)).label
            return f"Fit({model}, {outcome}, loglik={describe(self.loglik)}, {self.params})"
        counts = zip(*np.unique(self.status, return_counts=True), strict=True)
        outcomes = "".join(f", {count:,} {Status(code).label}" for code, count in counts)
        return f"Fit({model}, shape={self.shape}{outcomes})"


def criterion(name: str, fit: Any) -> AnyArray:
    """An information criterion, of anything that has `loglik`, `nobs` and `estimated`."""
    xp, dtype = namespace(fit.loglik), fit.loglik.dtype
    size = count_coefficients(fit.estimated).astype(dtype) + 1
    cost = penalty(name, fit.nobs.astype(dtype), size)
    return xp.where((cost == np.inf) & (fit.loglik == np.inf), 0, -2 * fit.loglik) + cost


def penalty(name: str, nobs: AnyArray, n_params: AnyArray) -> AnyArray:
    """What a criterion adds to -2 loglik."""
    xp = namespace(nobs, n_params)
    n, k = xp.maximum(nobs, 1), n_params
    if name == "aicc":
        return xp.where(n <= k + 1, xp.inf, 2 * k * n / xp.maximum(n - k - 1, 1))
    return k * {"aic": 2, "bic": xp.log(n), "hqic": 2 * xp.log(xp.log(xp.maximum(n, 2)))}[name]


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
    return dataclasses.replace(fit, params=params, estimated=estimated)


def make_fit(
    results: Sequence[Any],
    y: AnyArray,
    exog: AnyArray,
    caller: Caller,
    labels: Labels,
    recipe: Recipe,
    candidates: Candidates | None = None,
) -> Fit:
    """The data must be the fit's own: see `own_copy`."""
    if not exog.shape[-1]:  # With the batch axes on every leaf, `vmap` can take the Fit.
        exog = np.zeros((*results[2].shape, *exog.shape[-2:]))
    fields: list[Any] = [*results, y, exog, recipe, candidates]
    return dataclasses.replace(Fit(*caller.deliver(fields)), _labels=labels)


def own_copy(*data: AnyArray) -> list[AnyArray]:
    """Arrays that later changes to the caller's cannot reach."""
    return [
        np.broadcast_to(np.array(compact(x), np.float64, order="C"), x.shape)
        if isinstance(x, np.ndarray)
        else x
        for x in data
    ]


def open_fit(fit: Any, *inputs: Any) -> tuple[Fit, Caller]:
    """The fit with NumPy arrays where it has values, and the kind of array to answer in."""
    return untraced(as_fit(fit)), Caller.of(fit.params, fit._y, *inputs)


def as_fit(fit: Any) -> Fit:
    if not isinstance(fit, Fit):
        hint = " Use arimajax.apply(params, y) to make one." if isinstance(fit, AnyParams) else ""
        raise TypeError(f"fit must be an arimajax.Fit; got {type(fit).__name__}.{hint}")
    return fit
