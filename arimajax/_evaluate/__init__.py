"""Inference and diagnostics: what a fit says, and whether to believe it."""
