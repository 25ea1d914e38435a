"""Choose a model for each series.

The host keeps the books, in NumPy, for a flat batch. All series move in waves, and each wave's
(series, candidate) pairs are fitted as one batch.
"""
