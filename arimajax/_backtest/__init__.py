"""Forecast from past origins, and judge the forecasts."""
