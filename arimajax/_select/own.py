"""Estimate series whose orders differ and are known, on the programs of the search."""

import dataclasses
from typing import Any

import jax
import numpy as np

from arimajax._estimate.estimation import Estimates
from arimajax._estimate.recipe import OwnOrders
from arimajax._estimate.starts import Tries
from arimajax._filter.routing import route
from arimajax._model.mixed import mix
from arimajax._model.params import Coefficients, resized_arma
from arimajax._model.polynomials import Arma
from arimajax._model.structure import Structure
from arimajax._runtime.precision import AnyArray, Caller
from arimajax._select.auto import powers
from arimajax._select.identify import Data
from arimajax._select.options import Options
from arimajax._select.trials import run_trials


def estimate_own(
    plan: OwnOrders,
    data: Data,
    given: dict[str, AnyArray],
    structure: Structure,
    caller: Caller,
    start: Coefficients | None = None,
) -> Estimates:
    """Each series tries any `start`, and then the same points as it would in `fit`."""
    size = len(data.y)
    structure = Structure(*(np.broadcast_to(x, size).astype(np.int32) for x in structure))
    names = "max_p", "max_q", "max_P", "max_Q"
    most: dict[str, Any] = {
        name: int(x.max(initial=0)) for name, x in zip(names, structure.sizes, strict=True)
    }
    options = dataclasses.replace(Options(**dict(plan.options)), search="stepwise", **most)
    none: AnyArray = np.zeros((1, 0))
    init = resized_arma(start or Arma(none, none, none, none, 1), options.widths)
    warm, always = np.full(1, start is not None), np.ones(1, bool)
    with jax.default_device(caller.place):
        power = powers(plan, given, data.y, structure.season)
    inputs = init, power, Tries(warm, always, always, always), np.full(1, -np.inf)
    estimates, _ = run_trials(data, structure, route(*data), inputs, options, caller)
    return estimates._replace(params=mix(estimates.params, structure))
