"""Remakes the samples of a flange: an AP242 file with its tolerances, and scans of a batch.

python -m benchmarks.inspection.flange data_samples/part
"""

from pathlib import Path
from typing import Any

import numpy as np
import OCP.XCAFDimTolObjects as objects
import typer
from OCP.BRepBuilderAPI import BRepBuilderAPI_MakeVertex
from OCP.BRepExtrema import BRepExtrema_DistShapeShape
from OCP.collections import Sequence_TDF_Label
from OCP.gp import gp_Pnt
from OCP.Interface import Interface_Static
from OCP.STEPCAFControl import STEPCAFControl_Writer
from OCP.TCollection import TCollection_ExtendedString, TCollection_HAsciiString
from OCP.TDocStd import TDocStd_Document
from OCP.TopAbs import TopAbs_FACE
from OCP.TopExp import TopExp_Explorer
from OCP.XCAFDoc import (
    XCAFDoc_Datum,
    XCAFDoc_Dimension,
    XCAFDoc_DocumentTool,
    XCAFDoc_GeomTolerance,
)

import geoscale as gs
from benchmarks.inspection.features import in_own_frame, sampled
from benchmarks.inspection.solids import block, made, meshed, rod

#: The centres of the bolt holes.
_HOLES = np.array([(27, 0), (-13.5, 23.4), (-13.5, -23.4)])
#: The bore of each part of the batch. The tool wears, and the last is under size.
_BORES = 20.024, 20.013, 20.001, 19.988, 19.961
#: The points of each scan.
_POINTS = 16_000
#: Their standard deviation, in millimetres.
_NOISE = 0.01


def flange(bore: float = 20.0, holes: Any = _HOLES, hole: float = 6.6) -> Any:
    """With a hub, three bolt holes, and a flat that shows which way round it is."""
    cuts = [rod((0, 0, -1), bore, 22), block((-40, -40, -1), (-30, 40, 9))]
    cuts += [rod((x, y, -1), hole, 10) for x, y in holes]
    return made([rod((0, 0, 0), 70, 8), rod((0, 0, 0), 34, 20)], cuts)


class _Annotated:
    """A solid, and the tolerances that are added to the faces at some points."""

    def __init__(self, solid: Any) -> None:
        self.solid = solid
        self.document = TDocStd_Document(TCollection_ExtendedString("XmlXCAF"))
        self.shapes = XCAFDoc_DocumentTool.ShapeTool_s(self.document.Main())
        self.tool = XCAFDoc_DocumentTool.DimTolTool_s(self.document.Main())
        self.label = self.shapes.AddShape(solid, False)

    def faces(self, points: Any) -> Any:
        labels = Sequence_TDF_Label()
        for point in np.array(points, float, ndmin=2):
            vertex = BRepBuilderAPI_MakeVertex(gp_Pnt(*point)).Shape()
            explorer = TopExp_Explorer(self.solid, TopAbs_FACE)
            while BRepExtrema_DistShapeShape(vertex, explorer.Current()).Value() > 1e-6:
                explorer.Next()
            labels.Append(self.shapes.AddSubShape(self.label, explorer.Current()))
        return labels

    def diameter(self, at: Any, nominal: float, below: float, above: float) -> None:
        own = objects.XCAFDimTolObjects_DimensionObject()
        own.SetType(objects.XCAFDimTolObjects_DimensionType_Size_Diameter)
        own.SetValue(nominal)
        own.SetLowerTolValue(below)
        own.SetUpperTolValue(above)
        label = self.tool.AddDimension()
        self.tool.SetDimension(self.faces(at), Sequence_TDF_Label(), label)
        XCAFDoc_Dimension.Set_s(label).SetObject(own)

    def tolerance(self, kind: str, at: Any, within: float, datums: dict[str, Any]) -> None:
        """A position is at maximum material."""
        own = objects.XCAFDimTolObjects_GeomToleranceObject()
        own.SetType(getattr(objects, f"XCAFDimTolObjects_GeomToleranceType_{kind}"))
        own.SetValue(within)
        if kind == "Position":
            own.SetTypeOfValue(objects.XCAFDimTolObjects_GeomToleranceTypeValue_Diameter)
            own.SetMaterialRequirementModifier(objects.XCAFDimTolObjects_GeomToleranceMatReqModif_M)
        label = self.tool.AddGeomTolerance()
        self.tool.SetGeomTolerance(self.faces(at), label)
        XCAFDoc_GeomTolerance.Set_s(label).SetObject(own)
        for place, (name, point) in enumerate(datums.items(), 1):
            datum = objects.XCAFDimTolObjects_DatumObject()
            datum.SetName(TCollection_HAsciiString(name))
            datum.SetPosition(place)
            datum_label = self.tool.AddDatum()
            self.tool.SetDatum(self.faces(point), datum_label)
            XCAFDoc_Datum.Set_s(datum_label).SetObject(datum)
            self.tool.SetDatumToGeomTol(datum_label, label)

    def save(self, path: Path) -> None:
        # The setting exists only once a writer has been made, and is read when one is.
        STEPCAFControl_Writer()
        Interface_Static.SetCVal_s("write.step.schema", "AP242DIS")
        writer = STEPCAFControl_Writer()
        writer.Transfer(self.document)
        writer.Write(str(path))


def main(folder: Path) -> None:
    datums = {"A": (20, 10, 0), "B": (0, 10, 10), "C": (-30, 0, 4)}
    holes = np.c_[np.add(_HOLES, (0, 3.3)), np.full(3, 4)]
    part = _Annotated(flange())
    part.diameter(datums["B"], 20, 0.03, 0.05)
    part.diameter(holes, 6.6, 0.1, 0.1)
    part.tolerance("Flatness", datums["A"], 0.05, {})
    part.tolerance("Position", holes, 0.2, datums)
    part.tolerance("Parallelism", (13, 0, 20), 0.08, {"A": datums["A"]})
    part.tolerance("CircularRunout", (0, 17, 14), 0.1, {name: datums[name] for name in "AB"})
    part.save(folder / "flange.step")
    for number, bore in enumerate(_BORES, 1):
        random = np.random.default_rng(number)
        solid = flange(bore, _HOLES + random.normal(0, 0.02, (3, 2)), random.normal(6.6, 0.01))
        points, normals, _ = sampled(gs.describe(meshed(solid)), _POINTS, random)
        scan = gs.Surface.from_points(in_own_frame(points, normals, _NOISE, random)[0], unit="mm")
        gs.write(folder / f"flange_{number}.ply", scan, single=True)


if __name__ == "__main__":
    typer.run(main)
