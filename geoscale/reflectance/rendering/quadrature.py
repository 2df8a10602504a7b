"""The directions over which light is summed for one normal and one direction of view.

A lobe changes over a distance in θh that is proportional to θh. So a lat-long light is taken in
large blocks far from the mirror direction, each at the centroid of its power, and in ever smaller
ones near it, down to fractions of a texel. Neither a sun nor a mirror is then missed, and the work
grows only with the logarithm of their sharpness.
"""

from typing import NamedTuple

import numpy as np

from geoscale._compiled import inner, kernel
from geoscale._types import Floats, Integers, Vector
from geoscale.reflectance.rendering.lights import Environment, solid_angles, texel_directions
from geoscale.surface.vectors import add, add_times, dot, put, row, sub, times, unit

#: A block is split if its half vectors span more than this share of θh.
_SPAN = 0.3
#: The widest block, in radians.
_WIDEST = 0.21
#: No highlight is resolved below this θh, in radians.
_SHARPEST = 1e-3
#: The most rows of a light, which resolve that.
_MOST_ROWS = 1024
#: The most blocks for a normal, besides texels that are kept apart; a mirror needs a tenth.
_ROOM = 40_000


class LightSums(NamedTuple):
    """A light, ready to be summed over any block of parts. A texel is 2^depth parts each way."""

    #: (rows + 1, cols + 1, 6): running sums of RGB power, and of direction times power
    running: Floats
    depth: int
    polar: Floats  #: (2, ·) the cosine and sine of the edges and middles of the parts
    turns: Floats
    core: float  #: the θh within which the material is nearly constant
    merged: bool  #: if not, every block lies in one texel


class Node(NamedTuple):
    """A block of light, as one normal sees it."""

    texel: Integers  #: the first that it covers
    power: Floats  #: (·, 3) radiance times solid angle
    cosine: Floats  #: cos θi
    #: ⁴√(1 − cos θh) and √(1 − cos θd), by which materials are tabled
    across: Floats
    along: Floats
    stack: Integers


def light_sums(light: Environment, core: float, *, merged: bool = True) -> LightSums:
    light = light.resized(_MOST_ROWS) if light.shape[0] > _MOST_ROWS else light
    (rows, cols), core = light.shape, max(core, _SHARPEST)
    powers = light.texels * solid_angles(rows, cols)[:, None, None]
    sums = np.zeros((rows + 1, cols + 1, 6))
    moments = texel_directions(rows, cols) * powers.sum(axis=2, keepdims=True)
    sums[1:, 1:] = np.dstack([powers, moments]).cumsum(axis=0).cumsum(axis=1)
    width = max(np.pi / rows, 2 * np.pi / cols)
    depth = max(int(np.ceil(np.log2(width / min(_SPAN * core, _WIDEST)))), 0)
    polar = np.linspace(0, np.pi, 2 * rows * 2**depth + 1)
    turns = np.linspace(-np.pi, np.pi, 2 * cols * 2**depth + 1)
    waves = [np.array([np.cos(each), np.sin(each)]) for each in (polar, turns)]
    return LightSums(sums, depth, waves[0], waves[1], core, merged)


@kernel
def new_nodes(sums: LightSums) -> Node:
    room = _ROOM + (0 if sums.merged else sums.running.shape[0] * sums.running.shape[1])
    values, stack = np.empty((3, room)), np.empty((128, 4), np.int64)
    return Node(
        np.empty(room, np.int64), np.empty((room, 3)), values[0], values[1], values[2], stack
    )


#: A block's first and last edges in rows of parts, then in columns.
Block = tuple[int, int, int, int]


@kernel
def gather(sums: LightSums, normal: Vector, view: Vector, nodes: Node) -> int:
    """Fill `nodes` with the blocks above a normal's horizon, and return their number."""
    rows, cols = sums.polar.shape[1] // 2, sums.turns.shape[1] // 2
    stack, height, count = nodes.stack, _push(nodes.stack, 0, (0, rows, 0, cols)), 0
    while height and count < len(nodes.texel):
        height -= 1
        top, bottom, left, right = block = (
            stack[height, 0],
            stack[height, 1],
            stack[height, 2],
            stack[height, 3],
        )
        girth = sums.polar[1, min(max(rows, 2 * top), 2 * bottom)]
        tall, wide = (bottom - top) * np.pi / rows, (right - left) * 2 * np.pi / cols * girth
        cos_i, cos_d, fall = _angles(normal, view, _middle(sums, block))
        if cos_i < -0.5 * (tall + wide):
            continue
        # A direction moves twice as far as its half vector.
        allowed = min(2 * _SPAN * max(cos_d, 0.2) * max(np.sqrt(2 * fall), sums.core), _WIDEST)
        row_cut, col_cut = _cut(top, bottom, sums.depth), _cut(left, right, sums.depth)
        apart = 1 << (30 if sums.merged else sums.depth)
        by_row = bottom - top > apart or (tall > allowed and row_cut > top)
        by_col = right - left > apart or (wide > allowed and col_cut > left)
        if by_row and (tall > wide or not by_col):
            height = _push(
                stack,
                _push(stack, height, (top, row_cut, left, right)),
                (row_cut, bottom, left, right),
            )
        elif by_col:
            height = _push(
                stack,
                _push(stack, height, (top, bottom, left, col_cut)),
                (top, bottom, col_cut, right),
            )
        else:
            count += _measure(sums, block, normal, view, nodes, count)
    return count


@inner
def _push(stack: Integers, height: int, block: Block) -> int:
    stack[height, 0], stack[height, 1], stack[height, 2], stack[height, 3] = block
    return height + 1


@inner
def _cut(first: int, last: int, depth: int) -> int:
    """Where a range is halved: between texels while it has several."""
    middle = (first + last) >> 1
    return (middle >> depth) << depth if last - first > 1 << depth else middle


@inner
def _middle(sums: LightSums, block: Block) -> Vector:
    polar, turn = block[0] + block[1], block[2] + block[3]
    return (
        sums.polar[1, polar] * sums.turns[1, turn],
        -sums.polar[0, polar],
        sums.polar[1, polar] * sums.turns[0, turn],
    )


@inner
def _angles(normal: Vector, view: Vector, light: Vector) -> Vector:
    """cos θi, cos θd and 1 − cos θh."""
    cos_i, cos_d = dot(normal, light), np.sqrt(max(0.5 + 0.5 * dot(light, view), 1e-12))
    return cos_i, cos_d, max(1.0 - (cos_i + dot(normal, view)) / (2 * cos_d), 0.0)


@inner
def _measure(
    sums: LightSums, block: Block, normal: Vector, view: Vector, nodes: Node, node: int
) -> bool:
    """Fill in a node, and say whether it lies above the horizon."""
    (top, bottom, left, right), depth, heights = block, sums.depth, sums.polar[0]
    texels = top >> depth, ((bottom - 1) >> depth) + 1, left >> depth, ((right - 1) >> depth) + 1
    share = (heights[2 * top] - heights[2 * bottom]) / (
        heights[texels[0] << depth + 1] - heights[texels[1] << depth + 1]
    )
    share *= (right - left) / ((texels[3] - texels[2]) << depth)
    light = _middle(sums, block)
    if share > 0.999:  # the tiny addition places a dark block, whose sums are only rounding
        light = unit(
            add_times(_summed(sums, texels, 3), light, 1e-12 * sums.running[-1, -1, 1] + 1e-150)
        )
    cos_i, cos_d, fall = _angles(normal, view, light)
    put(nodes.power, node, times(_summed(sums, texels, 0), share))
    nodes.texel[node], nodes.cosine[node] = (
        texels[0] * (sums.running.shape[1] - 1) + texels[2],
        cos_i,
    )
    nodes.across[node], nodes.along[node] = (
        np.sqrt(np.sqrt(min(fall, 1.0))),
        np.sqrt(1.0 - min(cos_d, 1.0)),
    )
    return cos_i > 0


@inner
def _summed(sums: LightSums, texels: Block, first: int) -> Vector:
    top, bottom, left, right = texels
    upper, lower = sums.running[top, :, first:], sums.running[bottom, :, first:]
    return sub(add(row(lower, right), row(upper, left)), add(row(upper, right), row(lower, left)))


def table_angles(across: int, along: int) -> tuple[Floats, Floats]:
    """θh (across, 1) and θd (along,) at which `Node.across` and `Node.along` are evenly spaced."""
    return np.arccos(1 - np.linspace(0, 1, across)[:, None] ** 4), np.arccos(
        1 - np.linspace(0, 1, along) ** 2
    )


@inner
def between(place: float, count: int) -> tuple[int, float]:
    """The entry before a place from 0 to 1 in a table, and the share of the one after."""
    before = min(int(place * (count - 1)), count - 2)
    return before, place * (count - 1) - before
