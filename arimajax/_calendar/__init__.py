"""Dates, and the seasons, holidays and events that fall on them. Nothing here is compiled."""
