"""Run the decomposition over a batch, whose series may have different terms."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from arimajax._calendar.terms import Rules, Term
from arimajax._effects.decomposition import Choices, Decomposition, decompose
from arimajax._filter.panel import Panel
from arimajax._runtime.batch import align, map_series
from arimajax._runtime.indexing import Index, resized
from arimajax._runtime.job import Job
from arimajax._runtime.precision import AnyArray, Caller, namespace
from arimajax._runtime.sizes import padded_length, round_up

_NO_TERM = Rules(0, 1)
# Programs are compiled for one term or a multiple of this many, and for this many codes in one or
# in several, or eight times as many, and so on.
_TERMS, _CODES = 12, (64, 512)
# The numbers of data that are adjusted at a time, which bounds the memory that the copies take.
BLOCK = {"cpu": 2**22}
_DEVICE_BLOCK = 2**27


class Layout(NamedTuple):
    """The terms of each series. Arrays broadcast against the batch, so series can share them."""

    codes: AnyArray  # (..., time + horizon, term)
    rules: Rules  # (..., term)
    part: AnyArray  # (..., term), the place of each term's name in `names`, or -1 for no term.
    names: tuple[str, ...]
    size: int  # The codes are below this.

    @classmethod
    def of(
        cls, kinds: Sequence[Sequence[Term]], kind: AnyArray, first: AnyArray, steps: int
    ) -> "Layout":
        """Each series has `steps` codes of one of the `kinds`, from the one at its `first` on."""
        most = max(map(len, kinds))
        count = -(-most // _TERMS) * _TERMS if most > 1 else 1
        names = tuple(dict.fromkeys(term.name for terms in kinds for term in terms))
        length = max((len(terms[0].codes) for terms in kinds if terms), default=steps)
        codes, part = np.zeros((len(kinds), length, count), "f4"), np.full((len(kinds), count), -1)
        rules = np.tile(np.array(_NO_TERM, np.float32), (len(kinds), count, 1))
        for row, terms in enumerate(kinds):
            for column, term in enumerate(terms):
                codes[row, : len(term.codes), column] = term.codes
                rules[row, column], part[row, column] = term.rules, names.index(term.name)
        size = round_up(int(codes.max(initial=0)) + 1, _CODES[most > 1], 3)
        windows = sliding_window_view(codes, steps, axis=1).swapaxes(-1, -2)
        xp = namespace(kind)
        *numbers, event, removed = xp.moveaxis(xp.asarray(rules)[kind], -1, 0)
        own = Rules._make([*numbers, event > 0, removed > 0])
        return cls(xp.asarray(windows)[kind, first], own, xp.asarray(part)[kind], names, size)


def blocks_of(panel: Panel, caller: Caller) -> list[Index]:
    """The places in the flattened batch that are worked on together."""
    numbers = panel.size * panel.length * (1 + panel.regressors)
    count = 1 if caller.traced else -(-numbers // BLOCK.get(caller.platform, _DEVICE_BLOCK))
    return np.array_split(np.arange(panel.size), max(min(count, panel.size), 1))


def decomposition_of(
    panel: Panel,
    future: AnyArray,
    layout: Layout,
    choices: Choices,
    caller: Caller,
    steps: int,
    *,
    past: bool = False,
) -> Decomposition:
    """For the future regressors (..., horizon, k), which a program takes as so many `steps`.

    Unless the `past` is wanted, factors and offsets are those of the future, and the details of
    each step are left out.
    """
    length, batch, terms = panel.length, panel.shape, layout.codes.shape[-1]
    y, exog = panel.joined()
    codes = align(layout.codes, 2, batch)
    ahead = (resized(x, steps, x.shape[-1]) for x in (future, codes[..., length:, :]))
    rows = Panel.of(y, exog, batch).rows(
        *(align(x, 2, batch) for x in ahead),
        jax.tree.map(lambda x: align(x, 1, batch), layout.rules),
        jax.tree.map(lambda x: align(x, 0, batch), choices),
    )
    rows = rows._replace(history=(*rows.history, codes[..., : max(length, 1), :]))

    def history(x: AnyArray) -> AnyArray:
        return x[..., x.shape[-1] - length :]

    def crop(found: Decomposition) -> Decomposition:
        end, details = found.adjusted.shape[-1], found.details
        shown = slice(end - length * past, end + future.shape[-2])
        long = {x: getattr(details, x)[..., shown] for x in ("terms", "regressors", "shocks")}
        short = {x: history(getattr(details, x)) for x in ("kind", "score", "expected")}
        kept = {name: x if past else x[..., :0] for name, x in (long | short).items()}
        factor, offset, doubt = (x[..., shown] for x in found[1:4])
        adjusted, details = history(found.adjusted), details._replace(**kept)
        return Decomposition(adjusted, factor, offset, doubt, found.traits, details)

    results = (padded_length(length) + steps) * (terms + panel.regressors + 7)
    job = Job(decompose, (layout.size,), 32, results, passes=4 + 4 * terms)
    return map_series([job], rows, batch, caller, crop=crop)
