"""Search in float32, and let float64 have the last word."""

import jax
import jax.numpy as jnp
import optax

from arimajax._estimate.objective import Objective
from arimajax._model.constraints import arma_partials, is_ma
from arimajax._optimize.driver import Limits, Queue, Solution, minimize
from arimajax._runtime.precision import is_float
from arimajax._runtime.sizes import Target

# The gain in log-likelihood at which each search stops. The second is the looser, so that a point
# that the first has found passes after one evaluation.
_SINGLE, _DOUBLE = 5e-4, 2e-3
# With an AR partial autocorrelation past this, float32 may have ranked the optima wrongly.
_NEAR_UNIT_ROOT = 0.998


def in_two_precisions(
    objective: Objective,
    queue: Queue,
    optimizer: optax.GradientTransformationExtraArgs,
    limits: Limits,
    target: Target,
) -> Solution:
    """Like `minimize`. Every value in the result comes from float64."""
    single = jax.tree.map(lambda x: x.astype(jnp.float32) if is_float(x) else x, queue[:-1])
    single = Queue._make((*single, queue.impatient))._replace(size=queue.size.astype(jnp.int32))
    loose = Limits(_at_least(limits, _SINGLE).tolerance.astype(jnp.float32), limits.max_steps)
    with jax.enable_x64(False):
        rough = minimize(objective, single, optimizer, loose, target)
    point, sample = rough.point.astype(float), queue.data

    lanes = jax.tree.map(lambda x: jnp.moveaxis(x, 0, -1), sample)
    partials = arma_partials(objective.model(lanes.expand(point.T), lanes.direct))
    risky = (jnp.abs(partials) > _NEAR_UNIT_ROOT) & ~is_ma(objective.orders)[:, None]
    doubtful = jnp.any(risky, axis=0) | ~rough.converged
    restarts = jax.tree.map(lambda x: x & doubtful, sample.restarts)
    start = jnp.where(doubtful[:, None], queue.start, point)
    queue = queue._replace(data=sample._replace(restarts=restarts), start=start)
    exact = minimize(objective, queue, optimizer, _at_least(limits, _DOUBLE), target)
    solved = (rough.evaluations > 0) & (exact.evaluations > 0)
    return exact._replace(evaluations=solved * (rough.evaluations + exact.evaluations))


def _at_least(limits: Limits, tolerance: float) -> Limits:
    return limits._replace(tolerance=jnp.maximum(limits.tolerance, tolerance))
