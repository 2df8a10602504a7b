"""The lamps of some photographs, from an RTI `.lp` file or from DiLiGenT's lists."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from geoscale._threads import parallel_map
from geoscale._types import AnyPath, Floats
from geoscale.errors import InputError
from geoscale.io.photos import read_photo
from geoscale.io.pictures import upright
from geoscale.io.storage import naming, read_text
from geoscale.reflectance.rendering.lights import PointLights

#: Both kinds of file have x to the right, y up and z towards the camera.
_TO_OUR_AXES = np.array([1.0, -1.0, -1.0])
#: The Exif orientations that are not their own inverse.
_UNDOING = {6: 8, 8: 6}
#: DiLiGenT's file of directions.
DIRECTIONS = "light_directions.txt"
#: DiLiGenT's file of intensities.
INTENSITIES = "light_intensities.txt"
#: DiLiGenT's file of the photographs' names.
NAMES = "filenames.txt"
#: The pattern of a number, with a place for its decimal mark.
_NUMBER = r"[-+]?(?:\d+(?:{0}\d*)?|{0}\d+)(?:[eE][-+]?\d+)?"
#: A row is perhaps a name, and then three numbers: with decimal points, or with decimal commas
#: where commas do not part them.
_ROWS = [
    re.compile(r"(?:(.*?){1})?({0}){1}({0}){1}({0})".format(_NUMBER.format(mark), gap))
    for mark, gap in ((r"\.", r"[\s;]+"), (",", r"[\s;]+"), (r"\.", r"\s*,\s*"))
]


def read_lamps(path: AnyPath, photos: Sequence[AnyPath]) -> list[PointLights]:
    """A lamp for each of some photographs, from lines of `name x y z` or of `x y z`.

    x is right, y up and z towards the camera. Lamps are matched to the photographs by name, in any
    folder, suffix and letter case; if none of the names match, by order. They hold for the stored
    pixels, so they are turned upright with the first photograph by its Exif orientation. Beside a
    `light_directions.txt`, `filenames.txt` gives the names and `light_intensities.txt` the RGB
    intensities.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "dome.lp").write_text("2\\na.jpg 0 0.6 0.8\\nb.jpg 0.6 0 0.8\\n")
    ...     read_lamps(Path(folder, "dome.lp"), ["a.tif"])
    [<PointLights towards [[0.0, -0.6, -0.8]]>]
    """
    names, directions = _rows(path := Path(path))
    intensities: Floats = np.ones(directions.shape)
    if path.name.lower() == DIRECTIONS:
        if (beside := path.with_name(INTENSITIES)).exists():
            intensities = _rows(beside)[1]
        if not names and (beside := path.with_name(NAMES)).exists():
            with naming(beside):
                names = [line.strip() for line in read_text(beside).splitlines() if line.strip()]
    with naming(path):
        if len(intensities) != len(directions) or len(names) not in (0, len(directions)):
            raise InputError(
                f"its {len(directions)} lamps are not as many as the lists beside it have"
            )
        rows = _matched(names, photos)
        if rows is None:
            rows = list(range(len(directions)))
        if len(rows) != len(photos):
            kind = "none of whose names match" if names else "without names"
            raise InputError(
                f"it has {len(rows)} lamps {kind}, for {len(photos)} photographs; to go by their "
                "order they must be as many"
            )
        turn = _turn(_orientation(Path(photos[0])))
        directions = directions * _TO_OUR_AXES @ turn.T + 0.0
        return [PointLights(directions[row], intensities[row]) for row in rows]


def read_photos(paths: Sequence[AnyPath]) -> list[NDArray[Any]]:
    """The photographs of a fixed camera, all turned as the first is by its Exif orientation.

    A camera that points down gives each picture whatever orientation its sensor happens to feel.

    Examples
    --------
    >>> len(read_photos([f"data_samples/photometric/{number}.png" for number in (1, 2, 3)]))
    3
    """
    photos = parallel_map(read_photo, paths)
    orientations = [_orientation(Path(path)) for path in paths]
    return [
        np.ascontiguousarray(upright(upright(photo, _UNDOING.get(own, own)), orientations[0]))
        for photo, own in zip(photos, orientations, strict=True)
    ]


def _orientation(path: Path) -> int:
    """As Exif numbers it. A name that is no picture's has that of an upright one."""
    from PIL import ExifTags, Image

    with suppress(OSError, ValueError):
        if path.suffix.lower() in (".tif", ".tiff"):
            with tifffile.TiffFile(path) as file:
                return int(file.pages.first.tags.valueof(ExifTags.Base.Orientation, 1))
        with Image.open(path, formats=["JPEG", "PNG"]) as image:
            exif = Image.Exif()
            exif.load(image.info.get("exif", b""))
            return int(exif.get(ExifTags.Base.Orientation, 1))
    return 1


def _turn(orientation: int) -> Floats:
    """(3, 3) what setting a picture upright does to directions."""
    stored = upright(np.moveaxis(np.indices((2, 2))[::-1], 0, -1), orientation)
    turn = np.eye(3)
    turn[:2, :2] = stored[0, 1] - stored[0, 0], stored[1, 0] - stored[0, 0]
    return turn


def _rows(path: Path) -> tuple[list[str], Floats]:
    """The names, if every row has one, and the numbers (n, 3)."""
    names, rows, promised = [], list[list[float]](), None
    with naming(path):
        for number, line in enumerate(read_text(path).replace("−", "-").splitlines(), 1):
            line = line.replace('"', "").strip(" \t,;")
            if not line or line.startswith("#"):
                continue
            if found := next(filter(None, (row.fullmatch(line) for row in _ROWS)), None):
                names.append(found[1])
                rows.append([float(field.replace(",", ".")) for field in found.groups()[1:]])
            elif rows:
                raise InputError(f"line {number} does not end in three numbers: {line[:80]!r}")
            elif line.isdecimal():
                promised = int(line)
            elif (axes := re.findall(r"\b[xyz]\b", line.lower())) not in ([], list("xyz")):
                raise InputError(f"its header has the axes {', '.join(axes)}; they must be x, y, z")
        if not rows or promised not in (None, len(rows)):
            raise InputError(
                f"it has {len(rows)} lamps" + f", and promises {promised}" * bool(promised)
            )
        if any(names) and not all(names):
            raise InputError("only some of its rows have a name")
    return list(filter(None, names)), np.array(rows)


def _matched(names: list[str], photos: Sequence[AnyPath]) -> list[int] | None:
    """Each photograph's row, or None if no name matches. Names may be from any system."""
    stems = [PureWindowsPath(name).stem.casefold() for name in names]
    if not any(Path(photo).stem.casefold() in stems for photo in photos):
        return None
    rows = []
    for photo in map(Path, photos):
        if (count := stems.count(photo.stem.casefold())) != 1:
            raise InputError(f"it has {count or 'no'} lamps for {photo.name}")
        rows.append(stems.index(photo.stem.casefold()))
    return rows
