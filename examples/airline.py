"""The Box-Jenkins workflow on the airline passengers: identify, estimate, check, forecast."""

from pathlib import Path

import numpy as np

import arimajax as aj

passengers = np.loadtxt(Path(__file__).parent / "data" / "airline.csv", delimiter=",").ravel()
months = np.arange("1949-01", "1961-01", dtype="datetime64[M]")
y, actual = passengers[:-24], passengers[-24:]

# Identify. The season grows with the level, so take logarithms. After one difference of each kind
# the ACF stands out at lags 1 and 12 alone, which suggests an MA term at each.
print(f"Box-Cox lambda: {aj.stats.box_cox_lambda(y, 12):.2f}")
aj.plot.decomposition(np.log(y), 12, dates=months[:-24]).savefig("airline_decomposition.png")
aj.plot.differences(np.log(y), 12, dates=months[:-24]).savefig("airline_differences.png")

# Estimate and check.
fit = aj.fit(y, order=(0, 1, 1), seasonal_order=(0, 1, 1, 12), box_cox=0)
print(aj.summary(fit))
aj.plot.residuals(fit, dates=months[:-24]).savefig("airline_residuals.png")
aj.plot.roots(fit).savefig("airline_roots.png")

# Forecast the two years that were held out.
forecast = aj.forecast(fit, 24)
aj.plot.forecast(fit, forecast, actual=actual, dates=months).savefig("airline_forecast.png")
print(f"\nMean absolute error: {np.mean(np.abs(forecast.median / actual - 1)):.1%}")
