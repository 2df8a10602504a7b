"""A scene as the JSON that the viewer's script reads."""

import base64
import zlib
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps

from geoscale._tables import sphere_points
from geoscale._types import Floats
from geoscale.plot.figures import DEVIATION_COLORS
from geoscale.plot.shading import view_axes
from geoscale.viewer.parts import Marker, Part, Scene

#: Places are stored as whole numbers, with this many to the scene's radius.
_STEPS = 2**17
#: Deviations are stored as whole numbers, with this many to the colours' limit.
_DEVIATION_STEPS = 1000
#: The share of the points that may lie beyond each side of the first view.
_CROPPED = 0.005
#: The outline is found from about this many points of the clouds, and of each mesh.
_SAMPLED = 50_000
#: The directions in which the outline has its outermost point.
_DIRECTIONS = 150
#: The box of the rest is widened by this share, which takes in an object's own thin edges.
_MARGIN = 0.05
#: A sensor whose rays are parallel is drawn this many of the scene's radii away.
_AFAR = 2.5
#: The bands of the usual colours. An odd number has one for no deviation.
_RAMP_COLORS = 101


class ViewFrame(NamedTuple):
    """A frame with y up and z to the front, in which the scene fills the unit ball."""

    axes: Floats  #: (3, 3) rows, in the scene's frame
    centre: Floats
    radius: float

    def places(self, points: Floats) -> Floats:
        return (points - self.centre) @ self.axes.T / self.radius


def encoded(scene: Scene) -> dict[str, Any]:
    axes = view_axes(scene.stance.up, scene.stance.front) * [[1], [-1], [-1]]
    outline = _outline(scene.parts, axes)
    low, high = (outline @ axes.T).min(axis=0), (outline @ axes.T).max(axis=0)
    frame = ViewFrame(axes, (low + high) / 2 @ axes, float(np.linalg.norm(high - low)) / 2 or 1.0)
    places = [marker.place for marker in scene.markers]
    return {
        "parts": [_encoded_part(part, frame, scene.limit) for part in scene.parts],
        "markers": [_encoded_marker(marker, frame) for marker in scene.markers],
        "axes": axes.tolist(),
        "centre": frame.centre.tolist(),
        "radius": frame.radius,
        "steps": _STEPS,
        "unit": scene.unit,
        "isNumbered": scene.is_numbered,
        "halves": ((high - low) / 2 / frame.radius).tolist(),
        "outline": frame.places(np.vstack([outline, *places])).round(4).tolist(),
        "forward": (axes @ scene.stance.overview).tolist(),
        "isScene": bool(scene.stance.is_scene),
        "coloring": scene.coloring,
        "scale": _encoded_scale(scene) if scene.limit else None,
    }


def _outline(parts: list[Part], axes: Floats) -> Floats:
    """The outermost points that a view is fitted to. Strays and what is set aside do not count."""
    wanted = [part for part in parts if part.visible or part.role != "plain"] or parts
    step = 1 + sum(len(part.points) for part in wanted if part.faces is None) // _SAMPLED
    clouds = [part.points[::step] for part in wanted if part.faces is None]
    # A drawn model may have one vertex at a corner, and thousands on a fillet.
    meshes = [part.points for part in wanted if part.faces is not None]
    points = np.vstack([np.empty((0, 3)), *clouds]) @ axes.T
    if len(points):
        box = np.quantile(points, (_CROPPED, 1 - _CROPPED), axis=0, method="nearest")
        margin = _MARGIN * (box[1] - box[0])
        points = points.clip(box[0] - margin, box[1] + margin)
    points = np.vstack([points @ axes, *(each[:: 1 + len(each) // _SAMPLED] for each in meshes)])
    directions = np.vstack([axes, -axes, sphere_points(_DIRECTIONS)])
    return points[np.unique([np.argmax(points @ direction) for direction in directions])]


def _encoded_scale(scene: Scene) -> dict[str, Any]:
    usual = colormaps[DEVIATION_COLORS](np.linspace(0, 1, _RAMP_COLORS))[:, :3]
    ramp = usual if scene.ramp is None else scene.ramp
    return {
        "limit": float(scene.limit),
        "steps": _DEVIATION_STEPS,
        "title": scene.legend,
        "ticks": list(map(float, scene.ticks)),
        "unknown": scene.unknown,
        "ramp": np.round(255 * ramp).astype(int).tolist(),
    }


def _encoded_marker(marker: Marker, frame: ViewFrame) -> dict[str, Any]:
    return {
        "label": marker.label,
        "status": marker.status,
        "place": frame.places(marker.place).tolist(),
        "radius": float(marker.radius / frame.radius),
        "normal": None if marker.normal is None else (frame.axes @ marker.normal).tolist(),
    }


def _encoded_part(part: Part, frame: ViewFrame, limit: float) -> dict[str, Any]:
    arrays: dict[str, Any] = {"position": frame.places(part.points) * _STEPS}
    if part.normals is not None:
        arrays["normal"] = part.normals @ frame.axes.T * 63
    if part.radii is not None:
        arrays["radius"] = part.radii * (_STEPS / 16 / frame.radius)
    if part.colors is not None:
        arrays["own"] = part.colors * 255
    if part.deviations is not None and limit:
        arrays["deviation"] = np.nan_to_num(part.deviations / limit * _DEVIATION_STEPS)
        arrays["known"] = 1.0 - np.isnan(part.deviations)
    if part.faces is not None:
        arrays["faces"] = part.faces
    return {
        "name": part.name.encode(errors="backslashreplace").decode(),
        "tint": part.tint,
        "visible": part.visible,
        "role": part.role,
        "sensor": _encoded_sensor(part, frame),
        "arrays": {name: _packed(array) for name, array in arrays.items()},
    }


def _encoded_sensor(part: Part, frame: ViewFrame) -> dict[str, Any] | None:
    if part.sensor is None or part.sight is None:
        return None
    vector = part.sensor.vector
    place = -_AFAR * frame.axes @ vector if part.sensor.orthographic else frame.places(vector)
    return {
        "place": place.tolist(),
        "sight": (frame.axes @ part.sight).tolist(),
        "isInferred": part.is_inferred,
    }


def _packed(array: Floats) -> dict[str, Any]:
    """Whole numbers (n, k) in about a quarter of their bytes.

    Each is replaced by its difference from the one a row above, with the sign in its lowest bit.
    The lowest bytes of all come first, then the next, and so on; and that is deflated.
    """
    rows = array if array.ndim > 1 else array[:, None]
    numbers = rows.clip(-(2**29), 2**29 - 1).round().astype(np.int32)
    steps = np.diff(numbers, axis=0, prepend=np.int32(0))
    folded = np.ascontiguousarray((steps << 1) ^ (steps >> 31), "<i4")
    planes = folded.view(np.uint8).reshape(-1, 4).T.tobytes()
    return {"width": numbers.shape[1], "bytes": base64.b64encode(zlib.compress(planes, 3)).decode()}
