"""The state-space filters and the likelihood.

Every function here is pure and written for one series, with time or lag on the first axis.
Further axes at the end are lanes, one series each, which broadcast through unchanged. `vmap` gives
the same numbers, but it moves a loop's batch axis to the front, where a CPU cannot vectorise it.

All filters work at unit innovation variance on the differenced series `w`. They share one state
equation, in which `S` shifts a vector up by one place and `phi` holds the expanded AR coefficients:

    v = w_t - a[0]            a <- S a + phi w_t + gain v

They differ only in how they find the gain, and the variance `F` of the innovation `v`.
"""
