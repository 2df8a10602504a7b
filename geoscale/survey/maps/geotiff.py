"""The tags that place a TIFF on a map: GeoTIFF 1.1 (OGC 19-008r4), written by tifffile."""

from typing import Any, BinaryIO

import numpy as np
import tifffile
from numpy.typing import NDArray

from geoscale._extras import import_extra
from geoscale.io.las_header import key_records
from geoscale.surface.crs import GeoKeys, keys_of

_PIXEL_SCALE = 33550
_TIE_POINT = 33922
#: The type of each tag that holds keys, which has the number of its record in LAS.
_KEY_TYPES = {34735: "<u2", 34736: "<f8", 34737: "S"}
#: GDAL's tag for the value that means none.
_NO_DATA = 42113
_MODEL = 1024
#: The key that says, with the value 1, that a pixel is an area and not a point.
_RASTER_TYPE = 1025
#: The key of a projected system's name, in which GDAL and ArcGIS also find one that has no code.
_CITATION = 3073
_USER_DEFINED = 32767


def write_geotiff(
    stream: BinaryIO,
    values: NDArray[Any],
    corner: tuple[float, float],
    pixel: float,
    crs: str | None,
    description: str,
) -> None:
    """`values` are floats (rows, cols) or RGBA, and `corner` is the top left one."""
    tags: list[Any] = [
        (_PIXEL_SCALE, "d", 3, (pixel, pixel, 0.0), True),
        (_TIE_POINT, "d", 6, (0.0, 0.0, 0.0, *corner, 0.0), True),
    ]
    records = {} if crs is None else key_records(_keys(crs) | {_RASTER_TYPE: 1})
    for tag, content in records.items():
        if _KEY_TYPES[tag] == "S":
            tags.append((tag, "s", 0, content, True))
        else:
            numbers = np.frombuffer(content, _KEY_TYPES[tag])
            tags.append((tag, numbers.dtype.char, len(numbers), numbers.tolist(), True))
    is_color = values.ndim == 3
    tifffile.imwrite(
        stream,
        values,
        photometric="rgb" if is_color else "minisblack",
        extrasamples=["unassalpha"] if is_color else None,
        compression="zlib",
        tile=(256, 256),
        description=description,
        metadata=None,
        software="geoscale",
        extratags=tags if is_color else [*tags, (_NO_DATA, "s", 0, "nan", True)],
    )


def _keys(crs: str) -> GeoKeys:
    if keys := keys_of(crs):
        return keys
    system = import_extra("pyproj", "lidar").CRS(crs)
    parts = [each.source_crs if each.is_bound else each for each in system.sub_crs_list or [system]]
    codes = [str(each.to_epsg(90)) for each in parts]
    spelled_out = f"ESRI PE String = {parts[0].to_wkt('WKT1_ESRI')}"
    by_code = keys_of("EPSG:" + "+".join(codes)) or keys_of(f"EPSG:{codes[0]}")
    return by_code or {
        _MODEL: _USER_DEFINED,
        _CITATION: spelled_out.encode("ascii", "replace").decode(),
    }
