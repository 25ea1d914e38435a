"""The ensemble: a few ARIMA models of fixed orders, weighted by each series' own history.

An `Ensemble` keeps its members' coefficients and their weights. All else that a forecast needs,
such as the seasonal indices and the size of the errors, is found from the data each time.
"""

from arimajax._ensemble import model as model  # It tells the verbs what to do with an `Ensemble`.
