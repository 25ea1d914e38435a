"""Loops that suit their use: fast ones for running, or ones that reverse mode can differentiate."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from arimajax._runtime.sizes import Target
from arimajax._runtime.xla import in_pairs

# Reverse mode keeps every step's state up to this many numbers, and recomputes blocks beyond.
_KEPT = 2**22
# An accelerator reports back at each turn of a loop with a dynamic bound, so its turns are blocks.
BLOCK, UNROLL = 8, 8
# It gives new rows to this share of its lanes at a time.
REFILLED = 1 / 8


def at(x: Array, index: Array) -> Array:
    """`x[index]`, with the index held within bounds."""
    return lax.dynamic_index_in_dim(x, index, keepdims=False, allow_negative_indices=False)


def time_loop[Carry](
    step: Callable[[Array, Carry], Carry],
    carry: Carry,
    span: tuple[Array, Array],
    length: int,
    target: Target,
    *,
    paired: bool = False,
) -> Carry:
    """Run `step` over the times in `span`, a part of range(length).

    Other times may be run too. `paired` suits a step that shifts large arrays.
    """

    def in_blocks(
        first: Any, count: Any, block: int, unroll: int, wrap: Callable[..., Any]
    ) -> Carry:
        def guarded(t: Array, old: Carry) -> Carry:
            if not length % block:  # The blocks then never begin before time 0.
                return step(t, old)
            return jax.tree.map(functools.partial(jnp.where, t >= 0), step(t, old), old)

        def run(index: Array, carry: Carry) -> Carry:
            start = first + index * block
            return lax.fori_loop(0, block, lambda t, c: guarded(start + t, c), carry, unroll=unroll)

        with jax.named_scope("blocks"):
            return lax.fori_loop(0, count, wrap(run), carry)

    if not target.reversible:
        if target.platform == "cpu":
            return in_pairs(step, carry, span) if paired else lax.fori_loop(*span, step, carry)
        count = (span[1] - span[0] + BLOCK - 1) // BLOCK
        first = jnp.minimum(span[0], length - count * BLOCK)
        return in_blocks(first, count, BLOCK, UNROLL, lambda run: run)
    if length * sum(x.size for x in jax.tree.leaves(carry)) <= _KEPT:
        return lax.fori_loop(0, length, jax.checkpoint(step, prevent_cse=False), carry)
    block = int(length**0.5) + 1
    return in_blocks(-(-length % block), -(-length // block), block, 1, jax.checkpoint)


def first_results[Carry, Result](
    step: Callable[[Carry], tuple[Carry, Result]], carry: Carry, count: Array, length: int
) -> Result:
    """What a scan of this `length` would give, but with ones after the first `count` results."""

    def turn(index: Array, state: tuple[Carry, Result]) -> tuple[Carry, Result]:
        following, result = step(state[0])
        put = functools.partial(lax.dynamic_update_index_in_dim, index=index, axis=0)
        return following, jax.tree.map(put, state[1], result)

    types = jax.eval_shape(step, carry)[1]
    blank = jax.tree.map(lambda x: jnp.ones((length, *x.shape), x.dtype), types)
    return lax.fori_loop(0, count, turn, (carry, blank))[1]


def take_lanes(rows: Any, index: Array) -> Any:
    """Gather a tile: series move from the first axis of each array to the last."""
    return jax.tree.map(lambda x: jnp.moveaxis(jnp.take(x, index, 0, mode="clip"), 0, -1), rows)


def refill_lanes[Tree](
    tile: Tree, rows: Tree, index: Array, changed: Array, target: Target
) -> Tree:
    """`take_lanes(rows, index)`, given a tile that is right but for the `changed` lanes."""
    if target.platform != "cpu":
        return _refill_in_groups(tile, rows, index, changed)

    def refill(x: Array, source: Array, lane: Array) -> Array:
        return lax.dynamic_update_index_in_dim(x, at(source, at(index, lane)), lane, x.ndim - 1)

    return _lane_by_lane(refill, tile, rows, changed)


def store_lanes[Tree](rows: Tree, tile: Tree, index: Array, chosen: Array, target: Target) -> Tree:
    """The rows, with each of the `chosen` lanes written to its `index`."""

    def scatter(x: Array, source: Array) -> Array:
        return x.at[jnp.where(chosen, index, len(x))].set(jnp.moveaxis(source, -1, 0), mode="drop")

    def store(x: Array, source: Array, lane: Array) -> Array:
        row = lax.dynamic_index_in_dim(source, lane, source.ndim - 1, keepdims=False)
        return lax.dynamic_update_index_in_dim(x, row, at(index, lane), 0)

    if target.platform != "cpu":
        return jax.tree.map(scatter, rows, tile)
    # XLA makes one kernel of a whole loop on a CPU, but not of one that holds a scatter.
    return _lane_by_lane(store, rows, tile, chosen)


def _lane_by_lane[Tree](
    copy: Callable[[Array, Array, Array], Array], tree: Tree, source: Tree, chosen: Array
) -> Tree:
    def visit(carry: tuple[Tree, Array]) -> tuple[Tree, Array]:
        tree, pending = carry
        lane = jnp.argmax(pending)
        tree = jax.tree.map(lambda x, y: copy(x, y, lane), tree, source)
        return tree, pending & (jnp.arange(len(pending)) != lane)

    return lax.while_loop(lambda carry: jnp.any(carry[1]), visit, (tree, chosen))[0]


def _refill_in_groups(tile: Any, rows: Any, index: Array, changed: Array) -> Any:
    lanes, group = len(changed), math.ceil(len(changed) * REFILLED)
    rank = jnp.cumsum(changed, dtype=jnp.int32)

    def refill(turn: Array, tile: Any) -> Any:
        # Past the last lane that has changed, this is out of bounds.
        chosen = jnp.searchsorted(
            rank, turn * group + 1 + jnp.arange(group), method="scan_unrolled"
        )

        def put(x: Array, new: Array) -> Array:
            """XLA would transpose the whole tile to scatter along its last axis."""
            places = jnp.arange(0, x.size, lanes)[:, None] + jnp.where(
                chosen < lanes, chosen, x.size
            )
            return x.ravel().at[places.ravel()].set(new.ravel(), mode="drop").reshape(x.shape)

        return jax.tree.map(put, tile, take_lanes(rows, jnp.take(index, chosen, mode="clip")))

    with jax.named_scope("refills"):
        return lax.fori_loop(0, (rank[-1] + group - 1) // group, refill, tile)


def map_tiles[Result](
    function: Callable[..., Result], rows: tuple[Any, ...], count: Array, target: Target
) -> Result:
    """Apply a function of lanes to the first `count` rows, a tile at a time.

    The number of rows is a multiple of the tile. Results past `count` mean nothing.
    """
    lanes = target.lanes
    tiles = jax.tree.map(lambda x: x.reshape(len(x) // lanes, lanes, *x.shape[1:]), rows)

    @jax.jit
    def run(tile: tuple[Any, ...]) -> Any:
        result = function(*jax.tree.map(lambda x: jnp.moveaxis(x, 0, -1), tile))
        return jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), result)

    def blank(tile: tuple[Any, ...], *shape: int) -> Any:
        return jax.tree.map(lambda x: jnp.zeros((*shape, *x.shape), x.dtype), run.eval_shape(tile))

    def pick(index: Array) -> Any:
        return jax.tree.map(lambda x: at(x, index), tiles)

    def put(index: Array, results: Any) -> Any:
        update = functools.partial(lax.dynamic_update_index_in_dim, index=index, axis=0)
        return jax.tree.map(update, results, run(pick(index)))

    def visit(item: tuple[Array, tuple[Any, ...]]) -> Any:
        first, tile = item
        return lax.cond(first < count, run, blank, tile)

    firsts = jnp.arange(0, len(jax.tree.leaves(rows)[0]), lanes)
    if len(firsts) == 1:
        return visit((firsts[0], rows)) if target.traced else run(rows)
    if target.reversible:  # Its loop needs a fixed length, and keeps only the inputs of each tile.
        results = lax.map(jax.checkpoint(visit), (firsts, tiles))
    else:
        with jax.named_scope("tiles"):
            results = lax.fori_loop(0, -(-count // lanes), put, blank(pick(firsts[0]), len(firsts)))
    return jax.tree.map(lambda x: x.reshape(len(x) * lanes, *x.shape[2:]), results)
