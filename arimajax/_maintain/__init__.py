"""Keep a fit up to date from day to day, and on disk in between."""
