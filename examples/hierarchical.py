"""Short series that borrow strength from each other: a hierarchical ARIMA(1,1,0) under NUTS."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS

import arimajax as aj

count, length = 30, 30
true_ar = np.tanh(0.6 + 0.15 * np.random.default_rng(0).normal(size=(count, 1)))
y = aj.simulate(jax.random.key(0), aj.Params(ar=true_ar, sigma2=4.0, d=1), length)


def model():
    centre = numpyro.sample("centre", dist.Normal(0, 1))
    spread = numpyro.sample("spread", dist.HalfNormal(0.5))
    log_sigma2 = numpyro.sample("log_sigma2", dist.Normal(0, 3))
    with numpyro.plate("series", count):
        free = centre + spread * numpyro.sample("offset", dist.Normal(0, 1))
        params = aj.constrain(aj.Params(ar=free[:, None], sigma2=log_sigma2, d=1))
        numpyro.deterministic("ar", params.ar[:, 0])
        numpyro.sample("y", aj.numpyro.ARIMA(params, length), obs=y)


mcmc = MCMC(NUTS(model), num_warmup=300, num_samples=500, progress_bar=False)
mcmc.run(jax.random.key(1))
draws = mcmc.get_samples()

truth = {"centre": 0.6, "spread": 0.15, "log_sigma2": np.log(4)}
bounds = {name: np.quantile(draws[name], [0.025, 0.975]) for name in truth}
for name, (low, high) in bounds.items():
    print(f"{name}: truly {truth[name]:.2f}, with 95% of the posterior in [{low:.2f}, {high:.2f}]")
pooled = float(jnp.abs(draws["ar"].mean(0) - true_ar[:, 0]).mean())
apart = np.abs(aj.fit(y, (1, 1, 0)).params.ar - true_ar).mean()
print(f"Mean error in the AR terms: {pooled:.3f} pooled, and {apart:.3f} fitted one by one.")
