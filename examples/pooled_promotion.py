"""One promotion effect for many items, each with its own level, memory and noise."""

import dataclasses

import jax
import numpy as np
import optax

import arimajax as aj

rng = np.random.default_rng(0)
items, weeks = 200, 52
promotion = rng.random((items, weeks, 1)) < 0.08
truth = aj.Params(
    ar=rng.uniform(0, 0.8, (items, 1)),
    beta=[0.3],
    sigma2=rng.uniform(0.2, 0.8, items) ** 2,
    mean=rng.normal(4, 1, items),
)
log_sales = aj.simulate(jax.random.key(0), truth, weeks, exog=promotion)

# A leaf without the batch axis is shared by all series.
apart = aj.fit(log_sales, (1, 0, 0), exog=promotion)
start = aj.unconstrain(dataclasses.replace(apart.params, beta=[0.0]))
optimizer = optax.adam(optax.cosine_decay_schedule(0.05, 200))


def loss(free):
    return -aj.loglik(aj.constrain(free), log_sales, exog=promotion).sum()


def step(state, _):
    free, memory = state
    updates, memory = optimizer.update(jax.grad(loss)(free), memory)
    return (optax.apply_updates(free, updates), memory), None


(free, _), _ = jax.lax.scan(step, (start, optimizer.init(start)), length=200)
effect, scatter = float(free.beta[0]), apart.params.beta[apart.estimated.beta].std()
print(f"The effect is truly 0.3. Pooled: {effect:.3f}. One by one, it scatters by {scatter:.3f}.")
