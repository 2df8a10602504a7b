"""The page of photometric stereo, whose light follows the pointer."""

import base64
import json
from io import BytesIO
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from geoscale._html import Markup
from geoscale.io.photos import displayed
from geoscale.viewer.report import Verdict, facts, note, report
from geoscale.viewer.wording import sentence

if TYPE_CHECKING:
    from geoscale.reflectance.photometric.result import PhotometricStereo

#: The page's pictures have at most this many pixels a side.
_MOST_SIDE = 2048
#: The ways to show the object, in the order that the script numbers them.
_MODES = "As photographed", "Shape alone", "Polished", "Normals", "Albedo"


def relighting_report(found: "PhotometricStereo") -> str:
    verdict = None if found else Verdict("bad", "Not trusted", sentence(f"Here {found.reason}"))
    is_near = np.isfinite(found.lamp_distance)
    pairs = [
        ("Photographs", len(found.lamps) - len(found.left_out)),
        ("Left out", ", ".join(f"no. {number + 1}" for number in found.left_out) or "none"),
        ("Error of a typical normal", f"about {np.degrees(found.uncertainty):.1f}°"),
        ("Lamps", f"{found.lamp_distance:.1f} picture widths away" if is_near else "distant"),
    ]
    hint = note("Move the pointer over the picture, or press the arrow keys, to move the light.")
    return report("Relighting", verdict, [_picture(found), hint, facts(pairs)])


def _picture(found: "PhotometricStereo") -> Markup:
    harmonics = found._harmonics
    normals = np.round(255 * found.normal_map.colors()).astype(np.uint8)
    planes = [*np.moveaxis(harmonics.levels, -1, 0), normals, displayed(found.albedo, 1.0)]
    data = {
        "planes": [_address(plane) for plane in planes],
        "scales": (255 * harmonics.scales).tolist(),
        "offsets": harmonics.offsets.tolist(),
        "lowest": float(np.min(-found._relighting.directions[:, 2])),
    }
    options = "".join(f"<option>{mode}</option>" for mode in _MODES)
    return Markup(
        f'<div class="relighting"><script type="application/json">{json.dumps(data)}</script>'
        f"<p><label>Show <select>{options}</select></label> <output></output></p>"
        '<canvas tabindex="0" aria-label="The object under a light that can be moved" '
        'style="display:block;height:75vh;width:100%;object-fit:contain;touch-action:none">'
        "</canvas><noscript>Relighting needs JavaScript.</noscript></div>"
    )


def _address(plane: NDArray[Any]) -> str:
    image, stream = Image.fromarray(np.ascontiguousarray(plane)), BytesIO()
    image.thumbnail((_MOST_SIDE, _MOST_SIDE))
    image.save(stream, "JPEG", quality=95, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(stream.getvalue()).decode()}"
