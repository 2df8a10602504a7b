"""Coordinate systems as text, and the units that they state.

The text is WKT, `EPSG:` with a code and perhaps `+` a vertical one, or, where a LAS file's keys
say more than a code does, `GeoTIFF:` with those keys as JSON.
"""

import json
import math
from functools import lru_cache
from typing import Any, NamedTuple

from geoscale._extras import import_extra
from geoscale.errors import InputError, MissingExtraError

#: A GeoTIFF key's value is a code, a list of doubles or text.
GeoKeys = dict[int, Any]

_MODEL, _GEODETIC = 1024, 2048
_PROJECTED, _PROJECTED_UNIT, _VERTICAL, _VERTICAL_UNIT = 3072, 3076, 4096, 4099
_IS_PROJECTED, _IS_GEOGRAPHIC, _IS_GEOCENTRIC = 1, 2, 3
#: The keys of a projection's false eastings and northings, which are in the projected unit.
_FALSE_ORIGINS = 3082, 3083, 3086, 3087, 3090, 3091
_EPSG_CODES = range(1024, 32767)
_KEYS = "GeoTIFF:"


class Units(NamedTuple):
    """What a coordinate system says of its axes. Lengths are in metres, or None if not stated."""

    horizontal: float | None = None
    vertical: float | None = None
    in_degrees: bool = False
    z_is_up: bool = False

    @property
    def height_factor(self) -> float:
        """The horizontal units in one vertical unit."""
        return self.vertical / self.horizontal if self.vertical and self.horizontal else 1.0


def crs_from_keys(keys: GeoKeys) -> str | None:
    spelled_out = _KEYS + json.dumps(keys)
    code = _code(keys)
    if code is not None and units_of(code) == units_of(spelled_out):
        return code
    return (
        spelled_out
        if any(key >= _GEODETIC or keys[key] == _IS_GEOGRAPHIC for key in keys)
        else None
    )


def needs_keys(crs: str | None) -> bool:
    return crs is not None and crs.startswith(_KEYS)


def keys_of(crs: str) -> GeoKeys | None:
    """The GeoTIFF keys of a system that came from keys, or that is a code of a projected one."""
    if needs_keys(crs):
        try:
            return {int(key): value for key, value in json.loads(crs[len(_KEYS) :]).items()}
        except (ValueError, AttributeError) as error:
            raise InputError(f"it is not valid GeoTIFF keys: {error}") from error
    codes = crs.upper().removeprefix("EPSG:").split("+")
    system = _parsed(crs) if all(map(str.isdecimal, codes)) else None
    if system is None or not system.is_projected or len(codes) != 1 + system.is_compound:
        return None
    return {_MODEL: _IS_PROJECTED} | dict(
        zip((_PROJECTED, _VERTICAL), map(int, codes), strict=False)
    )


def as_wkt(crs: str) -> str | None:
    """WKT as it is, and anything else that names a system as the WKT that LAS readers know."""
    if crs.rstrip().endswith("]"):
        return crs
    system = _parsed(crs)
    return None if system is None else system.to_wkt("WKT1_GDAL")


@lru_cache
def units_of(crs: str | None) -> Units:
    if crs is None:
        return Units()
    if needs_keys(crs):
        keys = keys_of(crs) or {}
        implied = units_of(_code(keys))
        return Units(
            _metres(keys.get(_PROJECTED_UNIT)) or implied.horizontal,
            _metres(keys.get(_VERTICAL_UNIT)) or implied.vertical,
            keys.get(_MODEL) == _IS_GEOGRAPHIC,
            keys.get(_MODEL) not in (_IS_GEOGRAPHIC, _IS_GEOCENTRIC),
        )
    system = _parsed(crs)
    if system is None or system.is_geographic:
        return Units(in_degrees=system is not None)
    lengths = {axis.direction == "up": axis.unit_conversion_factor for axis in system.axis_info}
    is_level = system.is_projected or True in lengths
    return Units(lengths.get(False), lengths.get(True), z_is_up=is_level)


def stated_units(crs: str | None) -> Units:
    """As `units_of`; but without pyproj, which is optional, nothing is known."""
    try:
        return units_of(crs)
    except MissingExtraError:
        return Units()


@lru_cache
def with_unit(crs: str, metres: float) -> str | None:
    """The system with all its axes in a unit of so many metres; None if it cannot have that."""
    old, unit = units_of(crs), _epsg_unit(metres)
    if old.horizontal is None:
        return crs
    if math.isclose(old.horizontal, metres) and math.isclose(old.vertical or metres, metres):
        return crs
    if needs_keys(crs):
        if unit is None:
            return None
        keys = keys_of(crs) or {}
        for key in filter(lambda key: isinstance(keys.get(key), list), _FALSE_ORIGINS):
            keys[key] = [value * old.horizontal / metres for value in keys[key]]
        return _KEYS + json.dumps(
            keys | dict.fromkeys((_PROJECTED_UNIT, _VERTICAL_UNIT), int(unit.code))
        )
    name = f"{metres:g} m" if unit is None else unit.name
    linear = {"type": "LinearUnit", "name": name, "conversion_factor": metres}
    system = _parsed(json.dumps(_with_axes_in(_parsed(crs).to_json_dict(), linear)))
    return None if system is None else system.to_wkt()


def in_metres(crs: str) -> str | None:
    """The system with its axes in metres. One whose unit is not known stays as it is."""
    return with_unit(crs, 1.0) if stated_units(crs).horizontal not in (None, 1.0) else crs


def same_system(first: str, second: str) -> bool:
    """Whether two texts are spellings of one coordinate system."""
    if first == second:
        return True
    ours, theirs = _parsed(first), _parsed(second)
    return ours is not None and theirs is not None and ours.equals(theirs, ignore_axis_order=True)


def _with_axes_in(system: dict[str, Any], unit: dict[str, Any]) -> dict[str, Any]:
    """PROJJSON with another unit on its axes, and without the codes that would contradict it."""
    changed = {key: value for key, value in system.items() if key not in ("id", "ids")}
    if "components" in system:
        changed["components"] = [_with_axes_in(each, unit) for each in system["components"]]
    elif "source_crs" in system:
        changed["source_crs"] = _with_axes_in(system["source_crs"], unit)
    else:
        axes = system["coordinate_system"]
        changed["coordinate_system"] = {
            "subtype": axes["subtype"],
            "axis": [axis | {"unit": unit} for axis in axes["axis"]],
        }
        changed["name"] = f"{system['name'].partition(' (')[0]} ({unit['name']})"
    return changed


def _code(keys: GeoKeys) -> str | None:
    horizontal, vertical = keys.get(_PROJECTED), keys.get(_VERTICAL)
    if horizontal not in _EPSG_CODES:
        return None
    return f"EPSG:{horizontal}" + f"+{vertical}" * (vertical in _EPSG_CODES)


def _parsed(crs: str) -> Any:
    """A `pyproj.CRS`, or None if PROJ does not know it."""
    pyproj = import_extra("pyproj", "lidar")
    try:
        return pyproj.CRS(crs)
    except (pyproj.exceptions.CRSError, UnicodeError):
        return None


def _epsg_unit(metres: float) -> Any:
    """EPSG's unit of a length, or None."""
    units = import_extra("pyproj", "lidar").get_units_map("EPSG", "linear").values()
    return next((unit for unit in units if math.isclose(unit.conv_factor, metres)), None)


def _metres(code: Any) -> float | None:
    units = import_extra("pyproj", "lidar").get_units_map("EPSG", "linear").values()
    return next((unit.conv_factor for unit in units if unit.code == str(code)), None)
