"""The lamps of some photographs, from an RTI `.lp` file or from DiLiGenT's lists."""

import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import numpy as np

from geoscale._types import AnyPath, Floats
from geoscale.errors import InputError
from geoscale.io.storage import naming, read_text
from geoscale.reflectance.rendering.lights import PointLights

#: Both kinds of file have x to the right, y up and z towards the camera.
_TO_OUR_AXES = np.array([1.0, -1.0, -1.0])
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
    folder, suffix and letter case; without names, by order. Beside a `light_directions.txt`,
    `filenames.txt` gives the names and `light_intensities.txt` the RGB intensities.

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
        rows = _matched(names, photos) if names else range(len(directions))
        if len(rows) != len(photos):
            raise InputError(
                f"it has {len(rows)} lamps without names, for {len(photos)} photographs"
            )
        return [PointLights(directions[row] * _TO_OUR_AXES + 0.0, intensities[row]) for row in rows]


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


def _matched(names: list[str], photos: Sequence[AnyPath]) -> list[int]:
    """Each photograph's row. A name may have been written on any system."""
    stems = [PureWindowsPath(name).stem.casefold() for name in names]
    rows = []
    for photo in map(Path, photos):
        if (count := stems.count(photo.stem.casefold())) != 1:
            raise InputError(f"it has {count or 'no'} lamps for {photo.name}")
        rows.append(stems.index(photo.stem.casefold()))
    return rows
