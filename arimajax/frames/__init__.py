"""From a pandas, Polars, PyArrow or Dask table to a table of the same kind.

`fit` describes the tables that are understood, and the settings that all functions share.
"""

try:
    import narwhals  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "arimajax.frames needs narwhals. Install arimajax with its `frames` extra."
    ) from error

from arimajax.frames._backtest import TableBacktest, backtest
from arimajax.frames._fitting import TableFit, fit
from arimajax.frames._forecast import forecast
from arimajax.frames._open import read
from arimajax.frames._reports import coefficients, diagnostics, fitted, models, summary
from arimajax.frames._storage import load, save
from arimajax.frames._update import update

__all__ = [
    "TableBacktest",
    "TableFit",
    "backtest",
    "coefficients",
    "diagnostics",
    "fit",
    "fitted",
    "forecast",
    "load",
    "models",
    "read",
    "save",
    "summary",
    "update",
]
