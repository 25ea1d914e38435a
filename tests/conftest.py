import jax
from hypothesis import HealthCheck, settings

# The package must work under the strictest settings, and with x64 off as it is by default.
jax.config.update("jax_numpy_rank_promotion", "raise")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
