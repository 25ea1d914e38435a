"""A Flax network for the effect of the weather on demand, with ARIMA errors around it."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

import arimajax as aj


def true_effect(temperature):
    return 2 * np.abs(temperature) + np.sin(3 * temperature)


temperature = np.random.default_rng(0).uniform(-2, 2, (32, 100, 1))
truth = aj.Params(ar=[0.6], sigma2=0.25, d=1)
demand = true_effect(temperature[..., 0]) + aj.simulate(jax.random.key(0), truth, 100, shape=32)

network = nn.Sequential([nn.Dense(32), nn.tanh, nn.Dense(32), nn.tanh, nn.Dense(1)])
start = network.init(jax.random.key(1), temperature), aj.unconstrain(aj.Params(ar=[0.0], d=1))
optimizer = optax.adam(optax.cosine_decay_schedule(0.03, 600))


def loss(trained):
    weights, free = trained
    errors = demand - network.apply(weights, temperature)[..., 0]
    return -aj.loglik(aj.constrain(free), errors).mean()


def step(state, _):
    trained, memory = state
    updates, memory = optimizer.update(jax.grad(loss)(trained), memory)
    return (optax.apply_updates(trained, updates), memory), None


((weights, free), _), _ = jax.lax.scan(step, (start, optimizer.init(start)), length=600)
params = aj.constrain(free)

# Differencing leaves the level of the effect open, so the curves are compared up to a constant.
grid = jnp.linspace(-2, 2, 200)
miss = float(np.std(network.apply(weights, grid[:, None])[:, 0] - true_effect(grid)))
print(f"Found {params}\nTruth {truth}\nThe curve is off by {miss:.3f}, with errors of size 0.5.")
