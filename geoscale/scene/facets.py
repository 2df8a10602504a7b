"""The planes of a photograph, each with its texture seen square on."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from skimage.transform import ProjectiveTransform, warp

from geoscale._compiled import lazy
from geoscale._types import AnyPath, Booleans, Floats, Integers
from geoscale.normals.origami import FREE
from geoscale.normals.photograph import Photograph
from geoscale.scene.gravity.frame import Frame, frame_of, upright_axes
from geoscale.surface.camera import unproject
from geoscale.surface.normal_map import NormalMap
from geoscale.surface.transforms import normalised

#: The least share of the picture that is listed as a plane.
_LEAST_SHARE = 0.004
#: A texture leaves out this share of the pixels on each side, which lie towards the horizon.
_STRAY = 0.005
#: A texture has this many times its plane's pixels.
_TEXELS = 2
#: The most texels along a side.
_LONGEST = 2048


@dataclass(frozen=True, eq=False, repr=False)
class Facet:
    """A connected plane in a photograph.

    Attributes
    ----------
    normal : (3,)
        In the camera's axes, on its side.
    kind : str
        "upward", as a floor or a table is; "downward"; or "upright".
    homography : (3, 3)
        From a column and row of `texture` to those of the photograph.
    """

    normal: Floats
    kind: str
    homography: Floats
    _shape: tuple[int, int]
    _photo: NDArray[Any]
    _labels: Integers
    _number: int

    @property
    def mask(self) -> Booleans:
        """(rows, cols) its pixels."""
        return self._labels == self._number

    @lazy
    def texture(self) -> NDArray[np.uint8]:
        """(·, ·, 4) sRGB seen square on and the right way up; transparent beside the plane."""
        image = np.dstack([self._photo, 255 * self.mask]).astype(np.float32)
        mapping = ProjectiveTransform(self.homography)
        return warp(image, mapping, output_shape=self._shape, order=1).round().astype(np.uint8)

    def __repr__(self) -> str:
        return f"<Facet: {self.kind}, {self.mask.mean():.0%} of the picture>"


@dataclass(frozen=True, eq=False, repr=False)
class Parse:
    """A photograph as planes along a room's axes. If it shows no room, it is false and has none.

    Attributes
    ----------
    normals : NormalMap
        The predicted ones, each turned onto its plane's axis if it is near, or else towards it.
    planes : tuple of Facet
        The largest first.
    labels : (rows, cols) int
        Each pixel's number among `planes`, or −1.
    frame : Frame
        The axes, and the camera.
    """

    normals: NormalMap
    planes: tuple[Facet, ...]
    labels: Integers = field(repr=False)
    frame: Frame

    @property
    def reason(self) -> str | None:
        """Why it is false."""
        return self.frame.reason

    def __bool__(self) -> bool:
        return bool(self.frame)

    def __repr__(self) -> str:
        facts = f"{len(self.planes)} planes cover {np.mean(self.labels >= 0):.0%}"
        return f"<Parse: {self.reason or facts}>"


def parse(
    photo: ArrayLike | AnyPath, *, camera: ArrayLike | None = None, normals: NormalMap | None = None
) -> Parse:
    """The origami parse: a photograph of a room as planes that face its three axes.

    Parameters
    ----------
    photo : (rows, cols, 3) or path
    camera : (3, 3), optional
        Its intrinsics. By default they are estimated from its vanishing points.
    normals : NormalMap, optional
        Its normals. By default they are predicted, which needs the `normals` extra.

    Examples
    --------
    >>> import geoscale as gs
    >>> room = gs.synthetic.furnished_room(2)
    >>> normals = gs.NormalMap.from_surface(room.scan(shape=(120, 160)))
    >>> found = gs.scene.parse(normals.colors(), camera=room.camera((120, 160)), normals=normals)
    >>> bool(found), found.planes[0].texture.shape[2]
    (True, 4)
    """
    return parse_of(Photograph(photo, normals, camera))


def parse_of(photograph: Photograph) -> Parse:
    frame = frame_of(upright_axes(photograph), photograph.camera)
    labels, planes = np.full(photograph.normals.mask.shape, -1), list[Facet]()
    if not frame or photograph.photo is None:
        return Parse(photograph.normals, (), labels, frame)
    origami = photograph.origami
    # Two pieces may face opposite ends of one axis, and meet at its vanishing line.
    sides = np.vecdot(origami.normals, photograph.axes.rows.sum(axis=0)) > 0
    pieces = np.where(origami.labels == FREE, 0, 1 + 2 * origami.pieces + sides)
    sizes = np.bincount(pieces.ravel())
    for piece in 1 + np.argsort(-sizes[1:], kind="stable"):
        if sizes[piece] < _LEAST_SHARE * labels.size:
            break
        rows, cols = np.nonzero(pieces == piece)
        labels[rows, cols], normal = len(planes), origami.normals[rows[0], cols[0]]
        kind = ("upright", "upward", "downward")[round(normal @ frame.up)]
        rays = unproject(np.ones(len(rows)), rows * 1.0, cols * 1.0, photograph.camera)
        to_rays, shape = _square_on(rays, normal, frame)
        homography = photograph.camera @ to_rays
        planes.append(Facet(normal, kind, homography, shape, photograph.photo, labels, len(planes)))
    return Parse(photograph.refined(), tuple(planes), labels, frame)


def _square_on(rays: Floats, normal: Floats, frame: Frame) -> tuple[Floats, tuple[int, int]]:
    """The map from a texture's column and row to a ray, and the texture's shape."""
    if abs(normal @ frame.up) < 0.5:
        down = -frame.up
    else:  # along the walls, as nearly as it runs in the photograph
        ends = np.vstack([frame.walls, -frame.walls])
        down = ends[np.argmin(ends[:, 2] * (normal @ frame.up))]
    right = normalised(np.cross(normal, down))
    places = rays @ np.array([right, down]).T / np.maximum(-rays @ normal, 1e-6)[:, None]
    low, high = np.quantile(places, (_STRAY, 1 - _STRAY), axis=0)
    texel = max(np.sqrt((high - low).prod() / (_TEXELS * len(rays))), (high - low).max() / _LONGEST)
    corner = low[0] * right + low[1] * down - normal
    cols, rows = ((high - low) / texel).astype(int) + 1
    return np.column_stack([texel * right, texel * down, corner]), (int(rows), int(cols))
