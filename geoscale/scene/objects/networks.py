"""The networks that part a room's cells into things, and that find each thing's hidden sides.

Both take a grid with its heights as channels.
"""

from typing import Any

from geoscale.scene.shape.layers import Layers, residual, unfolded
from geoscale.scene.shape.networks import KINDS

#: The free numbers of a vote, after its place and its spread.
_TRAITS = 4
#: The logistic distributions whose mixture is a side's reach.
_COMPONENTS = 4
#: In metres: the least scale of one.
_SHARPEST = 0.008


def plan_features(layers: Layers, grids: Any) -> Any:
    """(n, rows, cols, k) a U-Net of `plan_grid`, whose sides are multiples of 16."""
    signals = [layers.convolution("down 0", layers.dense("columns", grids, 48), 48)]
    for level, width in enumerate((80, 112, 112, 112), 1):
        signal = layers.convolution(f"down {level}", signals[-1], width, 2)
        signals.append(residual(layers, f"down {level} again", signal))
    signal = signals.pop()
    for level, finer in reversed(list(enumerate(signals))):
        signal = finer + unfolded(
            layers, layers.dense(f"up {level}", signal, 4 * finer.shape[-1]), 2
        )
        signal = residual(layers, f"up {level} again", signal)
    return signal


def votes(layers: Layers, columns: Any, surroundings: Any, points: Any) -> tuple[Any, Any]:
    """For each cell: its vote (..., k), and the log odds that it is part of a thing at all.

    A vote is the middle of what was seen of its thing, ln of a spread along each axis, and traits.
    """
    signal = layers.dense("cell", layers.xp.concat([columns, surroundings], axis=-1), 192)
    signal = signal + layers.dense("cell again", signal, 192)
    found = layers.linear("vote", signal + layers.dense("cell last", signal, 192), 7 + _TRAITS)
    parts = [points + found[..., :3], found[..., 3:6] - 1, found[..., 7:]]
    return layers.xp.concat(parts, axis=-1), found[..., 6]


def same_thing(xp: Any, ours: Any, theirs: Any) -> Any:
    """(..., n, m) the log odds that two votes are for one thing: −2 ln of their distance²."""
    ours, theirs = ours[..., :, None, :], theirs[..., None, :, :]
    squares = 0.02
    for k in range(3):
        spreads = xp.exp(-ours[..., 3 + k]) * xp.exp(-theirs[..., 3 + k])
        squares = squares + (ours[..., k] - theirs[..., k]) ** 2 * spreads
    for k in range(6, 6 + _TRAITS):
        squares = squares + (ours[..., k] - theirs[..., k]) ** 2
    return -2 * xp.log(squares)


def sides_and_kind(layers: Layers, grids: Any, facts: Any, hints: Any) -> tuple[Any, ...]:
    """From `box_grid` and `side_facts`, what lies beyond each of the six sides of a seen box.

    `hints` (n, 11) has a 1 for a kind that is known.

    Returns the logits, means and scales (n, 6, k) of the reaches' mixtures; the logits (n, 4) of
    the side that is the back; and those of the kinds (n, 11), of which the last is none of them.
    A mixture's first mean is counted back from the wall, the floor or the ceiling.
    """
    xp, count = layers.xp, len(grids)
    known = layers.dense("facts", xp.concat([facts.reshape(count, -1), hints], axis=1), 96)
    signal = layers.convolution("fine", layers.dense("columns", grids, 64), 80, 2)
    signal = residual(
        layers, "fine again", signal + layers.linear("hints", known, 80)[:, None, None]
    )
    signal = residual(layers, "middle again", layers.convolution("middle", signal, 112, 2))
    signal = layers.convolution("coarse", signal, 112, 2).reshape(count, -1)
    signal = layers.dense("whole", xp.concat([signal, known], axis=1), 256)
    signal = signal + layers.dense("whole again", signal, 256)
    mixtures = layers.linear("reaches", signal, 6 * 3 * _COMPONENTS).reshape(count, 6, 3, -1)
    logits, means, scales = (mixtures[:, :, k] for k in range(3))
    means = xp.concat([facts[..., :1] - means[..., :1] / 10, means[..., 1:] / 4], axis=-1)
    backs, kinds = layers.linear("back", signal, 4), layers.linear("kind", signal, len(KINDS) + 1)
    return logits, means, _SHARPEST + xp.exp(scales - 2), backs, kinds
