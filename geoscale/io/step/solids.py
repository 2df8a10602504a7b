"""STEP solids as meshes that keep their exact shape, through Open CASCADE.

Every vertex lies on its face in double precision and has that face's normal. From those, inspection
works out how far the face bulges from each facet.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from geoscale._extras import import_extra
from geoscale._types import Floats, Integers
from geoscale.errors import InputError
from geoscale.io.step.entities import Entities
from geoscale.io.step.tolerances import Drawing, read_drawing
from geoscale.io.storage import blamed_on_format, read_bytes
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import as_similarity
from geoscale.units import unit_of_length

#: A facet strays from its face by at most this share of the face's size.
_DEFLECTION = 2e-3
#: Open CASCADE's angular deflection. Facets along an edge turn by half of it, in radians.
_TURN = 0.2
#: What reading an entity raises if its attributes are not those of its type.
_MALFORMED = LookupError, TypeError, AttributeError, RecursionError


@dataclass(frozen=True, eq=False, repr=False)
class CadModel(Surface):
    """A mesh of a STEP file. `values["face"]` numbers its faces, which share no vertices."""

    drawing: Drawing | None = None

    def transformed(self, transform: ArrayLike) -> Surface:
        moved = super().transformed(transform)
        drawing = self.drawing and self.drawing.transformed(as_similarity(transform))
        return replace(moved, drawing=drawing)  # type: ignore[call-arg]


class _FaceMesh(NamedTuple):
    points: Floats
    normals: Floats
    triangles: Integers


def read_step(path: Path) -> list[Surface]:
    ocp = import_extra("OCP", "cad")
    data = read_bytes(path).removeprefix(b"\xef\xbb\xbf")
    with blamed_on_format("STEP", *_MALFORMED):
        entities = Entities(data)
        metres = _unit_of_whole(entities)
    with _silenced(ocp):
        reader = _transferred(ocp, data, metres)
        shape = reader.OneShape()
        ocp.BRepMesh.BRepMesh_IncrementalMesh(shape, _DEFLECTION, True, _TURN, False)
        faces = list(_faces_of(ocp, shape))
        meshes = [_mesh_of(ocp, face) for face in faces]
        numbers = _faces_by_entity(ocp, reader, entities, faces)
    places = {entity: [_place_on(meshes[k]) for k in own] for entity, own in numbers.items()}
    with blamed_on_format("STEP", *_MALFORMED):
        drawing = read_drawing(entities, places, metres)
    return [replace(_joined(meshes), unit=unit_of_length(metres), drawing=drawing)]


def _unit_of_whole(entities: Entities) -> float:
    """The metres in the unit of the first product that is not a part of another."""
    uses = entities.of_type("NEXT_ASSEMBLY_USAGE_OCCURRENCE")
    parts = {entities.attributes(use)[4] for use in uses}
    for link in entities.of_type("SHAPE_DEFINITION_REPRESENTATION"):
        definition, representation = entities.attributes(link)
        product = entities[definition].get("PRODUCT_DEFINITION_SHAPE", [None])[-1]
        if product is None or product in parts or product in uses:
            continue
        if metres := entities.length_unit(representation):
            return metres
    raise InputError("it holds no shape that states its unit of length")


@contextmanager
def _silenced(ocp: Any) -> Iterator[None]:
    """Open CASCADE prints its complaints, unless its printers are taken away."""
    messenger = ocp.Message.Message.DefaultMessenger_s()
    printers = list(messenger.Printers())
    for printer in printers:
        messenger.RemovePrinter(printer)
    try:
        yield
    finally:
        for printer in printers:
            messenger.AddPrinter(printer)


def _transferred(ocp: Any, data: bytes, metres: float) -> Any:
    reader = ocp.STEPControl.STEPControl_Reader()
    if reader.ReadStream("", BytesIO(data)) != ocp.IFSelect.IFSelect_RetDone:
        raise InputError("it is not valid STEP")
    reader.SetSystemLengthUnit(1000 * metres)
    reader.TransferRoots()
    if not any(_faces_of(ocp, reader.OneShape())):
        raise InputError("it is damaged, or holds no faces")
    return reader


def _faces_of(ocp: Any, shape: Any) -> Iterator[Any]:
    explorer = ocp.TopExp.TopExp_Explorer(shape, ocp.TopAbs.TopAbs_FACE)
    while explorer.More():
        yield ocp.TopoDS.TopoDS.Face(explorer.Current())
        explorer.Next()


def _mesh_of(ocp: Any, face: Any) -> _FaceMesh:
    location = ocp.TopLoc.TopLoc_Location()
    mesh = ocp.BRep.BRep_Tool.Triangulation_s(face, location)
    if mesh is None or not mesh.NbTriangles():
        raise InputError("one of its faces cannot be meshed")
    ocp.BRepLib.BRepLib_ToolTriangulatedShape.ComputeNormals_s(face, mesh)
    nodes = range(1, mesh.NbNodes() + 1)
    points = np.array([mesh.Node(k).Coord() for k in nodes])
    normals = np.array([mesh.Normal(k).Coord() for k in nodes])
    triangles = np.array([mesh.Triangle(k + 1).Get() for k in range(mesh.NbTriangles())]) - 1
    if face.Orientation() == ocp.TopAbs.TopAbs_REVERSED:
        normals = -normals
        triangles = triangles[:, ::-1]
    motion = location.Transformation()
    pose = np.array([[motion.Value(row, col) for col in range(1, 5)] for row in range(1, 4)])
    return _FaceMesh(points @ pose[:, :3].T + pose[:, 3], normals @ pose[:, :3].T, triangles)


def _faces_by_entity(
    ocp: Any, reader: Any, entities: Entities, faces: list[Any]
) -> dict[int, list[int]]:
    """The places in `faces` of what each face entity became, in every copy of its part."""
    process, model = reader.WS().TransferReader().TransientProcess(), reader.StepModel()
    # The bindings cannot look an entity up, so it is known by its rank in the file.
    ranks = {number: rank for rank, number in enumerate(entities.numbers, 1)}
    tried = {process.Mapped(k + 1) for k in range(process.NbMapped())}
    shells = [k for k in entities.of_type("(OPEN|CLOSED)_SHELL") if model.Value(ranks[k]) in tried]

    def key(face: Any) -> int:
        return hash(face.Located(ocp.TopLoc.TopLoc_Location()))

    copies = defaultdict(list)
    for number, face in enumerate(faces):
        copies[key(face)].append(number)
    numbers = {}
    for entity in (face for shell in shells for face in entities.attributes(shell)[1]):
        # An entity that has been transferred gives the same shape again.
        is_read = reader.TransferOne(ranks[entity])
        own = _faces_of(ocp, reader.Shape(reader.NbShapes())) if is_read else ()
        numbers[entity] = [k for face in own for k in copies[key(face)]]
        if not numbers[entity]:
            raise InputError(f"its face #{entity} cannot be read")
    return numbers


def _place_on(mesh: _FaceMesh) -> Floats:
    """The middle of a face's widest facet."""
    corners = mesh.points[mesh.triangles]
    edges = corners - np.roll(corners, 1, axis=1)
    areas = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1)
    widths = areas / np.linalg.norm(edges, axis=2).max(axis=1).clip(1e-300)
    return corners[widths.argmax()].mean(axis=0)


def _joined(meshes: list[_FaceMesh]) -> CadModel:
    counts = [len(mesh.points) for mesh in meshes]
    starts = np.cumsum(counts) - counts
    surface = Surface.from_mesh(
        np.vstack([mesh.points for mesh in meshes]),
        np.vstack([mesh.triangles + start for mesh, start in zip(meshes, starts, strict=True)]),
        values={"face": np.arange(len(meshes), dtype=np.int32).repeat(counts)},
    )
    model = CadModel(**{field.name: getattr(surface, field.name) for field in fields(surface)})
    return replace(model, given_normals=np.vstack([mesh.normals for mesh in meshes]))
