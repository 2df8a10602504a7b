"""The picture of a recognition: what each model explains, and the whole models in their places."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from skimage.measure import find_contours

from geoscale._tables import joined
from geoscale._types import Floats
from geoscale.alignment.frames.drawing import skin_of
from geoscale.alignment.frames.photograph import photograph_of
from geoscale.alignment.models.whole import Whole
from geoscale.features.described import describe
from geoscale.io.conversion import SurfaceLike
from geoscale.plot.assembly import scan_color
from geoscale.plot.figures import PLAIN_COLOR, panels, show
from geoscale.plot.scans import title_of
from geoscale.plot.shading import Canvas, Splats
from geoscale.plot.upright import upright
from geoscale.queries.camera import Camera
from geoscale.queries.depth_buffer import DepthBuffer, draw_triangles
from geoscale.queries.pinhole import camera_of
from geoscale.recognition.library import Library
from geoscale.recognition.result import Detection, Recognition
from geoscale.scene.gravity.vertical import Placed
from geoscale.surface.transforms import apply, inverted, normalised

#: The height of a label, as a share of the picture's.
_LINE = 0.06
#: A label has at most so many of a name's last letters.
_LETTERS = 16


def draw_recognition(scene: SurfaceLike, library: Library, found: Recognition) -> Figure:
    """What each detection explains, and the whole models in their places.

    A frame that has a photograph gets each model's outline on that.

    Parameters
    ----------
    scene : SurfaceLike
    library : Library
    found : Recognition
        Of that library in that scene.

    Examples
    --------
    >>> import geoscale as gs
    >>> scene = gs.read("data_samples/pebble_055.ply")
    >>> library = gs.Library({"pebble": "data_samples/pebble_000.ply"})
    >>> figure = gs.plot.draw_recognition(scene, library, gs.recognize(scene, library))
    >>> figure.axes[1].get_title()
    'the models in place'
    """
    heading = textwrap.fill(f"Nothing found: {found.reason}", 45) if found.reason else ""
    figure, axes = panels(1, 3 if found else 1, heading)
    features = describe(scene)
    scene = features.surface
    canvas, colors = Canvas.of(features), np.tile(PLAIN_COLOR, (len(scene.samples.areas), 1))
    for number, each in enumerate(found):
        colors[scene.nearest_samples[np.isin(scene.indices, each.indices)]] = scan_color(number)
    camera, photo = camera_of(scene), photograph_of(scene)
    if camera is None or photo is None:
        canvas.paint(axes[0], colors, title_of(scene, "the scene"))
        places = [canvas.place(each.points)[:, :2] for each in found]
    else:
        show(axes[0], photo, title_of(scene, "the scene"))
        places = [_outline(axes[0], camera, library, *each) for each in enumerate(found)]
    if not found:
        return figure
    _label(axes[0], places, [each.name for each in found])
    figure.set_figwidth(1.25 * figure.get_figwidth())
    axes[0].get_gridspec().set_width_ratios((1.75, 1, 1))  # type: ignore[union-attr]
    models = {model.name: model for model in library.models}
    parts = [
        canvas.splats._replace(radii=canvas.splats.radii * (colors == PLAIN_COLOR).all(axis=1))
    ]
    for each in found:
        model = models[each.name]
        parts.append(
            Splats.of(model.space.original.samples, each.transform @ inverted(model.resizing))
        )
    tints = [PLAIN_COLOR, *map(scan_color, range(len(found)))]
    colors = np.repeat(tints, [len(part.points) for part in parts], axis=0)
    stance, forward = upright([Placed(features)]), normalised(canvas.axes[2])
    views = {"the models in place": forward, "from higher up": forward - 0.9 * stance.up}
    for panel, (title, direction) in zip(axes[1:], views.items(), strict=True):
        Canvas.facing(joined(parts), stance, direction).paint(panel, colors, title)
    return figure


def _outline(axes: Axes, camera: Camera, library: Library, number: int, found: Detection) -> Floats:
    """Draw a model's whole outline on the photograph, and return its (n, 2) columns and rows."""
    model = next(each for each in library.models if each.name == found.name)
    skin, buffer = skin_of(Whole.of(model)), DepthBuffer.empty(camera.shape)
    pose = camera.camera_from_mesh @ found.transform @ inverted(model.resizing)
    matrix = camera.matrix
    draw_triangles(buffer, apply(pose, skin.vertices), skin.faces, matrix, np.linalg.inv(matrix))
    lines = [each[:, ::-1] for each in find_contours(np.isfinite(buffer.depths), 0.5)]
    for color, width in (("white", 2.2), (scan_color(number), 1.2)):
        axes.add_collection(LineCollection(lines, colors=color, linewidths=width), autolim=False)
    return np.concatenate([*lines, camera.project(found.points[:1])[:, ::-1]])


def _label(axes: Axes, places: list[Floats], names: list[str]) -> None:
    """In the margin on each thing's side, with a line to its nearest place."""
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    centres = np.array([each.mean(axis=0) for each in places])
    for side, numbers in enumerate(np.array_split(np.argsort(centres[:, 0]), 2)):
        x = (left, right)[side] + (right - left) * (-0.02, 0.02)[side]
        gap = min(_LINE, 1 / max(len(numbers), 1)) * (bottom - top)
        y = top - gap / 2
        for rank, number in enumerate(numbers[np.argsort(centres[numbers, 1])]):
            y = min(max(centres[number, 1], y + gap), bottom - gap * (len(numbers) - rank - 0.5))
            nearest = places[number][np.linalg.norm(places[number] - (x, y), axis=1).argmin()]
            name = names[number][-_LETTERS:].encode(errors="replace").decode()
            axes.annotate(
                f"{number + 1} {name}",
                nearest,
                (x, y),
                ha=("right", "left")[side],
                va="center",
                size=min(8, 160 / len(numbers)),
                parse_math=False,
                annotation_clip=False,
                arrowprops={
                    "arrowstyle": "-",
                    "color": scan_color(number),
                    "lw": 0.7,
                    "relpos": (1 - side, 0.5),
                },
            )
