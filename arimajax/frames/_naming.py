"""Make the warnings about a batch speak of ids and columns, not of positions in an array."""

import contextlib
import re
import threading
import warnings
from collections.abc import Iterator, Sequence

from arimajax._estimate.status import SeriesWarning
from arimajax.frames._clock import Integers
from arimajax.frames._rows import Frame, labels

# Warnings can only be caught for a whole process. Each batch uses all cores, so little is lost.
_CATCHING = threading.RLock()


@contextlib.contextmanager
def naming(
    keys: Frame, index: Integers, regressors: Sequence[str] = (), *, silent: bool = False
) -> Iterator[None]:
    """`index` gives the row of `keys` for each series of the batch."""

    def ids(found: re.Match[str]) -> str:
        # In a backtest each position is a pair, of which the series comes first.
        positions = dict.fromkeys(re.findall(r"\((\d+)" if "(" in found[1] else r"\d+", found[1]))
        names = ", ".join(map(repr, labels(keys, index[list(map(int, positions))])))
        return f" ({names}{', ...' if '...' in found[1] else ''})" if keys.columns else ""

    def columns(found: re.Match[str]) -> str:
        return ", ".join(repr(regressors[int(position)]) for position in found[1].split(","))

    with _CATCHING, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", SeriesWarning)
        yield
    for warning in caught:
        if warning.category is not SeriesWarning:
            warnings.warn_explicit(
                warning.message, warning.category, warning.filename, warning.lineno
            )
        elif not silent:
            text = re.sub(r"see \w+\.status", "see the status column", str(warning.message))
            text = re.sub(r"exog column\(s\) \[(.*?)\]", columns, text)
            text = re.sub(r" \(index ((?:[\d, .]|\(.*?\))*)\)", ids, text)
            warnings.warn(text, SeriesWarning, stacklevel=3)
