"""From a pandas, Polars, PyArrow or Dask table, or from a file, to a table of results.

`fit` describes the tables that are understood, and the settings that all functions share.
"""

import importlib.util
import sys

import lazy_loader

if not (sys.modules.get("narwhals") or importlib.util.find_spec("narwhals")):
    raise ModuleNotFoundError("Install arimajax with its `frames` extra.", name="narwhals")

# The exports are listed in `__init__.pyi`. Only `read` needs the libraries of the `cli` extra.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name != "read"]
