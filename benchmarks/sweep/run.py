"""Time the calls of each interface in a process of their own, and print them beside the peers."""

import logging
import statistics
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from unittest import mock

from benchmarks.measure import heading, isolated, peak_megabytes, reset_peak, row, seconds
from benchmarks.sweep.calls import INTERFACES, SEARCHED, SEARCHES
from benchmarks.sweep.peers import fastest
from benchmarks.sweep.shapes import SHAPES, Data, Shape

_COLUMNS = "Function", "Cold s", "Next ms", "Warm ms", "Peak MB", "Fastest peer", "Our speed-up"


def run_shapes(peers: list[str], cores: int | None) -> None:
    heading("The sweep by shape, with eager calls.", "Series x points", *_COLUMNS)
    for shape in SHAPES:
        names = ["fit", "forecast", *["auto_fit"] * shape.search]
        _report(shape, shape, "eager", names, peers, cores)


def run_functions(peers: list[str], cores: int | None, shape: Shape = SHAPES[0]) -> None:
    heading(f"The sweep by function, on {shape}.", "Interface", *_COLUMNS)
    for interface in INTERFACES:
        _report(interface, shape, interface, None, peers, cores)


def run_everything(peers: list[str], cores: int | None) -> None:
    for shape in SHAPES:
        run_functions(peers, cores, shape)


def _report(
    label: object,
    shape: Shape,
    interface: str,
    names: list[str] | None,
    peers: list[str],
    cores: int | None,
) -> None:
    ours = isolated(_time, shape, interface, names, cores=cores)
    # The peers have no command, and their calls stand beside the eager ones alone.
    theirs = isolated(fastest, peers, shape, list(ours)) if interface == "eager" else {}
    for name, (cold, following, warm, peak) in ours.items():
        peer, time = theirs.get(name, (None, None))
        count = min(shape.series, SEARCHED) if name in SEARCHES else shape.series
        times = cold, 1000 * following, 1000 * warm
        row(label, f"`{name}`", *times, peak, peer, time and time * count / warm)


def _time(shape: Shape, interface: str, names: list[str] | None) -> dict[str, tuple[float, ...]]:
    """A cold call compiles whatever the calls before it have not, and the others compile nothing.

    A small batch runs on a general program at first, and is warm once it has its own.
    """
    from arimajax._runtime import ledger

    warnings.simplefilter("ignore")
    logging.disable()
    found, data = {}, Data(shape)
    with tempfile.TemporaryDirectory() as folder:
        for name, call in INTERFACES[interface](data, Path(folder)).items():
            if names and name not in names:
                continue
            if name == "forecast" and interface == "eager":
                _ = data.fit
            reset_peak()
            cold, following = seconds(call), _without_compiling(call, 1)
            with mock.patch.object(ledger, "SMALL_BATCH", -1):
                warm = _without_compiling(call, 25)
            found[name] = cold, following, warm, getattr(call, "peak", peak_megabytes())
    return found


def _without_compiling(call: Callable[[], object], repeats: int) -> float:
    from arimajax._runtime.eager import _compile

    times: list[float] = []
    while sum(times) < 0.5 and len(times) < repeats:
        compiled, time = _compile.cache_info().misses, seconds(call)
        times += [time] * (compiled == _compile.cache_info().misses)
    return statistics.median(times)
