"""A mesh as dense 2D normal maps."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import map_coordinates
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree
from trimesh.remesh import subdivide_to_size

from geoscale._compiled import kernel
from geoscale._types import Booleans, Complexes, Floats, Integers
from geoscale.errors import InputError
from geoscale.io.conversion import SurfaceLike, as_surface
from geoscale.scalespace.conformal import FlatPatch, lay_flat
from geoscale.scalespace.patches import adjacency, halve, pieces_of
from geoscale.scalespace.space import ScaleSpace
from geoscale.surface.checks import as_finite
from geoscale.surface.graph.cloud import distinct
from geoscale.surface.graph.mesh import joined_faces, vector_areas, wound_outward
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import normalised

#: No edge is longer than the mesh's size over this, so that cuts can run across large faces.
_LONGEST_EDGE = 40.0
#: The most by which a patch's stretch may differ with direction.
_SKEW = 0.05
#: The greatest factor between the stretches of a patch's parts.
_STRETCH = 5.0
#: The share of a patch's area that may break those limits.
_OUTLIERS = 0.04
#: Outliers are also let be if they are less than this share of the whole mesh.
_NEGLIGIBLE = 1e-3
#: The share of a chart's pixels that may be drawn twice, which folds at single faces cause.
_FOLDED = 0.003
#: Pieces with less than this share of the area are left out: they would hold a few dozen pixels.
_SMALLEST = 1e-4
#: Features are those of this level, at which σ is a fiftieth of the size.
_BUSY_LEVEL = 8
#: The second cut keeps this share of the size away from the first, where it can.
_CLEAR_OF_SEAMS = 0.06


@dataclass(frozen=True, eq=False, repr=False)
class Chart:
    """A patch of a mesh as an image, seen from outside. Pixels off the patch are NaN.

    Attributes
    ----------
    points, normals : (rows, cols, 3)
    distortion : (rows, cols)
        Pixels to a unit of length on the surface, in any direction.
    cover : int
        The charts of cover 0 tile the mesh. So do those of cover 1, with their seams elsewhere.
    unit : str or None
        The mesh's.
    """

    points: Floats
    normals: Floats
    distortion: Floats
    cover: int
    unit: str | None = None

    @property
    def mask(self) -> Booleans:
        """(rows, cols): true on the patch."""
        return np.isfinite(self.distortion)

    def points_at(self, pixels: ArrayLike) -> Floats:
        """(n, 3) the surface at fractional pixels (n, 2), as row and column; NaN off the patch."""
        places = as_finite(pixels, "pixels", ("n", 2)).T
        layers = (*np.moveaxis(np.nan_to_num(self.points), 2, 0), self.mask * 1.0)
        *sums, weights = (map_coordinates(layer, places, order=1) for layer in layers)
        return np.stack(sums, axis=1) / np.where(weights < 0.5, np.nan, weights)[:, None]

    def to_surface(self) -> Surface:
        """The chart as a range image, which is how `scale_space` takes it."""
        return Surface.from_grid(self.points, self.normals, unit=self.unit)

    def __repr__(self) -> str:
        return "<Chart of cover {}: {} × {} pixels>".format(self.cover, *self.distortion.shape)


def flatten(mesh: SurfaceLike) -> list[Chart]:
    """Cover a mesh of any topology twice with conformal charts, largest first in each cover.

    Cuts run through featureless regions, and those of the second cover keep away from the first's.

    Parameters
    ----------
    mesh : SurfaceLike
        It must have faces.

    Examples
    --------
    >>> import geoscale as gs
    >>> charts = gs.flatten(gs.synthetic.boulder(subdivisions=3))
    >>> sorted({chart.cover for chart in charts}), charts[0].points.shape[2]
    ([0, 1], 3)
    """
    surface = as_surface(mesh)
    if surface.faces is None:
        raise InputError(f"only a mesh can be flattened, not a {surface.kind}")
    space = ScaleSpace(surface)
    vertices, faces = _conditioned(surface.points, surface.faces, space.size / _LONGEST_EDGE)
    pairs, centres = joined_faces(vertices, faces)[0], vertices[faces].mean(axis=1)
    graph, busyness = adjacency(pairs, centres), _busyness(space, centres)
    first, owners = _cover(space, vertices, faces, graph, busyness, 0)
    seams = np.unique(pairs[:, owners[pairs[0]] != owners[pairs[1]]])
    if not len(seams):
        return first
    away = dijkstra(graph, indices=seams, min_only=True) / (_CLEAR_OF_SEAMS * space.size)
    return first + _cover(space, vertices, faces, graph, busyness + np.exp(-(away**2)), 1)[0]


def _conditioned(vertices: Floats, faces: Integers, longest: float) -> tuple[Floats, Integers]:
    """The mesh welded, wound outward, with no large faces and none without area."""
    first, places = distinct(vertices)
    vertices, faces = vertices[first], places[wound_outward(vertices, faces)]
    vertices, faces = subdivide_to_size(vertices, faces, longest, max_iter=30)[:2]
    sides = vertices[faces] - vertices[np.roll(faces, 1, axis=1)]
    heights = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1)
    return vertices, faces[heights > 1e-6 * np.square(sides).sum(axis=(1, 2))]


def _busyness(space: ScaleSpace, points: Floats) -> Floats:
    level = space.level(min(_BUSY_LEVEL, space.finest))
    cells = KDTree(level.samples.points).query(points)[1]
    return 1e-3 + (level.fastest**2 + 4 * level.responses**2)[cells]


def _cover(
    space: ScaleSpace,
    vertices: Floats,
    faces: Integers,
    graph: csr_array,
    busyness: Floats,
    cover: int,
) -> tuple[list[Chart], Integers]:
    """Halve patches until each lies flat. Return their charts, and the patch of each face."""
    pending = pieces_of(graph, np.arange(len(faces)))
    owners = np.full(len(faces), -1)
    charts: list[tuple[float, Chart]] = []
    while pending:
        patch = pending.pop()
        layout = lay_flat(vertices, faces[patch])
        share = layout.areas.sum() / space.size**2
        if share < _SMALLEST:
            continue
        if _is_even(layout, share) and (
            chart := _draw(layout, vertices[faces[patch]], space, cover)
        ):
            owners[patch] = len(charts)
            charts.append((share, chart))
        else:
            pending += halve(graph, patch, busyness)
    return [chart for _, chart in sorted(charts, key=lambda pair: -pair[0])], owners


def _quantile(values: Floats, layout: FlatPatch, share: float) -> float:
    return float(np.quantile(values, share, weights=layout.areas, method="inverted_cdf"))


def _is_even(layout: FlatPatch, share_of_mesh: float) -> bool:
    outliers = min(max(_OUTLIERS, _NEGLIGIBLE / share_of_mesh), 0.5)
    least, most = (
        _quantile(layout.stretches, layout, share) for share in (outliers / 6, 1 - outliers / 6)
    )
    return _quantile(layout.skews, layout, 1 - outliers) < _SKEW and most < _STRETCH * least


def _draw(layout: FlatPatch, corners: Floats, space: ScaleSpace, cover: int) -> Chart | None:
    """The chart, with pixels at most about a sample wide on the surface; None if it overlaps."""
    density = 1 / (space.spacing * _quantile(layout.stretches, layout, 0.1))
    # Rows run downward, so the mirror image is what is seen from outside.
    places = layout.corners.conj() * density
    places -= complex(places.real.min() - 1, places.imag.min() - 1)
    rows, cols = int(places.imag.max()) + 3, int(places.real.max()) + 3
    owners, points, twice = _rasterise(places, corners, rows, cols)
    if twice > _FOLDED * np.count_nonzero(owners >= 0):
        return None
    normals = normalised(vector_areas(corners))
    values = np.vstack([np.column_stack([normals, layout.stretches * density]), np.full(4, np.nan)])
    return Chart(points, values[owners, :3], values[owners, 3], cover, space.unit)


@kernel
def _rasterise(
    places: Complexes, corners: Floats, rows: int, cols: int
) -> tuple[Integers, Floats, int]:
    """Each pixel's face and point, and the number of pixels that lie inside two faces."""
    owners, points, twice = np.full((rows, cols), -1), np.full((rows, cols, 3), np.nan), 0
    for face in range(len(places)):
        a, b, c = places[face]
        area = ((b - a).conjugate() * (c - a)).imag
        for row in range(int(min(a.imag, b.imag, c.imag)), int(max(a.imag, b.imag, c.imag)) + 1):
            for col in range(
                int(min(a.real, b.real, c.real)), int(max(a.real, b.real, c.real)) + 1
            ):
                pixel = complex(col, row)
                u = ((b - pixel).conjugate() * (c - pixel)).imag / area
                v = ((c - pixel).conjugate() * (a - pixel)).imag / area
                if min(u, v, 1 - u - v) >= -1e-9:
                    twice += owners[row, col] >= 0 and min(u, v, 1 - u - v) > 1e-6
                    owners[row, col] = face
                    for axis in range(3):
                        ends = corners[face, :, axis]
                        points[row, col, axis] = u * ends[0] + v * ends[1] + (1 - u - v) * ends[2]
    return owners, points, twice
