"""Count the kernels that an optimised XLA module launches, and the bytes that they move."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

_COMPUTATION = re.compile(r"^(ENTRY )?%(\S+) \(.*?\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_OPERATION = re.compile(r"%(\S+) = (.*?) ([a-z][\w-]*)\((.*?)\)(, .*|$)", re.MULTILINE)
_ARRAY = re.compile(r"[a-z]+(\d*)\[([\d,]*)\]")
_NAME = re.compile(r"%([\w.-]+)")
# These read as much as they give. The others write into their first operand, from the one named.
_PARTIAL_READS = "slice", "dynamic-slice", "gather"
_PARTIAL_WRITES = {"dynamic-update-slice": 1, "scatter": 2}


class Cost(NamedTuple):
    kernels: float
    bytes: float
    round_trips: float  # At each turn of a loop with a dynamic bound, the host awaits the device.


class _Operation(NamedTuple):
    kind: str
    shapes: list[tuple[int, ...]]
    bytes: int
    operands: list[str]
    attributes: str

    def called(self, key: str) -> list[str]:
        found = re.search(key + r"=(\{.*?\}|\S+)", self.attributes)
        return _NAME.findall(found[1]) if found else []


class Module:
    def __init__(self, text: str) -> None:
        self.computations = {
            "entry" if entry else name: dict(map(_parse, _OPERATION.findall(body)))
            for entry, name, body in _COMPUTATION.findall(text)
        }

    def cost(self, turns: Mapping[str, float], name: str = "entry") -> Cost:
        """Of one call.

        A loop with a dynamic bound takes its `turns` from the scope that the package has named it
        by, and otherwise counts once. "time" is the number of steps. All branches count.
        """
        total, operations = np.zeros(3), self.computations[name]
        for x in operations.values():
            if x.kind == "while":
                known = re.search(r'known_trip_count":\{"n":"(\d+)', x.attributes)
                scope = re.search(r'op_name="[^"]*?(\w+)\)*/while"', x.attributes)
                count = int(known[1]) if known else turns.get(scope[1] if scope else "", 1)
                total += count * np.add(self.cost(turns, *x.called("body")), (1, 0, not known))
            elif x.kind in ("conditional", "call"):
                for branch in x.called("branch_computations") + x.called("to_apply"):
                    total += self.cost(turns, branch)
            elif x.kind == "fusion":
                total += 1, _fusion_bytes(x, self.computations[x.called("calls")[0]]), 0
            elif x.kind in ("copy", "sort", "custom-call"):
                inputs = [operations[operand] for operand in x.operands]
                fused = "mosaic" in x.attributes
                total += 1, _kernel_bytes(x, inputs, turns["time"]) if fused else 2 * x.bytes, 0
        return Cost(*total)


def _parse(groups: tuple[str, ...]) -> tuple[str, _Operation]:
    name, types, kind, operands, attributes = groups
    arrays = [
        (int(bits or 8), tuple(map(int, re.findall(r"\d+", x))))
        for bits, x in _ARRAY.findall(types)
    ]
    size = sum(bits // 8 * math.prod(shape) for bits, shape in arrays)
    shapes = [shape for _, shape in arrays]
    return name, _Operation(kind, shapes, size, _NAME.findall(operands), attributes)


def _fusion_bytes(fusion: _Operation, inside: dict[str, _Operation]) -> int:
    """It is taken to touch no number twice."""
    origin: dict[str, str] = {}
    read: dict[str, int] = defaultdict(int)
    written = fusion.bytes
    for name, x in inside.items():
        if x.kind == "parameter":
            origin[name] = name
        elif x.kind == "bitcast" and x.operands[0] in origin:
            origin[name] = origin[x.operands[0]]
        else:
            for place, operand in enumerate(x.operands):
                if operand not in origin:
                    continue
                if not place and x.kind in _PARTIAL_WRITES:
                    written -= x.bytes - inside[x.operands[_PARTIAL_WRITES[x.kind]]].bytes
                else:
                    partial = not place and x.kind in _PARTIAL_READS
                    read[origin[operand]] += (x if partial else inside[operand]).bytes
    return max(written, 0) + sum(min(size, inside[name].bytes) for name, size in read.items())


def _kernel_bytes(call: _Operation, inputs: list[_Operation], steps: float) -> float:
    """Every load and store of the Pallas kernel, as if no cache caught one. Spills are left out."""
    _, values, *small = inputs
    (length, columns, _), n = values.shapes[0], small[-1].shapes[0][0]
    row = values.bytes / (length * columns)
    each_step = columns * (n + (columns > 1)) + (n - 1) + n * (n - 1) / 2
    results = n * (columns + n + 4)
    return row * (steps * each_step + results) + sum(x.bytes for x in small) + small[-1].bytes
