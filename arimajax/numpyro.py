"""ARIMA as a NumPyro distribution."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp

try:
    from numpyro.distributions import Distribution, biject_to, constraints, transforms
    from numpyro.distributions.util import validate_sample
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "arimajax.numpyro needs NumPyro. Install arimajax with its `numpyro` extra."
    ) from error

from numpy.typing import ArrayLike

from arimajax._filter.loglik import loglik
from arimajax._model.mixed import AnyParams, as_params
from arimajax._model.params import batch_shape
from arimajax._predict.simulate import simulate
from arimajax._runtime.inputs import MAX_LENGTH, as_integer, as_regressors, broadcast_batches


class _RealOrMissing(type(constraints.real)):  # type: ignore[misc]
    def __call__(self, x: Any) -> Any:
        return ~jnp.isinf(x)


biject_to.register(_RealOrMissing, lambda _: transforms.IdentityTransform())


class ARIMA(Distribution):  # type: ignore[misc]
    """A whole series as one event. Observed values may be NaN, and are then integrated out.

    `log_prob` is `loglik`, and `sample` is `simulate`. So with differencing, the density is that
    given the first d + sD values, and draws are summed from 0. An unobserved site with
    differencing thus has a flat prior on those values, which the rest of the model must pin down.

    Args:
        params: Their batch shape, with that of `exog`, is the distribution's.
        length: The number of time steps.
        exog: `(..., length, k)`, needed if `params` has `beta`.

    Examples:
        >>> import arimajax as aj, jax
        >>> series = aj.numpyro.ARIMA(aj.Params(ar=[[0.5], [0.9]]), 20)
        >>> series.log_prob(series.sample(jax.random.key(0), (3,))).shape
        (3, 2)
    """

    arg_constraints: ClassVar[dict[str, Any]] = {}
    support = constraints.independent(_RealOrMissing(), 1)
    reparametrized_params: ClassVar[list[str]] = ["params", "exog"]
    pytree_data_fields = ("params", "exog")

    def __init__(
        self,
        params: AnyParams,
        length: int,
        *,
        exog: ArrayLike | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self.params, length = as_params(params), as_integer(length, "length", 1, MAX_LENGTH)
        self.exog = as_regressors(exog, length, "time step", self.params.beta.shape[-1])
        batch = broadcast_batches(params=batch_shape(self.params), exog=self.exog.shape[:-2])
        super().__init__(batch, (length,), validate_args=validate_args)

    @property
    def has_rsample(self) -> bool:
        return True

    def sample(self, key: jax.Array, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        draws = simulate(key, self.params, *self.event_shape, shape=sample_shape, exog=self.exog)
        return jnp.asarray(draws)

    @property
    def mean(self) -> jax.Array:
        """The series without its shocks."""
        if self.params.box_cox is not None:
            raise NotImplementedError("Under Box-Cox the mean has no closed form.")
        still = self.params.replaced(sigma2=0 * self.params.sigma2)
        return jnp.asarray(simulate(0, still, *self.event_shape, exog=self.exog))

    @validate_sample  # type: ignore[untyped-decorator]
    def log_prob(self, value: Any) -> jax.Array:
        return jnp.asarray(loglik(self.params, value, exog=self.exog))
