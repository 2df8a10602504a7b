"""A DXF floor plan, as a mesh of upright walls on a floor, which `register` places scans in."""

import re
from collections.abc import Iterable, Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from ezdxf import recover
from ezdxf.document import Drawing
from ezdxf.entities.mline import MLine
from ezdxf.lldxf.const import DXFError
from ezdxf.lldxf.tagger import binary_tags_loader
from ezdxf.path import make_path

from geoscale._types import Floats, Integers
from geoscale.errors import InputError
from geoscale.io.storage import blamed_on_format, read_bytes
from geoscale.queries.rays import ray_lengths
from geoscale.queries.triangles import Triangles
from geoscale.surface.surface import Surface
from geoscale.units import DXF_UNITS, factor_between

#: Layers of walls, in English, German, French, Spanish, Italian and Dutch.
_WALLS = re.compile(r"wall|w[aä]nd|(?<![a-z])m(ur[ios]{0,2}|uur)(?![a-z])|pared", re.IGNORECASE)
#: Layers of what goes on where a wall is broken off: windows, and a saved plan's unseen walls.
_IN_WALLS = re.compile(r"window|glaz|fenster|fen[eê]tre|ventana|finestr|inferred", re.IGNORECASE)
#: The entities that may be walls.
_LINES = "LINE", "LWPOLYLINE", "POLYLINE", "ARC", "CIRCLE", "ELLIPSE", "SPLINE"
#: The height of the walls, in metres.
_HEIGHT = 2.6
#: Without a unit: their height over the length of the usual room, which is some 5 m.
_PER_LENGTH = 0.52
#: A curve's chords stray from it by at most this share of its size.
_SAG = 0.002
#: A wall runs level within this slope.
_LEVEL = 0.01
#: The most entities that are unpacked. Blocks within blocks can make a small file endless.
_MOST_ENTITIES = 500_000
#: The most blocks that may lie one within the other.
_DEEPEST = 32


def read_dxf(path: Path) -> list[Surface]:
    data = read_bytes(path)
    with blamed_on_format("DXF", DXFError, StopIteration):
        if data.startswith(b"AutoCAD Binary DXF"):
            drawing = Drawing.load(binary_tags_loader(data))
        else:
            drawing = recover.read(BytesIO(data))[0]
        segments = _wall_segments(drawing)
    unit = {code: name for name, code in DXF_UNITS.items()}.get(drawing.units)
    metre = factor_between("m", unit)
    height = _PER_LENGTH * _room_length(segments) if metre is None else _HEIGHT * metre
    return [Surface.from_mesh(*_mesh(segments, height), unit=unit)]


def _room_length(segments: Floats) -> float:
    """How far it usually is from a wall to the one that faces it.

    Doors and jambs cut a wall's lines short, so their own lengths serve only if none faces them.
    """
    runs = segments[:, 1] - segments[:, 0]
    lengths = np.linalg.norm(runs, axis=1)
    walls, across = Triangles.of(*_mesh(segments, lengths.max())), np.cross(runs, (0, 0, 1))
    middles = segments.mean(axis=1) + np.array([0, 0, lengths.max() / 2])
    reaches = [ray_lengths(walls, middles + 1e-3 * each, each) for each in (across, -across)]
    furthest = lengths * np.nan_to_num(reaches, posinf=1.0).max(axis=0)
    # Up to half of the lines are the outer faces of walls, which meet only their inner ones.
    return float(np.quantile(furthest, 0.75, weights=lengths, method="inverted_cdf"))


def _wall_segments(drawing: Drawing) -> Floats:
    """(n, 2, 3) the lines on the layers of walls; or, if none is so named, on all that show."""
    hidden = {each.dxf.name for each in drawing.layers if each.is_off() or each.is_frozen()}
    entities = []
    for count, (layer, entity) in enumerate(_unpacked(drawing.modelspace(), "0", 0)):
        if count > _MOST_ENTITIES:
            raise InputError(f"it has over {_MOST_ENTITIES:,} entities; save its walls alone")
        if layer not in hidden and entity.dxftype() in _LINES:
            entities.append((layer, entity))
    walls = [entity for layer, entity in entities if _WALLS.search(layer)]
    others = [entity for layer, entity in entities if _IN_WALLS.search(layer)]
    segments = _segments(walls or [entity for _, entity in entities])
    if not len(segments):
        raise InputError("it has no level lines, which a floor plan's walls would be")
    segments = np.vstack([segments, _segments(others if walls else [])])
    segments[..., 2] = segments[..., 2].min()
    return segments


def _unpacked(entities: Iterable[Any], parent: str, depth: int) -> Iterator[tuple[str, Any]]:
    """Each with its layer, and after a block what is in it. That takes the block's layer for 0."""
    if depth > _DEEPEST:
        raise InputError("a block in it holds itself")
    for entity in entities:
        layer = entity.dxf.get("layer", "0") if entity.dxf.is_supported("layer") else "0"
        layer = parent if layer == "0" else layer
        yield layer, entity
        if isinstance(entity, MLine):
            yield from _unpacked(entity.virtual_entities(), layer, depth + 1)
        elif entity.dxftype() == "INSERT":
            for each in entity.multi_insert() if entity.mcount > 1 else [entity]:
                yield layer, each
                yield from _unpacked(each.virtual_entities(), layer, depth + 1)


def _segments(entities: list[Any]) -> Floats:
    """(n, 2, 3) those of their straight pieces that are level."""
    found = [np.empty((0, 2, 3))]
    for entity in entities:
        if entity.dxftype() == "POLYLINE" and (entity.is_polygon_mesh or entity.is_poly_face_mesh):
            continue
        path = make_path(entity)
        controls = np.array([each.xyz for each in path.control_vertices()]).reshape(-1, 3)
        if len(controls) and 0 < (size := np.ptp(controls, axis=0).max()) < np.inf:
            points = np.array([each.xyz for each in path.flattening(_SAG * size, segments=1)])
            found.append(np.stack([points[:-1], points[1:]], axis=1))
    segments = np.vstack(found)
    runs = segments[:, 1] - segments[:, 0]
    return segments[np.abs(runs[:, 2]) < _LEVEL * np.hypot(*runs[:, :2].T)]


def _mesh(segments: Floats, height: float) -> tuple[Floats, Integers]:
    """The points and faces of a floor under all of it, and of walls that face its middle."""
    (left, front, z), (right, back, _) = segments.min(axis=(0, 1)), segments.max(axis=(0, 1))
    floor = np.array([(left, front, z), (right, front, z), (right, back, z), (left, back, z)])
    arms = segments - floor.mean(axis=0)
    is_anticlockwise = np.cross(arms[:, 0], arms[:, 1])[:, 2] > 0
    feet = np.where(is_anticlockwise[:, None, None], segments[:, ::-1], segments)
    walls = np.concatenate([feet, feet[:, ::-1] + (0, 0, height)], axis=1)
    points = np.vstack([floor[None], walls])[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    return points, np.arange(len(points)).reshape(-1, 3)
