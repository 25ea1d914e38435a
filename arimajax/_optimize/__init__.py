"""Many small minimisations at once. Knows nothing of ARIMA."""
