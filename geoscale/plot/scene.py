"""The pictures of a room's layout and boxes, and of a photograph's parse."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from skimage.segmentation import find_boundaries

from geoscale._types import Floats, Integers
from geoscale.normals.prediction import as_photo, exposed
from geoscale.plot.figures import panels, show
from geoscale.queries.camera import Camera
from geoscale.queries.pinhole import camera_of
from geoscale.scene.facets import Parse
from geoscale.scene.gravity.inputs import normals_of, whole_surface
from geoscale.scene.gravity.vertical import Placed
from geoscale.scene.layouts.drawing import Footprint, draw_numbers, draw_plan
from geoscale.scene.layouts.labels import Labeller
from geoscale.scene.layouts.room import Layout
from geoscale.scene.objects.furniture import Box
from geoscale.surface.transforms import apply

#: The corners of a box that share an edge, and those round its bottom.
_EDGES = [(a, a | bit) for a in range(8) for bit in (1, 2, 4) if not a & bit]
_BOTTOM = [0, 2, 6, 4]
#: The height of a box's number, over that of the picture.
_NUMBER = 0.04
#: The planes whose textures are shown.
_TEXTURES = 4
#: About how many of a scan's points are drawn on a plan.
_PLAN_POINTS = 6000


def draw_layout(room: Layout, boxes: Sequence[Box] = (), photo: Any = None) -> Figure:
    """The floor plan; and for one camera's frame, the empty room and the boxes over its picture.

    Examples
    --------
    >>> import geoscale as gs
    >>> room = gs.scene.layout(gs.synthetic.furnished_room(2).scan(shape=(120, 160)))
    >>> len(draw_layout(room, gs.scene.boxes(room)).axes)
    3
    """
    plan, labels, survey = room.plan, room.labels, room.shell.scanned
    figure, axes = panels(1, 1 if labels is None else 3, "", 8 if labels is None else 5.6)
    points = survey.cells.points[np.abs(survey.cells.normals[:, 2]) < 0.5]
    points = apply(room.transform @ np.linalg.inv(survey.upright_from_scene), points)
    points = points[:: 1 + len(points) // _PLAN_POINTS, :2]
    footprints = [
        Footprint(apply(room.transform, box.corners)[_BOTTOM, :2], _color(number), not box)
        for number, box in enumerate(boxes)
    ]
    draw_plan(axes[-1], plan._drawing._replace(boxes=footprints, points=points))
    axes[-1].set_title("from above", fontsize=10)
    scan = whole_surface(survey.scans[0])
    if labels is not None and (camera := camera_of(scan)) is not None:
        picture = _picture(survey.scans[0]) if photo is None else exposed(as_photo(photo)) / 255
        show(axes[0], _tinted(picture, labels), "floor, ceiling and walls, seen or hidden")
        show(axes[1], picture, "boxes; dashed if guessed")
        _draw_boxes(axes[1], boxes, camera)
    return figure


def draw_parse(photo: Any, found: Parse) -> Figure:
    """A photograph's planes, and the textures of the largest seen square on.

    Examples
    --------
    >>> import geoscale as gs
    >>> normals = gs.NormalMap.from_surface(gs.synthetic.furnished_room(2).scan(shape=(120, 160)))
    >>> len(draw_parse(normals.colors(), gs.scene.parse(normals.colors(), normals=normals)).axes)
    6
    """
    figure, axes = panels(2, 1 + _TEXTURES // 2, "")
    picture, outlines = exposed(as_photo(photo)) / 255, find_boundaries(found.labels)[..., None]
    show(axes[0], _tinted(picture, found.labels), "planes")
    show(axes[3], found.normals.colors() * ~outlines, "normals (red: right, green: up)")
    for number, panel in enumerate(axes[1:3] + axes[4:]):
        panel.set_axis_off()
        for plane in found.planes[number : number + 1]:
            show(panel, plane.texture, f"plane {number}, {plane.kind}")
            panel.title.set_color(_color(number))
    return figure


def _color(numbers: Any) -> Any:
    return colormaps["tab10"](numbers % 10)


def _line(number: int, box: Box) -> dict[str, Any]:
    return {"color": _color(number), "linestyle": "-" if box else "--"}


def _picture(placed: Placed) -> Floats:
    """A range image's colours, or else its shading."""
    scan = whole_surface(placed)
    assert scan.grid is not None
    if scan.colors is None:
        values = (
            (0.55 + 0.4 * normals_of(placed) @ (0.4, -0.6, -0.7)).clip(0, 1)[:, None].repeat(3, 1)
        )
    else:
        values = scan.colors / np.iinfo(scan.colors.dtype).max
    return values[scan.grid] * (scan.grid >= 0)[..., None]


def _tinted(picture: NDArray[Any], labels: Integers) -> Floats:
    tinted = np.where((labels >= 0)[..., None], (picture + _color(labels)[..., :3]) / 2, picture)
    return np.where(find_boundaries(labels)[..., None], 1.0, tinted)


def _draw_boxes(axes: Axes, boxes: Sequence[Box], camera: Camera) -> None:
    """Each box's number is amid what the picture shows of its edges."""
    axes.autoscale(False)
    size = np.array([axes.get_xlim()[1], axes.get_ylim()[0]])
    middles = {}
    for number, box in enumerate(boxes):
        starts, ends = box.corners[np.transpose(_EDGES)]
        # In steps, since an edge may pass behind the camera.
        places = camera.project(np.linspace(starts, ends, 12).reshape(-1, 3)).reshape(12, -1, 2)
        places[np.abs(places) > 1e6] = np.nan
        axes.plot(places[..., 1], places[..., 0], linewidth=1.3, **_line(number, box))
        pixels = places[..., ::-1].reshape(-1, 2)
        shown = pixels[((pixels >= 0) & (pixels <= size)).all(axis=1)]
        if len(shown):
            middles[number] = shown.mean(axis=0)
    draw_numbers(axes, middles, list(map(_color, range(len(boxes)))), Labeller(_NUMBER * size[1]))
