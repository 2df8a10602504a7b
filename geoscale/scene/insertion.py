"""A mesh put into an RGB-D frame (Karsch, Hedau, Forsyth and Hoiem, 2011).

Each point of the frame is rendered with and without the object, and its pixel is scaled by the
ratio. So the frame's own paint is never needed, and a shadow in a shadow is no darker.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from scipy.ndimage import gaussian_filter, map_coordinates, maximum_filter, minimum_filter
from scipy.spatial import KDTree

from geoscale._tables import rows_of
from geoscale._types import AnyPath, Booleans, Floats
from geoscale.errors import InputError
from geoscale.io.conversion import SurfaceLike, as_surface
from geoscale.io.photos import displayed, linear
from geoscale.normals.prediction import as_photo
from geoscale.reflectance.brdf import BRDF
from geoscale.reflectance.inverse.tables import Tabulated, table_of
from geoscale.reflectance.lights import Environment, Light, as_light
from geoscale.reflectance.meshes.rays import Tracer
from geoscale.reflectance.meshes.shadows import for_sampling
from geoscale.reflectance.rendering import shade
from geoscale.scene.lighting import exposed_for, hides_light, recovered
from geoscale.scene.pinhole import camera_of
from geoscale.scene.surroundings import Surroundings
from geoscale.scene.transport import Illumination, Rays, Sites, Transport
from geoscale.surface.nearest import even_points
from geoscale.surface.transforms import apply, as_similarity, normalised

#: Rays for each point of a shadow, and for each pixel of the object.
_SHADOW_RAYS, _OBJECT_RAYS = 48, 96
#: The light that the object gives off is kept at so many of its points.
_GLOWS = 400
#: A shadow is traced pixel by pixel where it changes by this much between the mesh's vertices.
_SHARP = 0.15
#: An object whose window has fewer pixels than this is rendered on 2 × 2 points a pixel.
_SMALL = 200_000


@dataclass(frozen=True, eq=False, repr=False)
class Insertion:
    """A photograph with an object in it. `np.asarray` gives the image.

    It is false if the object does not show, or if the light could not be found.

    Attributes
    ----------
    image : (rows, cols, 3)
        Of the photograph's type: sRGB for uint8, and otherwise linear.
    coverage : (rows, cols)
        The share of each pixel in which the object is seen.
    shadow : (rows, cols, 3)
        The factor on the photograph's light. The object's own glow may take it above 1.
    light : Environment or PointLights
        The one that was used, in the camera's axes and the photograph's units.
    reason : str or None
    """

    image: NDArray[Any]
    coverage: Floats
    shadow: Floats
    light: Light
    reason: str | None = None

    @property
    def mask(self) -> Booleans:
        """(rows, cols) the pixels that are mostly the object's."""
        return self.coverage >= 0.5

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.image, dtype, copy=copy)

    def __bool__(self) -> bool:
        return self.reason is None

    def __repr__(self) -> str:
        return f"<Insertion: {self.reason or f'the object covers {self.mask.sum():,} pixels'}>"


def insert(
    photo: ArrayLike | AnyPath,
    scan: SurfaceLike,
    mesh: SurfaceLike,
    pose: ArrayLike,
    brdf: BRDF,
    light: Light | None = None,
) -> Insertion:
    """Put a mesh into an RGB-D frame, with occlusion and a shadow. It needs the `rays` extra.

    Parameters
    ----------
    photo : (rows, cols, 3) or path
        uint8 is sRGB; uint16 and floats are linear.
    scan : range image
        Pixel for pixel with the photograph.
    mesh : Surface, path, or trimesh or Open3D geometry
    pose : (4, 4)
        Scan from mesh. It may scale.
    brdf : BRDF
    light : Environment or PointLights, optional
        In the camera's axes. It is scaled if the photograph could not have been taken under it.
        By default it is recovered from the frame's shading and shadows.

    Examples
    --------
    >>> import geoscale as gs
    >>> room, shape = gs.synthetic.furnished_room(2), (48, 64)
    >>> pose = np.diag([5.0, 5, 5, 1])
    >>> pose[:3, 3] = 0, 0.3, 2
    >>> photo, stone = np.full((*shape, 3), 0.2), gs.synthetic.boulder()
    >>> lamp, gold = gs.reflectance.PointLights([0, -1, -1]), gs.reflectance.material("gold-paint")
    >>> found = insert(photo, room.scan(shape=shape), stone, pose, gold, light=lamp)
    >>> bool(found), found.image.shape
    (True, (48, 64, 3))
    """
    image, scan = as_photo(photo), as_surface(scan)
    if not isinstance(brdf, BRDF):
        raise InputError(f"a material is a BRDF, not {type(brdf).__name__}")
    if (camera := camera_of(scan)) is None:
        raise InputError(f"an object goes into one camera's range image; this {scan.kind} is none")
    if camera.shape != image.shape[:2]:
        sizes = "{} × {} pixels, and the scan {} × {}".format(*image.shape[:2], *camera.shape)
        raise InputError(f"the photograph must match the scan, but it has {sizes}")
    depth = np.full(camera.shape, np.nan)
    depth.flat[scan.indices] = apply(camera.camera_from_mesh, scan.points)[:, 2]
    frame = Surroundings(depth, np.nan_to_num(linear(image).values).clip(0), camera.matrix)
    placed = as_surface(mesh).transformed(camera.camera_from_mesh @ as_similarity(pose, "pose"))
    tracer = Tracer(placed)
    ground, reason = frame.ground_of(tracer), None
    if light is None:
        illumination, reason = recovered(frame, ground, tracer.centre), hides_light(frame)
    else:
        light = for_sampling(light) if isinstance(light, Environment) else as_light(light)
        illumination = Illumination(exposed_for(light, frame, ground))

    stage = _Compositor(Transport(frame, illumination, ground), tracer, brdf)
    shadow = stage.shadow()
    radiance, coverage = stage.object(frame.radiance * shadow)
    if not coverage.any():
        reason = "the object is outside the picture or hidden; is the pose scan from mesh?"
    values = radiance + (1 - coverage[..., None]) * frame.radiance * shadow
    return Insertion(_encoded(values, image), coverage, shadow, _in_all(illumination), reason)


class _Compositor:
    def __init__(self, transport: Transport, tracer: Tracer, brdf: BRDF) -> None:
        self.transport, self.frame, self.tracer, self.brdf = (
            transport,
            transport.frame,
            tracer,
            brdf,
        )
        self.thickness = self.frame.radiance_at(tracer.centre[None], self.frame.thickness)[0]
        points, normals, _ = even_points(tracer.mesh.samples, _GLOWS)
        self.glowing, self.tree = self._sites(points, normals, normals), KDTree(points)
        self.glows = np.zeros(points.shape)

    def shadow(self) -> Floats:
        """(rows, cols, 3) traced at the mesh's vertices, and at every pixel where it is sharp."""
        frame = self.frame
        wanted = np.zeros(frame.depth.shape, bool)
        wanted[frame.coarse] = frame.is_seen[frame.coarse]
        places = (np.indices(wanted.shape) - frame.step // 2) / frame.step
        # The object's underside is lit by its own shadow, so a rough one comes first.
        rough = self._ratios(wanted, _SHADOW_RAYS // 6)[frame.coarse]
        nearest = (
            each.round().astype(int).clip(0, n - 1)
            for each, n in zip(places, rough.shape, strict=False)
        )
        self._renew_glows(frame.radiance * rough[tuple(nearest)])
        coarse = self._ratios(wanted)[frame.coarse]
        grey = coarse.mean(axis=2)
        is_sharp = maximum_filter(grey, 3) - minimum_filter(grey, 3) > _SHARP
        planes = [*np.moveaxis(_smoothed(coarse, ~is_sharp, 1.0), 2, 0), is_sharp * 1.0]
        *colors, sharp = (map_coordinates(p, places, order=1, mode="nearest") for p in planes)
        wanted = (sharp > 0) & frame.is_seen
        fine = _smoothed(self._ratios(wanted), wanted, 0.45)
        return np.where(wanted[..., None], fine, np.dstack(colors))

    def object(self, image: Floats) -> tuple[Floats, Floats]:
        """Its radiance times its coverage, and that coverage, if the frame looks like `image`."""
        frame, shape = self.frame, self.frame.camera.shape
        result = np.zeros((*shape, 4))
        places = frame.camera.project(self.tracer.mesh.points)
        low = np.floor(places.min(axis=0)).clip(0, shape).astype(int)
        high = np.ceil(places.max(axis=0) + 1).clip(0, shape).astype(int)
        high = np.array(shape) if (self.tracer.mesh.points[:, 2] <= 0).any() else high
        (rows, cols), window = high - low, np.s_[low[0] : high[0], low[1] : high[1]]
        split = 2 if rows * cols < _SMALL else 1
        hits = self.tracer.look(
            frame.camera.window(low[0], low[1], (split * rows, split * cols), 1 / split)
        )
        limits = (frame.depth + frame.thickness)[window].repeat(split, 0).repeat(split, 1)
        is_shown = ~(hits.points[:, 2] > limits[hits.mask])
        if is_shown.any():
            mask = hits.mask.copy()
            mask[hits.mask] = is_shown
            self._renew_glows(image)
            sites = rows_of(self._sites(hits.points, hits.normals, hits.views), is_shown)
            fine = np.zeros((*mask.shape, 4))
            fine[mask, :3], fine[mask, 3] = self._shaded(sites, mask, image, split), 1
            result[window] = fine.reshape(rows, split, cols, split, 4).mean(axis=(1, 3))
        return result[..., :3], result[..., 3]

    def _shaded(self, sites: Sites, mask: Booleans, image: Floats, split: int) -> Floats:
        """The distant light is exact, and only its unshadowed share and the bounces are sampled."""
        material, sums = Tabulated(table_of(self.brdf)), []
        for batch, rays in self.transport.rays(sites, material, _OBJECT_RAYS // split**2):
            direct, bounced = self._with_object(batch, rays, image)[1]
            sums.append(
                np.hstack([(direct + 1e-300) / (rays.direct.sum(axis=1) + 1e-300), bounced])
            )
        planes = np.zeros((*mask.shape, 6))
        planes[mask] = np.vstack(sums)
        share, bounced = np.hsplit(_smoothed(planes, mask, 0.5 * split)[mask], 2)
        light = self.transport.illumination.light
        return share * shade(sites.normals, self.brdf, light, sites.views) + bounced

    def _sites(self, points: Floats, normals: Floats, views: Floats) -> Sites:
        ground = self.transport.ground
        lifts = normals if ground is None else np.full(points.shape, normalised(ground.normal))
        return Sites(points, normals, views, self.thickness * lifts)

    def _renew_glows(self, image: Floats) -> None:
        """One more bounce of the light that the object gives off, as if it were matte."""
        batches = self.transport.rays(self.glowing, None, _SHADOW_RAYS)
        sums = [np.add(*self._with_object(*each, image)[1]) for each in batches]
        self.glows = np.vstack(sums) * self.brdf.albedo()

    def _ratios(self, wanted: Booleans, count: int = _SHADOW_RAYS) -> Floats:
        """(rows, cols, 3) the light with the object over that without it; 1 where not wanted."""
        ratios, parts = np.ones((*wanted.shape, 3)), [np.zeros((0, 3))]
        sites = self.transport.sites(np.nonzero(wanted))
        for batch in self.transport.rays(sites, None, count):
            before, after = self._with_object(*batch, self.frame.radiance)
            added, shown = (
                np.add(*after) - before,
                self.frame.radiance_at(batch[0].points, self.frame.radiance),
            )
            # No surface gives back more than all the light that is added.
            parts.append(
                1 + added / (np.where(added > 0, np.maximum(before, shown), before) + 1e-300)
            )
        ratios[wanted] = np.vstack(parts)
        return ratios

    def _with_object(
        self, sites: Sites, rays: Rays, image: Floats
    ) -> tuple[Floats, tuple[Floats, Floats]]:
        """(n, 3) the radiance without the object; and its direct and bounced parts with it."""
        direct, bounced, runs = self.transport.arriving(sites, rays, image)
        before = np.einsum("nkc->nc", direct + bounced)
        own = self.tracer.distances(sites.points, sites.normals, rays.directions)
        site, ray = np.nonzero(own < np.inf)
        direct[site, ray] = 0
        site, ray = np.nonzero(own < runs)
        ends = sites.points[site] + own[site, ray, None] * rays.directions[site, ray]
        bounced[site, ray] = rays.weights[site, ray] * self.glows[self.tree.query(ends)[1]]
        return before, (np.einsum("nkc->nc", direct), np.einsum("nkc->nc", bounced))


def _smoothed(planes: Floats, mask: Booleans, sigma: float) -> Floats:
    """(rows, cols, k) blurred within a mask, and unchanged outside it."""
    sums = gaussian_filter(
        np.dstack([planes, np.ones(mask.shape)]) * mask[..., None], sigma, axes=(0, 1)
    )
    return np.divide(sums[..., :-1], sums[..., -1:], planes.copy(), where=mask[..., None])


def _encoded(values: Floats, like: NDArray[Any]) -> NDArray[Any]:
    if like.dtype == np.uint8:
        return displayed(values, 1.0)
    if like.dtype == np.uint16:
        return np.round(65535 * values.clip(0, 1)).astype(np.uint16)
    return values.astype(like.dtype)


def _in_all(illumination: Illumination) -> Light:
    light, ambient, _ = illumination
    return Environment(light.texels + ambient) if isinstance(light, Environment) else light
