"""Take calendar effects and shocks out of series, so that a small ARIMA model suits the rest."""
