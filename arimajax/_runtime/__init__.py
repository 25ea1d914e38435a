"""Input checks, precision, tiles and threads. Knows nothing of ARIMA."""
