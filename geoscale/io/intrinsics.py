"""Camera intrinsics from a 3×3 text file, or from the JSON of the usual tools."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.io.lenses import REMEDY, distortion_in, mentions_lens
from geoscale.io.matrices import read_matrix
from geoscale.io.names import key_of
from geoscale.io.storage import blamed_on_format, naming, read_text, stem_of, suffix_of
from geoscale.surface.camera import as_camera
from geoscale.units import METRES, unit_named

Shape = tuple[int, ...]
#: A JSON object, with its keys in lower case and without punctuation.
Entry = dict[str, Any]

#: The keys under which a camera may be nested, in the order of preference.
_NESTS = "depthintrinsics", "depth", "intrinsic", "intrinsics", "camera"
#: The keys of a matrix: Open3D's and Apple's, BOP's, OpenCV's, ROS's and Record3D's, and others'.
_MATRICES = "intrinsicmatrix", "camk", "cameramatrix", "mtx", "k", "intrinsics", "intrinsic"
#: The keys of fx, fy, cx and cy: most tools', RealSense's and nerfstudio's.
_PINHOLES = ("fx", "fy", "cx", "cy"), ("fx", "fy", "ppx", "ppy"), ("flx", "fly", "cx", "cy")
_HEIGHTS_AND_WIDTHS = ("height", "width"), ("h", "w"), ("imageheight", "imagewidth")
#: The keys of a width and a height together.
_SIZES = "intrinsicmatrixreferencedimensions", "resolution", "imagesize"
_SCALES = "depthscale", "depthunit", "depthunits", "depthfactor", "factordepth", "scale"
#: No camera counts in steps of this many millimetres, so a scale so large is values to the metre.
_LEAST_DIVISOR = 100
#: The rows and columns of an iPhone's depth image, and of the photograph that its matrix is for.
_PHONES: dict[Shape, Shape] = {(192, 256): (1440, 1920), (256, 192): (1920, 1440)}
#: A principal point that is further from the middle than by this factor is another image's.
_OFF_CENTRE = 1.4
#: It is the middle of a resized image if its factors along the two axes agree within this share.
_ALIKE = 0.06


class Intrinsics(NamedTuple):
    matrix: Floats
    shape: Shape | None = None  #: the rows and columns that the file says it is for
    distortion: Floats | None = None  #: k1, k2, p1, p2 and k3 to k6
    depth_scale: float | None = None  #: values per unit of length; NaN if the file is ambiguous
    unit: str | None = None  #: that unit, if the file states it


def read_intrinsics(path: Path, image: Path, shape: Shape | None = None) -> Intrinsics:
    """The camera of `image`, scaled to its `shape`. Its number or shape picks one of many.

    In place of a file's name there may be four numbers: `fx,fy,cx,cy`.
    """
    with naming(path):
        if re.fullmatch(r"([0-9]+\.?[0-9]*,){3}[0-9]+\.?[0-9]*", str(path)) and not path.exists():
            return Intrinsics(for_image(_pinhole(*map(float, str(path).split(","))), shape))
        if suffix_of(path) != ".json":
            if mentions_lens(read_text(path)):
                raise InputError(f"it states distortion, which is read only from JSON; or {REMEDY}")
            matrix = as_camera(read_matrix(path, [(3, 3), (4, 4)])[:3, :3])
            return Intrinsics(for_image(matrix, shape))
        errors = TypeError, AttributeError, RecursionError, OverflowError
        with blamed_on_format("camera JSON", *errors):
            tree = json.loads(read_text(path), object_hook=_with_folded_keys)
            entry = _entry(tree, key_of(stem_of(image)).lstrip("0") or "0", shape)
            matrix = for_image(_matrix(entry), shape, _shape(entry))
            lens = {key: each for key, each in entry.items() if not _is_matrix(key, each)}
            return Intrinsics(matrix, _shape(entry), distortion_in(lens), *_scale(entry))


def for_image(matrix: Floats, shape: Shape | None, made_for: Shape | None = None) -> Floats:
    """A camera for an image of (rows, cols), though it was made for one of another size."""
    if shape is None:
        return matrix
    made_for = made_for or _implied_shape(matrix, shape)
    down, across = np.divide(shape, made_for)
    if abs(across * made_for[0] - shape[0]) >= 1:
        raise InputError(f"the image has {shape} pixels, but the camera is for {made_for}")
    # Pixel centres are at whole numbers, so the corner that stays in place is at −½.
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]]) @ matrix


def _implied_shape(matrix: Floats, shape: Shape) -> Shape:
    """The image's own, unless the principal point is the middle of a larger or smaller one."""
    implied = 2 * matrix[1::-1, 2] + 1
    if shape in _PHONES and np.allclose(implied, _PHONES[shape], _ALIKE):
        return _PHONES[shape]
    low, high = sorted(implied / shape)
    is_smaller = matrix[:2, 2].min() > 0 and high < min(1 / _OFF_CENTRE, (1 + _ALIKE) * low)
    if low > _OFF_CENTRE or is_smaller:
        raise InputError(
            f"the image has {shape[1]} × {shape[0]} pixels, but the camera's centre is that of "
            f"about {implied[1]:.0f} × {implied[0]:.0f}; give it as JSON, with the 'width' and "
            "'height' that it is for"
        )
    return shape


def _with_folded_keys(entry: Entry) -> Entry:
    return {key_of(key): value for key, value in entry.items()}


def _is_matrix(key: str, value: Any) -> bool:
    numbers = value.get("data") if isinstance(value, dict) else value
    sizes = (9, 16) if key == "k" else (4, 9, 16)
    return key in _MATRICES and isinstance(numbers, list) and np.size(numbers) in sizes


def _is_camera(value: Any) -> bool:
    return isinstance(value, dict) and any(
        key in ("fx", "flx") or _is_matrix(key, each) for key, each in value.items()
    )


def _entry(tree: Entry, frame: str, shape: Shape | None) -> Entry:
    """The camera's own keys, over those of the entries that it is nested in."""
    shared = {key: value for key, value in tree.items() if not _is_camera(value)}
    if _is_camera(tree):
        return shared
    for key in (*_NESTS, frame):
        if isinstance(tree.get(key), dict):
            outer = {name: value for name, value in shared.items() if name not in ("scale", key)}
            return outer | _entry(tree[key], frame, shape)
    # The RealSense Viewer lists a camera for each resolution.
    for stem in (key[:-2] for key in tree if re.fullmatch(r"rectified\d+fx", key)):
        entry = {key.removeprefix(stem): tree[key] for key in tree if key.startswith(stem)}
        if _shape(entry) == shape:
            return entry
    raise InputError(
        "it has no 'intrinsic_matrix', 'camera_matrix', 'cam_K', 'K' or 'fx', and no entry for "
        f"frame {frame} or for an image of this size"
    )


def _pinhole(fx: float, fy: float, cx: float, cy: float, skew: float = 0.0) -> Floats:
    return as_camera([[fx, skew, cx], [0.0, fy, cy], [0.0, 0.0, 1.0]])


def _matrix(entry: Entry) -> Floats:
    for key in _MATRICES:
        if key in entry and _is_matrix(key, value := entry[key]):
            return _from_numbers(np.ravel(value["data"] if isinstance(value, dict) else value))
    for keys in _PINHOLES:
        if all(key in entry for key in keys):
            fx, fy, cx, cy = (float(entry[key]) for key in keys)
            # nerfstudio has pixel centres at halves.
            half = 0.5 * ("flx" in keys)
            return _pinhole(fx, fy, cx - half, cy - half, entry.get("skew", 0))
    raise InputError("beside 'fx' it needs 'fy', and 'cx' and 'cy' or 'ppx' and 'ppy'")


def _from_numbers(numbers: Floats) -> Floats:
    """Kalibr lists fx, fy, cx and cy. Open3D and Apple list a matrix by columns, others by rows."""
    if len(numbers) == 4:
        return _pinhole(*numbers)
    side = round(len(numbers) ** 0.5)
    matrix = numbers.astype(float).reshape(side, side)[:3, :3]
    return as_camera(matrix.T if matrix[2, :2].any() else matrix)


def _shape(entry: Entry) -> Shape | None:
    if any(entry.get("roi", {}).get(key) for key in ("xoffset", "yoffset")):
        raise InputError("its 'roi' crops the image; give the matrix of the cropped image")
    for size in (*(entry[key] for key in _SIZES if key in entry), entry):
        if isinstance(size, list) and len(size) == 2:
            size = {"width": size[0], "height": size[1]}
        for rows, cols in _HEIGHTS_AND_WIDTHS if isinstance(size, dict) else ():
            # Open3D's size is −1 where it has none.
            if min(shape := (int(size.get(rows, 0)), int(size.get(cols, 0)))) > 0:
                return shape
    return None


def _scale(entry: Entry) -> tuple[float | None, str | None]:
    """BOP and RealSense multiply a value by their scale, and Open3D and others divide."""
    key = next((key for key in _SCALES if entry.get(key) is not None), None)
    if key is None:
        return None, None
    if unit := unit_named(str(entry[key])):
        return 1 / METRES[unit], "m"
    if not 0 < (scale := float(entry[key])) < np.inf:
        raise InputError(f"its depth scale must be a positive number, not {scale}")
    if key == "scale" and scale < _LEAST_DIVISOR:  # as likely that of the image's size
        return None, None
    if "camk" in entry:
        return 1 / scale, "mm"
    if scale <= 1:
        return 1 / scale, "m" if scale <= 1 / _LEAST_DIVISOR else None
    if scale >= _LEAST_DIVISOR:
        return scale, "m"
    return scale if "intrinsicmatrix" in entry else np.nan, None
