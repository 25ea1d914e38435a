"""Run a command, and turn whatever goes wrong into a message and an exit code."""

import contextlib
import functools
import gc
import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from arimajax.cli._arguments import parse

REFUSED, INTERRUPTED, PIPE_CLOSED = 1, 130, 141
# The settings of `frames` whose options have other names.
_OPTIONS = {"id_col": "id", "time_col": "time", "target_col": "value", "n_origins": "origins"}

log = logging.getLogger("arimajax.cli")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, or with the process's own, and return its exit code."""
    options = parse(list(sys.argv[1:] if argv is None else argv))
    with _messages(options.quiet):
        try:
            return _load_commands().run(options)
        except ModuleNotFoundError as error:
            log.error(f"The command needs {error.name}. Install arimajax with its cli extra.")
        except BrokenPipeError:
            # Python would otherwise complain when it flushes the stream at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return PIPE_CLOSED
        except OSError as error:
            log.error(f"{error.filename}: {error.strerror}." if error.filename else str(error))
        except (TypeError, ValueError) as error:
            log.error(str(error), exc_info=options.traceback)
        except MemoryError:
            log.error("There is not enough memory. Split the table by its ids.")
        except KeyboardInterrupt:
            log.error("Interrupted.")
            return INTERRUPTED
    return REFUSED


@functools.cache
def _load_commands() -> Any:
    """Imports make much that lasts and no garbage, so collecting it would only delay the answer."""
    gc.disable()
    try:
        from arimajax.cli import _commands  # noqa: PLC0415 (so that --help is quick)
    finally:
        gc.freeze()
        gc.enable()
    return _commands


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        def option(found: re.Match[str]) -> str:
            return "--" + _OPTIONS.get(found[1], found[1]).replace("_", "-")

        text = re.sub(r"`([a-z_]+)`", option, record.message)
        text = re.sub(r'\bfuture_exog="(\w+)"', r"--future-exog \1", text)
        return f"arimajax: {'error: ' if record.levelno >= logging.ERROR else ''}{text}"


@contextlib.contextmanager
def _messages(quiet: bool) -> Iterator[None]:
    """Send what the layers log, and their warnings, to standard error."""

    def show(message: Any, *_: Any, **__: Any) -> None:
        log.warning(str(message))

    package, handler = logging.getLogger("arimajax"), logging.StreamHandler()
    handler.setFormatter(_Formatter())
    level = package.level
    package.addHandler(handler)
    package.setLevel(logging.ERROR if quiet else logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = show
            yield
    finally:
        package.removeHandler(handler)
        package.setLevel(level)
