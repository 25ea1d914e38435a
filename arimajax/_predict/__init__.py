"""Forecasts and simulation."""
