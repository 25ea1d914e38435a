"""Put the series of several fits into one."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import numpy as np

from arimajax._estimate.candidates import Candidates
from arimajax._estimate.estimation import Estimates
from arimajax._estimate.recipe import Recipe
from arimajax._estimate.result import Fit, as_fit, make_fit
from arimajax._model.mixed import join_params
from arimajax._model.orders import Orders
from arimajax._model.params import Params, build_params, join_coefficients, orders_of
from arimajax._runtime.indexing import compact, join_padded
from arimajax._runtime.labels import join_labels
from arimajax._runtime.precision import AnyArray, Caller, untraced


def concat(fits: Iterable[Fit]) -> Fit:
    """One `Fit` of all their series, joined along the first batch axis.

    The orders may differ. The last columns are lined up, so shorter data are padded on the left.

    Example:
        >>> import arimajax as aj
        >>> walk = aj.apply(aj.Params(d=1), [1.0, 2.0, 4.0])
        >>> aj.concat([walk, aj.apply(aj.Params(ar=[0.5]), [3.0, 2.0])]).orders[:, :3]
        array([[0, 1, 0],
               [1, 0, 0]], dtype=int32)
    """
    if isinstance(fits, Fit) or not isinstance(fits, Iterable):
        raise TypeError(f"concat takes a list of fits; got {type(fits).__name__}.")
    parts = list(map(as_fit, fits))
    if not parts:
        raise ValueError("concat needs at least one Fit.")
    caller = Caller.of([(fit.params, fit._y) for fit in parts]).eager("concat compares models")
    parts = untraced(parts)
    rest = _agreed("batch shape after the first axis", (fit.shape[1:] for fit in parts))
    _agreed("number of regressors", (fit._exog.shape[-1] for fit in parts))
    _agreed("use of box_cox", (fit.params.box_cox is not None for fit in parts))
    count = sum(math.prod(fit.shape[:1]) for fit in parts)

    def unflatten(x: AnyArray) -> AnyArray:
        return x.reshape(count, *rest, *x.shape[1:])

    estimates, *record = jax.tree.map(unflatten, join_records(list(map(records, parts))))
    y = unflatten(_join_data([(fit._y, fit.shape) for fit in parts], 1))
    exog = _shared_exog(parts)
    if exog is None:
        exog = unflatten(_join_data([(fit._exog, fit.shape) for fit in parts], 2))
    labels = join_labels([(fit._labels, fit.shape) for fit in parts])
    return make_fit(estimates, y, exog, caller, labels, *record)


# All of a fit but its data, with one batch axis.
Record = tuple[Estimates, Recipe, Candidates | None]


def records(fit: Fit) -> Record:
    fields = [getattr(fit, field.name) for field in dataclasses.fields(fit)]
    record = Estimates(*fields[: len(Estimates._fields)]), fit._recipe, fit._candidates
    size = math.prod(fit.shape)
    return jax.tree.map(lambda x: x.reshape(size, *x.shape[len(fit.shape) :]), record)


def join_records(parts: Sequence[Record]) -> Record:
    estimates, recipes, candidates = zip(*parts, strict=True)
    sizes = [len(part.status) for part in estimates]
    return join_estimates(estimates), _join_recipes(recipes), _join_candidates(candidates, sizes)


def join_estimates(parts: Sequence[Estimates]) -> Estimates:
    own_params, own_flags, *rest = zip(*parts, strict=True)
    params, flags = join_params(own_params), join_coefficients(own_flags)
    orders = orders_of(params) if isinstance(params, Params) else Orders(0, 0, 0, 0, 0, 0, 1)
    estimated = build_params(orders, flags, flags.beta, flags.sigma2, flags.mean, None)
    return Estimates(params, estimated, *map(np.concatenate, rest))


def _join_recipes(recipes: Sequence[Recipe]) -> Recipe:
    methods = tuple(dict.fromkeys(method for recipe in recipes for method in recipe.methods))
    index = [np.array([*map(methods.index, x.methods)], np.int32)[x.index] for x in recipes]
    ranks = {name: x.ndim for recipe in recipes for name, x in recipe.given.items()}

    def given(recipe: Recipe, name: str) -> AnyArray:
        return recipe.given.get(name, np.zeros((len(recipe.index), 1)[: ranks[name]]) * np.nan)

    joined = {name: join_padded(*(given(recipe, name) for recipe in recipes)) for name in ranks}
    return Recipe(methods, np.concatenate(index), joined)


def _join_candidates(parts: Sequence[Candidates | None], sizes: list[int]) -> Candidates | None:
    """A series that was never searched has none."""
    example = next((part for part in parts if part is not None), None)
    if example is None:
        return None

    def blank(size: int) -> Candidates:
        return jax.tree.map(lambda x: np.zeros((size, 0, *x.shape[2:]), x.dtype), example)

    filled = (blank(n) if part is None else part for part, n in zip(parts, sizes, strict=True))
    return jax.tree.map(join_padded, *filled)


def _join_data(parts: list[tuple[AnyArray, tuple[int, ...]]], ndim: int) -> AnyArray:
    """Arrays with `ndim` axes after their batch, the first of which is time."""
    length, sizes = max(x.shape[-ndim] for x, _ in parts), [math.prod(b) for _, b in parts]
    joined = np.full((sum(sizes), length, *parts[0][0].shape[-ndim:][1:]), np.nan)
    for (x, batch), rows in zip(parts, np.split(joined, np.cumsum(sizes)[:-1]), strict=True):
        whole = rows.reshape(*batch, *rows.shape[1:])
        whole[(*[slice(None)] * len(batch), slice(length - x.shape[-ndim], None))] = x
    return joined


def _shared_exog(parts: list[Fit]) -> AnyArray | None:
    """The regressors, (T, k), if every series has the same ones as far as its data go back."""
    tables = [compact(fit._exog) for fit in parts]
    if any(math.prod(x.shape[:-2]) != 1 for x in tables):
        return None
    tables = [fit._exog[(0,) * (fit._exog.ndim - 2)] for fit in parts]
    longest = max(tables, key=len)
    same = all(np.array_equal(x, longest[len(longest) - len(x) :], True) for x in tables)
    return longest if same else None


def _agreed(what: str, values: Iterable[Any]) -> Any:
    distinct = list(dict.fromkeys(values))
    if len(distinct) > 1:
        raise ValueError(
            f"The fits must agree in their {what}; got {distinct[0]} and {distinct[1]}."
        )
    return distinct[0]
