"""Up, and the axes of the walls."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from geoscale._types import Floats
from geoscale.normals.axes import NO_AXES, Axes
from geoscale.normals.photograph import Photograph
from geoscale.scene.gravity.inputs import SceneLike, as_photograph, as_placed
from geoscale.scene.gravity.vertical import guess_up, squared, upward_axis
from geoscale.surface.normal_map import NormalMap

#: A level camera's up.
_CAMERA_UP = np.array([0.0, -1.0, 0.0])
#: A camera's line of sight.
_SIGHT = np.array([0.0, 0.0, 1.0])


@dataclass(frozen=True, eq=False, repr=False)
class Frame:
    """The axes of a room. It is false if the scene has none, and they are then only a guess.

    Attributes
    ----------
    up : (3,)
    walls : (2, 3)
        The level unit normals of the two sets of walls.
    reason : str or None
        Why it is false.
    camera : (3, 3) or None
        A photograph's intrinsics: those given, or else those that its vanishing points suggest.
    """

    up: Floats
    walls: Floats
    reason: str | None = None
    camera: Floats | None = None

    @property
    def rotation(self) -> Floats:
        """(3, 3) room from scan. It turns the walls' normals onto x and y, and up onto z."""
        return np.vstack([self.walls, self.up])

    def __bool__(self) -> bool:
        return self.reason is None

    def __repr__(self) -> str:
        facts = self.reason or "up ({:.3f}, {:.3f}, {:.3f})".format(*self.up.round(3) + 0.0)
        return f"<Frame: {facts}>"


def upright(
    scene: SceneLike, *, camera: ArrayLike | None = None, normals: NormalMap | None = None
) -> Frame:
    """Which way is up in a scan or a photograph of a room, and which ways its walls face.

    Parameters
    ----------
    scene : a surface in any form, a group, or a photograph
    camera : (3, 3), optional
        The intrinsics of a photograph or a depth file. A photograph's are estimated by default.
    normals : NormalMap, optional
        The photograph's normals. By default they are predicted, which needs the `normals` extra.

    Examples
    --------
    >>> import geoscale as gs
    >>> room = gs.synthetic.furnished_room(2)
    >>> frame = gs.scene.upright(room.scan(shape=(120, 160)))
    >>> bool(frame.up @ room.view()[:3, 2] > 0.9999)
    True
    """
    if (photograph := as_photograph(scene, camera, normals)) is not None:
        return frame_of(upright_axes(photograph), photograph.camera)
    scans = as_placed(scene, camera)
    return frame_of(squared(guess_up(scans), scans))


def upright_axes(photograph: Photograph) -> Axes:
    """A photograph's axes in the order of `squared`: two level ones, and then the upward one."""
    rows, faced = photograph.axes
    up = upward_axis(rows, _CAMERA_UP, _SIGHT)
    order = np.argsort(np.abs(rows @ up).round(), kind="stable")
    return Axes(np.array([rows[order[0]], np.cross(up, rows[order[0]]), up]), faced[order])


def frame_of(axes: Axes, camera: Floats | None = None) -> Frame:
    reason = None if axes else NO_AXES
    if not axes and axes.faced.any():
        seen = "a floor and no wall" if axes.faced[2] else "one wall and nothing square to it"
        reason = f"it shows {seen}, which leaves the other axes open; take in more of the room"
    return Frame(axes.rows[2], axes.rows[:2], reason, camera)
