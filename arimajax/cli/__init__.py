"""The `arimajax` command."""

from arimajax.cli._main import main

__all__ = ["main"]
