"""Daily sales with advertising spend as a regressor, for four simulated shops."""

import jax
import numpy as np

import arimajax as aj

days, lead_time = 150, 7
dates = np.datetime64("2026-01-01") + np.arange(days).astype("timedelta64[D]")
spend = np.random.default_rng(0).gamma(2, 10, (4, days + lead_time, 1))
truth = aj.Params(
    ar=[0.4], ma=[-0.8], seasonal_ar=[0.6], beta=[1.5], sigma2=36, d=1, season_length=7
)
sales = 400 + aj.simulate(jax.random.key(0), truth, days + lead_time, exog=spend)
history, past, planned = sales[:, :days], spend[:, :days], spend[:, days:]

fit = aj.fit(history, order=(1, 1, 1), seasonal_order=(1, 0, 0, 7), exog=past)
shops = ["North", "East", "South", "West"]
print(aj.summary(fit, names=shops), aj.summary(fit[0], exog_names=["spend"]), sep="\n\n")
returns, errors = fit.params.beta[:, 0], aj.standard_errors(fit).beta[:, 0]
print(f"\nSales per unit of spend, truly 1.5: {returns.round(2)} +- {errors.round(2)}")

total = aj.forecast(fit, lead_time, exog=planned, cumulative=True)
print(f"Stock that covers next week with 95% certainty: {total.quantile(0.95)[:, -1].round()}")

forecast = aj.forecast(fit, lead_time, exog=planned)
aj.plot.fitted(fit[0], dates=dates).savefig("sales_fitted.png")
aj.plot.grid(fit, forecast, actual=sales[:, days:], names=shops, history=42, dates=dates).savefig(
    "sales_forecasts.png"
)
