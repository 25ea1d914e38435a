"""From data to a `Fit`."""
