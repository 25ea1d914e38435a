"""Check and tune the accelerator path, within eight minutes and without a network.

Each case has a process and a time limit of its own, so one that fails costs no other.
"""

import argparse
import functools
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.measure import describe_device, heading, isolated, row, seconds
from benchmarks.scale import AIRLINE

_MINUTES, _LIMIT, _CHECKED = 7.5, 100, 512


def fits(count: int, tile: int | None = None, unroll: int | None = None, **options: Any) -> Any:
    """Airline fits. `tile` and `unroll` stand in for the package's own choices."""
    import arimajax as aj
    from arimajax._runtime import loops, sizes

    loops.UNROLL = unroll or loops.UNROLL
    if tile:
        sizes.DEVICE_LANES = (tile,)
        sizes.DEVICE_TILE = 2**40
    y = datasets.airline(count, 126)
    y = datasets.holed(y, count) if options.pop("gaps", False) else y
    return _beside_cpu(lambda y, **given: aj.fit(y, *AIRLINE, **given).loglik, y, options)


def search(count: int) -> Any:
    import arimajax as aj

    return _beside_cpu(lambda y: aj.auto_fit(y, 12).aicc, datasets.airline(count, 126), {})


def _beside_cpu(call: Callable[..., Any], y: Any, options: dict[str, Any]) -> dict[str, float]:
    """Seconds from NumPy to NumPy, and how the first results differ from the CPU's default ones."""
    import jax

    found: list[Any] = []
    cold, warm = (seconds(lambda: found.append(call(y, **options))) for _ in range(2))
    with jax.default_device(jax.devices("cpu")[0]):
        gap = np.abs(found[1][:_CHECKED] - call(y[:_CHECKED]))
    same = np.mean(gap < (0.05 if options.get("precision") == "float32" else 1e-4))
    return {"cold": cold, "warm": warm, "same": float(same), "largest_gap": float(gap.max())}


def cases(scale: float) -> dict[str, Callable[[], Any]]:
    """The most telling first, in case time runs out."""
    million, tenth, hundredth = (int(count * scale) for count in (1e6, 1e5, 1e4))
    settings = [
        {},
        {"kernel": "pallas"},
        {"precision": "float32"},
        {"kernel": "pallas", "precision": "float32"},
        *({"tile": 2**power} for power in (15, 16, 18)),
        *({"unroll": unroll} for unroll in (1, 16)),
        {"kernel": "pallas", "tile": 2**15},
    ]
    found = [
        (f"{million:,} fits {x or ''}", functools.partial(fits, million, **x)) for x in settings
    ]
    found.insert(2, (f"{hundredth:,} searches", functools.partial(search, hundredth)))
    found.insert(4, (f"{tenth:,} fits with gaps", functools.partial(fits, tenth, gaps=True)))
    return dict(found)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("gpu.json"))
    parser.add_argument("--scale", type=float, default=1.0, help="of the numbers of series")
    options = parser.parse_args()
    deadline = time.time() + 60 * _MINUTES
    results: dict[str, Any] = {"device": isolated(describe_device, cores=None)[1]}
    heading(results["device"], "Case", "Cold s", "Warm s", "Share as on the CPU", "Largest gap")
    for name, case in cases(options.scale).items():
        limit = int(min(deadline - time.time(), _LIMIT * (2 if "search" in name else 1)))
        try:
            results[name] = isolated(case, cores=None, limit=limit) if limit > 0 else "out of time"
        except Exception as error:  # Whatever a compiler raises is a result.
            results[name] = f"{type(error).__name__}: {error}"[:2000]
        found = results[name]
        row(name, *(found.values() if isinstance(found, dict) else [found.splitlines()[0]]))
        options.output.write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
