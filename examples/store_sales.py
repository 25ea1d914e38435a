"""From a table of simulated monthly sales to dated forecasts, and then on by a year."""

from pathlib import Path

import pandas as pd

import arimajax as aj

sales = pd.read_csv(Path(__file__).parent / "data" / "sales.csv", dtype={"store": str})
airline = {"order": (0, 1, 1), "seasonal_order": (0, 1, 1), "id_col": "store"}

fit = aj.frames.fit(sales[sales.month < "2025"], **airline)
print(aj.frames.coefficients(fit), end="\n\n")

checked = aj.frames.forecast(fit, 12).merge(sales.astype({"month": "datetime64[us]"}))
covered = checked.sales.between(checked.lower_95, checked.upper_95).mean()
print(f"The intervals for 2025 held {covered:.0%} of what was sold.", end="\n\n")

fit = aj.frames.update(fit, sales[sales.month >= "2025"])
print(aj.frames.forecast(fit, 3))
