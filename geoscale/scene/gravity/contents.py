"""Up by a place's contents: things stand on its floor, and their tops face up."""

import numpy as np

from geoscale._types import Booleans, Floats
from geoscale.scene.models import fitted_models
from geoscale.surface.frames import tangent_frames

#: A normal faces a direction within this cosine.
FACING = np.cos(np.radians(15))
#: The log-odds that a direction gains by being along the frame's x, y or z, for each of its signs.
_HABITS = np.array([(0.0, 1.5, 4.5), (0.0, 1.5, 1.0)])
#: A direction is squarely along another within this cosine.
SQUARELY = np.cos(np.radians(2))
#: What it gains besides by being squarely along an axis, as in a scan that was levelled.
_LEVELLED = 2.0
#: A wall is plumb within this sine.
_PLUMB = 0.05
#: A direction gives way to another within 30° (this cosine)...
_NEARLY = np.cos(np.radians(30))
#: ...to which this many times as much wall is plumb.
_MORE = 1.2
#: The share of the place's height that is its bottom, and that is its top.
_END = 0.08
#: The share of its points that may lie under it, as the ground outside a window does, or over it.
_OUTSIDE = 0.06
#: From above, the place is cut into about this many squares across.
_SQUARES = 24


def up_by_contents(points: Floats, normals: Floats, directions: Floats) -> Floats:
    """The end of one of some directions that is likeliest to be up, for evenly spread points."""
    # Of a floor and a ceiling that slopes a little, only the floor is square to the walls.
    plumb = np.sum(np.abs(directions @ normals.T) < _PLUMB, axis=1)
    is_outdone = (np.abs(directions @ directions.T) > _NEARLY) & (plumb > _MORE * plumb[:, None])
    directions = directions[~is_outdone.any(axis=1)]
    candidates = np.vstack([directions, -directions])
    odds = [fitted_models().up.on(up_measurements(points, normals, each)) for each in candidates]
    habits = (candidates > FACING) @ _HABITS[0] + (candidates < -FACING) @ _HABITS[1]
    habits += _LEVELLED * (np.abs(candidates).max(axis=1) > SQUARELY)
    return candidates[np.argmax(odds + habits)]


def up_measurements(points: Floats, normals: Floats, up: Floats) -> dict[str, float]:
    turned, cosines = (points - points.mean(axis=0)) @ tangent_frames(up).T, normals @ up
    low, high = np.quantile(turned[:, 2], (_OUTSIDE, 1 - _OUTSIDE))
    heights = (turned[:, 2] - low) / (high - low + 1e-300)
    spreads = np.sqrt(np.linalg.eigvalsh(np.cov(turned[:, :2].T)).clip(1e-300))
    squares = np.floor(turned[:, :2] / (4 * spreads[1]) * _SQUARES) @ (1, 4 * _SQUARES)
    is_inner, is_upright = np.abs(heights - 0.5) < 0.5 - _END, np.abs(cosines) < 0.2
    is_top, is_underside = cosines > FACING, cosines < -FACING
    is_floor, is_ceiling = is_top & (heights < _END), is_underside & (heights > 1 - _END)

    def share(chosen: Booleans) -> float:
        return float(np.log(chosen.mean() + 0.01))

    def height(chosen: Booleans) -> float:
        return float(
            (heights[chosen].clip(0, 1) - 0.5).sum() / (chosen.sum() + 0.01 * len(heights))
        )

    def covered(chosen: Booleans) -> float:
        return len(np.unique(squares[chosen])) / len(np.unique(squares))

    return {
        "floor": share(is_floor),
        "ceiling": share(is_ceiling),
        "tops": share(is_top & is_inner),
        "undersides": share(is_underside & is_inner),
        "upright": share(is_upright),
        "plumb": float(np.log((np.sum(np.abs(cosines) < _PLUMB) + 1) / (is_upright.sum() + 4))),
        "level": float(np.log((np.sum(cosines > SQUARELY) + 1) / (is_top.sum() + 10))),
        "slanting_up": share((cosines > 0.2) & ~is_top),
        "slanting_down": share((cosines < -0.2) & ~is_underside),
        "height_of_tops": height(is_top & is_inner),
        "height_of_undersides": height(is_underside & is_inner),
        "height_of_upright": height(is_upright),
        "covered_by_floor": covered(is_floor),
        "covered_by_ceiling": covered(is_ceiling),
        "covered_by_upright": covered(is_upright),
        "upright_at_bottom": covered(is_upright & (heights < 0.3)),
        "upright_at_top": covered(is_upright & (heights > 0.7)),
        "over_breadth": float(np.log(np.clip((high - low) / spreads[0], 0.5, 20))),
        "over_length": float(np.log(np.clip((high - low) / spreads[1], 0.5, 20))),
    }
