"""An HTML page that holds its 3D views, their data and their script, and may load nothing else."""

import base64
import hashlib
import json
import zlib
from collections.abc import Iterable
from importlib.resources import files
from typing import Any

import numpy as np
from matplotlib import colormaps

from geoscale._html import Markup, markup
from geoscale._types import Floats
from geoscale.plot.figures import DEVIATION_COLORS
from geoscale.plot.shading import view_axes
from geoscale.viewer.parts import Part, Scene

#: Lengths are stored as whole numbers, with this many to the scene's radius.
_STEPS = 2**17
#: The share of the points that may lie beyond each side of the first view.
_CROPPED = 0.005
#: A sensor whose rays are parallel is drawn this many of the scene's radii away.
_AFAR = 2.5
#: Deviations are stored from −100 to 100 % of their limit, with this for none.
_NO_DEVIATION = 127
_RAMP_COLORS = 11


def page(title: str, body: Iterable[object], *, is_report: bool = False) -> str:
    """A whole page. Unless it is a report, which scrolls, its one view fills the window."""
    folder = files(__package__)
    licence, three, script, style = (
        folder.joinpath(name).read_text("utf-8")
        for name in (
            "vendor/three.LICENSE",
            "vendor/three.min.js",
            "data/viewer.js",
            "data/viewer.css",
        )
    )
    script = f"\n/* three.js\n{licence}*/\n{three}\n{script}"
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; "
        f"style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    )
    lines = [
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{markup(title)}</title><style>\n{style}</style></head>",
        f'<body class="{"report" if is_report else "single"}">',
        *map(markup, body),
        f"<script>{script}</script></body></html>\n",
    ]
    return "\n".join(lines)


def view_of(scene: Scene) -> Markup:
    """The element of a 3D view, for the body of a `page`."""
    # With no < in it, no name can end the element that holds the data.
    data = json.dumps(_encoded(scene), allow_nan=False).replace("<", "\\u003c")
    return Markup(
        f'<div class="view"><script type="application/json">{data}</script>'
        "<noscript>The 3D view needs JavaScript.</noscript></div>"
    )


def _encoded(scene: Scene) -> dict[str, Any]:
    """In a frame with y up and z to the front, in which the scene fills the unit ball."""
    axes = view_axes(scene.stance.up, scene.stance.front) * [[1], [-1], [-1]]
    some = np.vstack([part.points[:: 1 + len(part.points) // 10_000] for part in scene.parts])
    low, high = np.quantile(some @ axes.T, (_CROPPED, 1 - _CROPPED), axis=0, method="nearest")
    radius = float(np.linalg.norm(high - low)) / 2 or 1.0
    centre = (low + high) / 2 @ axes
    usual = colormaps[DEVIATION_COLORS](np.linspace(0, 1, _RAMP_COLORS))[:, :3]
    return {
        "parts": [_encoded_part(part, axes, centre, radius, scene.limit) for part in scene.parts],
        "steps": _STEPS,
        "halves": ((high - low) / 2 / radius).tolist(),
        "forward": (axes @ scene.stance.overview).tolist(),
        "isScene": bool(scene.stance.is_scene),
        "coloring": scene.coloring,
        "limit": f"{scene.limit:.2g}" if scene.limit else None,
        "legend": scene.legend,
        "ramp": (usual if scene.ramp is None else scene.ramp).tolist(),
    }


def _encoded_part(
    part: Part, axes: Floats, centre: Floats, radius: float, limit: float
) -> dict[str, Any]:
    arrays: dict[str, Any] = {"position": (part.points - centre) @ axes.T * (_STEPS / radius)}
    if part.normals is not None:
        arrays["normal"] = part.normals @ axes.T * 63
    if part.radii is not None:
        arrays["radius"] = part.radii * (_STEPS / 16 / radius)
    if part.colors is not None:
        arrays["own"] = part.colors * 255
    if part.deviations is not None and limit:
        shares = (100 * part.deviations / limit).clip(-100, 100)
        arrays["deviation"] = np.nan_to_num(shares, nan=_NO_DEVIATION)
    if part.faces is not None:
        arrays["faces"] = part.faces
    sensor = None
    if part.sensor is not None and part.sight is not None:
        place = part.sensor.vector
        place = -_AFAR * place if part.sensor.orthographic else (place - centre) / radius
        sensor = {
            "place": (axes @ place).tolist(),
            "sight": (axes @ part.sight).tolist(),
            "isInferred": part.is_inferred,
        }
    return {
        "name": part.name.encode(errors="backslashreplace").decode(),
        "tint": part.tint,
        "visible": part.visible,
        "sensor": sensor,
        "arrays": {name: _packed(array) for name, array in arrays.items()},
    }


def _packed(array: Floats) -> dict[str, Any]:
    """Whole numbers (n, k) in about a quarter of their bytes.

    Each is replaced by its difference from the one a row above, with the sign in its lowest bit.
    The lowest bytes of all come first, then the next, and so on; and that is deflated.
    """
    numbers = array.reshape(len(array), -1).clip(-(2**29), 2**29 - 1).round().astype(np.int32)
    steps = np.diff(numbers, axis=0, prepend=np.int32(0))
    folded = np.ascontiguousarray((steps << 1) ^ (steps >> 31), "<i4")
    planes = folded.view(np.uint8).reshape(-1, 4).T.tobytes()
    return {"width": numbers.shape[1], "bytes": base64.b64encode(zlib.compress(planes, 3)).decode()}
