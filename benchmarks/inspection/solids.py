"""Machined and sheet parts as exact solids, through Open CASCADE. Lengths are in millimetres."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from OCP.BRepAlgoAPI import BRepAlgoAPI_Cut, BRepAlgoAPI_Fuse
from OCP.BRepPrimAPI import (
    BRepPrimAPI_MakeBox,
    BRepPrimAPI_MakeCone,
    BRepPrimAPI_MakeCylinder,
    BRepPrimAPI_MakeSphere,
)
from OCP.gp import gp_Ax2, gp_Dir, gp_Pnt
from OCP.Message import Message, Message_Gravity
from OCP.ShapeUpgrade import ShapeUpgrade_UnifySameDomain
from OCP.STEPControl import STEPControl_AsIs, STEPControl_Writer

import geoscale as gs

for printer in Message.DefaultMessenger_s().Printers():
    printer.SetTraceLevel(Message_Gravity.Message_Fail)


def _frame(start: ArrayLike, axis: ArrayLike) -> gp_Ax2:
    return gp_Ax2(gp_Pnt(*np.asarray(start, float)), gp_Dir(*np.asarray(axis, float)))


def block(low: ArrayLike, high: ArrayLike) -> Any:
    return BRepPrimAPI_MakeBox(*(gp_Pnt(*np.asarray(each, float)) for each in (low, high))).Shape()


def rod(start: ArrayLike, diameter: float, length: float, axis: ArrayLike = (0, 0, 1)) -> Any:
    return BRepPrimAPI_MakeCylinder(_frame(start, axis), diameter / 2, length).Shape()


def cone(start: ArrayLike, first: float, last: float, length: float) -> Any:
    """Along z, between two diameters."""
    return BRepPrimAPI_MakeCone(_frame(start, (0, 0, 1)), first / 2, last / 2, length).Shape()


def ball(centre: ArrayLike, diameter: float) -> Any:
    return BRepPrimAPI_MakeSphere(_frame(centre, (0, 0, 1)), diameter / 2).Shape()


def slot(start: ArrayLike, length: float, width: float, depth: float) -> Any:
    """Along x from the centre of one round end, and up along z."""
    end = np.add(start, (length, 0, 0))
    middle = block(np.subtract(start, (0, width / 2, 0)), np.add(end, (0, width / 2, depth)))
    return made([rod(start, width, depth), middle, rod(end, width, depth)])


def made(bodies: Iterable[Any], cuts: Iterable[Any] = ()) -> Any:
    """The union of some bodies, less others."""
    shape, *others = bodies
    for other in others:
        shape = BRepAlgoAPI_Fuse(shape, other).Shape()
    for cut in cuts:
        shape = BRepAlgoAPI_Cut(shape, cut).Shape()
    unifier = ShapeUpgrade_UnifySameDomain(shape)
    unifier.Build()
    return unifier.Shape()


def save(shape: Any, path: Path) -> None:
    writer = STEPControl_Writer()
    writer.Transfer(shape, STEPControl_AsIs)
    writer.Write(str(path))


def meshed(shape: Any) -> gs.Surface:
    """As it is read from its STEP file."""
    with TemporaryDirectory() as folder:
        save(shape, path := Path(folder, "part.step"))
        return gs.read(path)
