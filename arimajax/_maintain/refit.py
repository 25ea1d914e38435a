"""Estimate a fit again, on the data that it now holds."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import jax
import numpy as np

from arimajax._estimate.candidates import Verdict
from arimajax._estimate.fit import estimate
from arimajax._estimate.recipe import GivenOrders, Method, OwnOrders, Recipe
from arimajax._estimate.result import Fit, make_fit, open_fit, own_copy, simplify
from arimajax._estimate.status import Status
from arimajax._estimate.warning import warn_of_failures
from arimajax._maintain.combine import Record, join_records, records
from arimajax._model.mixed import structure_of
from arimajax._model.orders import MAX_SEASON
from arimajax._runtime.inputs import MAX_LENGTH, as_integer, check_broadcasts
from arimajax._runtime.labels import is_pandas
from arimajax._runtime.precision import AnyArray, Caller
from arimajax._runtime.progress import Advance, progress_bar
from arimajax._runtime.timeline import Timeline
from arimajax._select.auto import flatten, flatten_given, read_search, select
from arimajax._select.identify import Data
from arimajax._select.own import estimate_own
from arimajax._select.search import take


def refit(
    fit: Fit,
    *,
    window: int | None = None,
    search: Any = False,
    season_length: int | Literal["auto"] | None = None,
    progress: bool = False,
    **options: Any,
) -> Fit:
    """Estimate each series again, with its own orders and the settings that it was made with.

    A series from `fit` gets what `fit` would give on its present data. One from `auto_fit` also
    tries its present estimates as a start. It is searched anew if the search had found no model
    for it, or if it is too short for the one that it has.

    Args:
        fit: Any `Fit`.
        window: Keep only this many of the last columns.
        search: Whether to choose the orders anew: a flag, or a mask with the batch shape.
        season_length: For that search. By default, each series keeps what it was given.
        progress: Show a progress bar.
        **options: Any of `auto_fit`'s options, in place of those of the last search.

    Example:
        >>> import arimajax as aj
        >>> level = aj.fit([1.0, 3.0, 1.0, 3.0], (0, 0, 0))
        >>> aj.refit(aj.update(level, [5.0, 7.0]), window=4).params
        Params(sigma2=5., mean=4.)
    """
    fit, caller = open_fit(fit)
    y, exog, recipe = fit._y, fit._exog, fit._recipe
    if window is not None:
        first = max(0, y.shape[-1] - as_integer(window, "window", 1, MAX_LENGTH))
        y, exog = own_copy(y[..., first:], exog[..., first:, :])
    if search is False and (options or season_length is not None):
        name = next(iter(options), "season_length")
        raise TypeError(f"{name} is a setting of the search. Pass search=True or a mask with it.")

    with progress_bar(math.prod(fit.shape), progress and not caller.traced) as advance:
        plan, *others = recipe.methods
        if search is False and isinstance(plan, GivenOrders) and not others:
            whole = y if y.shape[:-1] == fit.shape else y + np.zeros((*fit.shape, 1))
            estimates = estimate(plan, whole, exog, recipe.given, caller, advance)
            record: Record = estimates, recipe, fit._candidates
        else:
            caller = caller.eager("This refit groups the series by their orders")
            changes = _Changes.read(season_length, options, fit.shape)
            groups = _Groups(records(fit), flatten(y, exog, fit.shape), caller, advance)
            record = groups.run(_read_mask(search, fit.shape), changes, fit.shape)
    if not caller.traced:
        warn_of_failures(record[0].status)
    labels = fit._labels.last(y.shape[-1])
    return simplify(make_fit(record[0], y, exog, caller, labels, *record[1:]))


def _read_mask(search: Any, batch: tuple[int, ...]) -> AnyArray:
    if is_pandas(search):
        Timeline.of(search.index, "search")  # It refuses labels that would be ignored.
    mask = np.asarray(search)
    if mask.dtype != bool:
        raise TypeError(f"search must be True, False or a mask of them; got {search!r}.")
    check_broadcasts("search", mask.shape, batch)
    return np.broadcast_to(mask, batch).flatten()


class _Changes(NamedTuple):
    """What a new search should do differently from the last."""

    season_length: int | str | None
    options: dict[str, Any]
    given: dict[str, AnyArray]  # With one batch axis.

    @classmethod
    def read(cls, season: Any, options: dict[str, Any], batch: tuple[int, ...]) -> "_Changes":
        _, given = read_search("auto" if season is None else season, None, options, batch)
        rest = {name: value for name, value in options.items() if name not in ("d", "D")}
        return cls(season, rest, flatten_given(given, batch))


@dataclasses.dataclass
class _Groups:
    """Series that share their settings are estimated together."""

    old: Record
    data: Data
    caller: Caller
    advance: Advance

    def run(self, mask: AnyArray, changes: _Changes, batch: tuple[int, ...]) -> Record:
        done = []
        for plan, rows in self.split(~mask):
            record = self.estimate(plan, rows)
            if isinstance(plan, OwnOrders) and plan.season_length and record[2] is not None:
                chosen = np.any(record[2].verdict == Verdict.CHOSEN, axis=-1)
                mask[rows] = ~chosen | (record[0].status == Status.TOO_SHORT)
            kept = ~mask[rows]
            done.append((rows[kept], take(record, kept)))
            self.advance(int(kept.sum()) if isinstance(plan, OwnOrders) else 0)
        done += [(rows, self.search(plan, rows, changes)) for plan, rows in self.split(mask)]
        places, parts = zip(*done or [(np.arange(0), self.old)], strict=True)
        order = np.argsort(np.concatenate(places)).reshape(batch)
        return jax.tree.map(lambda x: x[order, ...], join_records(parts))

    def split(self, chosen: AnyArray) -> Iterator[tuple[Method, AnyArray]]:
        """The settings and the rows of each group."""
        estimates, recipe, _ = self.old
        keys = recipe.index * (MAX_SEASON + 1) + structure_of(estimates.params).season
        for key in np.unique(keys[chosen]).tolist():
            yield recipe.methods[key // (MAX_SEASON + 1)], np.flatnonzero(chosen & (keys == key))

    def estimate(self, plan: Method, rows: AnyArray) -> Record:
        (old, recipe, candidates), data = take(self.old, rows), self.data.take(rows)
        if isinstance(plan, GivenOrders):
            new = estimate(plan, *data, recipe.given, self.caller, self.advance)
        else:
            structure = structure_of(old.params)
            new = estimate_own(plan, data, recipe.given, structure, self.caller, old.params)
        return new, dataclasses.replace(recipe, methods=(plan,), index=0 * recipe.index), candidates

    def search(self, plan: Method, rows: AnyArray, changes: _Changes) -> Record:
        old, recipe, _ = take(self.old, rows)
        last = plan if isinstance(plan, OwnOrders) else OwnOrders(None, (), plan.auto_box_cox)
        own_season = np.ravel(structure_of(old.params).season)[0]
        season = changes.season_length or last.season_length or own_season
        box_cox = "auto" if last.auto_box_cox else None
        new, _ = read_search(season, box_cox, dict(last.options) | changes.options, ())
        given = {name: x for name, x in recipe.given.items() if name in ("box_cox", "d", "D")}
        given |= take(changes.given, rows)
        found = select(new, *self.data.take(rows), given, 1, self.caller, self.advance)
        return found.ranked(0), Recipe.of(new, rows.shape, **given), found.candidates
