"""The names under which files hold a point's position, normal, colour and intensity."""

import re

AXES = "x", "y", "z"
NORMAL_NAMES = [("nx", "ny", "nz"), ("normal_x", "normal_y", "normal_z")]
COLOR_NAMES = [
    ("red", "green", "blue"),
    ("r", "g", "b"),
    ("rf", "gf", "bf"),
    ("diffuse_red", "diffuse_green", "diffuse_blue"),
]
INTENSITY_NAMES = [("intensity",), ("i",)]
#: Where other programs need colours of 8 bits, the true ones go in these columns.
DEEP_COLORS = "red16", "green16", "blue16"
#: Where they need whole intensities, the true ones go in this column.
EXACT_INTENSITY = "exact_intensity"
#: Each vertex's row · columns + column, in a PLY range image.
GRID_CELL = "grid_cell"
#: E57's names for each point's row and column. A scan in pieces has these fields for its grid.
GRID_PLACES = "rowIndex", "columnIndex"


def key_of(name: str) -> str:
    """A name without case, punctuation or CloudCompare's prefix: `scalar_GPS_time` is `gpstime`."""
    return re.sub(r"^scalar_|[\W_]", "", name.lower())


#: The keys that mean something to a reader, and so cannot name any other field.
RESERVED = {
    key_of(name)
    for names in (
        *(AXES, DEEP_COLORS, (EXACT_INTENSITY, GRID_CELL, "rgb", "rgba")),
        *(*NORMAL_NAMES, *COLOR_NAMES, *INTENSITY_NAMES),
    )
    for name in names
}
