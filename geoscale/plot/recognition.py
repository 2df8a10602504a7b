"""The picture of a recognition: what each model explains, and the whole models in their places."""

import textwrap

import numpy as np
from matplotlib.figure import Figure

from geoscale._tables import joined
from geoscale.features.described import describe
from geoscale.io.conversion import SurfaceLike
from geoscale.plot.assembly import scan_color
from geoscale.plot.figures import PLAIN_COLOR, panels
from geoscale.plot.scans import title_of
from geoscale.plot.shading import Canvas, Splats
from geoscale.plot.upright import upright
from geoscale.recognition.library import Library
from geoscale.recognition.result import Recognition
from geoscale.scene.gravity.vertical import Placed
from geoscale.surface.transforms import inverted, normalised


def draw_recognition(scene: SurfaceLike, library: Library, found: Recognition) -> Figure:
    """What each detection explains, and the whole models in their places.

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
        col, row, _ = canvas.place(each.points.mean(axis=0))
        label, box = (
            each.name[-20:].encode(errors="replace").decode(),
            {"fc": "w", "alpha": 0.7, "lw": 0, "pad": 1},
        )
        axes[0].text(col, row, label, ha="center", size=8, parse_math=False, bbox=box)
    canvas.paint(axes[0], colors, title_of(scene, "the scene"))
    if not found:
        return figure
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
