"""The state-space filters and the likelihood.

Every function here is pure and written for one series, with time or lag on the first axis.
Further axes at the end are lanes, one series each, which broadcast through unchanged. `vmap` gives
the same numbers, but it moves a loop's batch axis to the front, where a CPU cannot vectorise it.

All filters work at unit innovation variance, on the differenced series `w`.
"""
