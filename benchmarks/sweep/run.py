"""Time the calls of each interface in a process of their own, and print them beside the peers."""

import logging
import statistics
import tempfile
import warnings
from pathlib import Path

from benchmarks.measure import heading, isolated, peak_megabytes, reset_peak, row, seconds
from benchmarks.sweep.calls import INTERFACES, SEARCHED, SEARCHES
from benchmarks.sweep.peers import fastest
from benchmarks.sweep.shapes import SHAPES, Data, Shape

_COLUMNS = "Function", "Cold s", "Warm ms", "Peak MB", "Fastest peer", "Our speed-up"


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
    for name, (cold, warm, peak) in ours.items():
        peer, time = theirs.get(name, (None, None))
        count = min(shape.series, SEARCHED) if name in SEARCHES else shape.series
        row(label, f"`{name}`", cold, 1000 * warm, peak, peer, time and time * count / warm)


def _time(shape: Shape, interface: str, names: list[str] | None) -> dict[str, tuple[float, ...]]:
    """A cold call compiles whatever the calls before it have not. A warm one compiles nothing."""
    from arimajax._runtime.eager import _compile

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
            cold, warm = seconds(call), []
            while sum(warm) < 0.5 and len(warm) < 25:
                compiled, time = _compile.cache_info().misses, seconds(call)
                warm += [time] * (compiled == _compile.cache_info().misses)
            found[name] = cold, statistics.median(warm), getattr(call, "peak", peak_megabytes())
    return found
