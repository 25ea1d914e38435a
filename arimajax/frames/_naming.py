"""Make the warnings about a batch speak of ids and columns, not of positions in an array."""

import contextlib
import functools
from collections.abc import Sequence

from arimajax._estimate.warning import Names, speaking_of
from arimajax.frames._clock import Integers
from arimajax.frames._rows import Frame, labels


def naming(
    keys: Frame, index: Integers, regressors: Sequence[str] = (), *, silent: bool = False
) -> contextlib.AbstractContextManager[None]:
    """`index` gives the row of `keys` for each series of the batch."""
    ids = functools.partial(labels, keys) if keys.columns else None
    return speaking_of(Names(index, ids, regressors, silent))
