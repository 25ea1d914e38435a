"""Simulate the basic models, and set their sample correlations beside the theoretical ones."""

import jax
import numpy as np

import arimajax as aj

models = {
    "white_noise": aj.Params(),
    "random_walk": aj.Params(d=1),
    "ar": aj.Params(ar=[0.6, -0.4]),
    "ma": aj.Params(ma=[0.8]),
    "arma": aj.Params(ar=[0.7], ma=[0.4]),
}
for seed, (name, model) in enumerate(models.items()):
    y = aj.simulate(jax.random.key(seed), model, 600)
    if model.d:
        # A random walk has no correlations of its own: its sample ones fall away slowly.
        aj.plot.differences(y, max_d=1, lags=20).savefig(f"{name}.png")
        y = aj.stats.difference(y)
    else:
        aj.plot.correlations(y, 20, model=model).savefig(f"{name}.png")
    error = np.abs(aj.stats.acf(y, 20) - aj.theoretical_acf(model, 20)).max()
    print(f"{name}.png: the sample ACF is within {error:.2f} of the theoretical one")
