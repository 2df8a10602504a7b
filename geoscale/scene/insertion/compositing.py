"""An object, and the change that it makes to the light of each pixel of a frame."""

import numpy as np
from scipy.ndimage import (
    distance_transform_edt,
    maximum_filter,
    minimum_filter,
)
from scipy.spatial import KDTree

from geoscale._images import image_of, interpolated, nearest_in, smoothed_within
from geoscale._tables import GOLDEN, rows_of
from geoscale._types import Booleans, Floats, Integers
from geoscale.queries.nearest import even_points
from geoscale.queries.tracer import Tracer
from geoscale.reflectance.materials.brdf import BRDF
from geoscale.reflectance.rendering.pictures import shade
from geoscale.scene.insertion.transport import (
    Illumination,
    SampledRays,
    Sites,
    Transport,
    batches,
    matte,
    reflectances,
    sampled_rays,
    summed,
)

#: The rays to the sky and the frame for a point of a draft of the shadow.
_DRAFT_RAYS = 16
#: The same for a point of the shadow.
_SHADOW_RAYS = 64
#: The same for a pixel of the object.
_OBJECT_RAYS = 128
#: The lamps are seen from about so many places in a pixel at a shadow's edge.
_EDGE_RAYS = 16
#: Each lamp's places are so many pixels from the last one's: the steps of the R2 sequence.
_SCATTER = np.array([0.7549, 0.5698])
#: The light that the object gives off is kept at so many of its points.
_OBJECT_SITES = 400
#: It shades unseen surfaces within so many of its diagonals.
_NEAR = 1.5
#: A shadow is traced again if it changes the light by this share.
_FAINT = 0.02
#: It is traced pixel by pixel where it changes by this share between the mesh's vertices.
_SHARP = 0.1
#: The object is rendered on 4 × 4 points a pixel, or on as many as keep its window under this.
_POINTS = 200_000
#: The sky is sampled at 2 × 2 points a pixel. Above so many it is at one, and then by fewer rays.
_SITES = 8000
#: A mixed pixel is within so many pixels of pure ones.
_PURE = 3
#: Colours within this share of each other cannot be unmixed.
_ALIKE = 0.15


class Compositor:
    """A site's terms are six numbers: its light without the object, and what the object adds."""

    def __init__(
        self, transport: Transport, light: Illumination, tracer: Tracer, brdf: BRDF
    ) -> None:
        self.transport, self.frame, self.light = transport, transport.frame, light
        self.tracer, self.brdf = tracer, brdf
        self.importance = transport.importance(tracer.centre, light.sky)
        self.thickness = self.frame.thickness[self.frame.pixels_of(tracer.centre[None])[0]][0]
        points, normals, _ = even_points(tracer.mesh.samples, _OBJECT_SITES)
        self.object_sites, self.tree = self._sites(points, normals, normals), KDTree(points)
        #: What is known so far of the object's radiance, and of that of each cell beside it.
        self.object_radiance, self.cell_radiance = np.zeros(points.shape), transport.radiance.copy()

    def picture(self) -> tuple[Floats, Floats, Floats]:
        """The frame's radiance with the object in it, the object's coverage, and its shadow."""
        photo, shadow = self.frame.radiance, self._shadow()
        radiance, coverage, is_within = self._object()
        values = radiance + (1 - coverage[..., None]) * photo * shadow
        is_shown, is_hidden = is_within & (coverage == 1), is_within & (coverage == 0)
        if is_shown.any() and is_hidden.any():
            # A pixel at the outline of what hides the object also holds what was behind that.
            edge, shares, fronts = _matted(photo, is_hidden, is_shown)
            own = radiance[nearest_in(is_shown)][edge]
            values[edge] = shares[:, None] * own + (1 - shares[:, None]) * (photo * shadow)[fronts]
            coverage[edge] = shares
        return values, coverage, shadow

    def _shadow(self) -> Floats:
        """(rows, cols, 3) the light with the object over that without it.

        It is traced at the mesh's vertices, and at every pixel where it is sharp.
        """
        frame = self.frame
        is_seen = frame.is_seen[frame.coarse]
        lamps = self._at_vertices(is_seen, 0)
        # The object and the frame are both lit by its shadow, so drafts of that come first.
        ambient = np.repeat([frame.radiance.mean() / 2, 0], 3)
        self._renew_cells(self._enlarged(_ratios(lamps + ambient)))
        sky = self._at_vertices(is_seen, _DRAFT_RAYS)
        draft = _smoothed(sky, is_seen, 1.5)
        self._renew_unseen()
        self._renew_cells(self._enlarged(_ratios(draft + lamps, frame.radiance[frame.coarse])))
        change = draft[..., 3:] / (draft + lamps + 1e-300)[..., :3]
        is_near = maximum_filter(np.abs(change).max(axis=2) > _FAINT, 3) & is_seen
        sky[is_near] = self._at_vertices(is_near, _SHADOW_RAYS)[is_near]
        sky = np.where(is_near[..., None], *(_smoothed(sky, is_seen, each) for each in (0.8, 2)))

        whole = (sky + lamps)[..., :3].sum(axis=2) + 1e-300
        parts = []
        for terms, count, sigma in (sky, _SHADOW_RAYS, 0.8), (lamps, 0, 0):
            share = terms[..., 3:].sum(axis=2) / whole
            is_sharp = maximum_filter(share, 3) - minimum_filter(share, 3) > _SHARP
            wanted = (self._enlarged(is_sharp[..., None] * 1.0)[..., 0] > 0) & frame.is_seen
            fine = self._enlarged(terms)
            sites = self.transport.sites(np.nonzero(wanted))
            fine[wanted] = self._of_sky(sites, count) if count else self._of_edges(sites)
            parts.append(_smoothed(fine, wanted, sigma))
        ratios = _ratios(parts[0] + parts[1], frame.radiance)
        ratios[~frame.is_seen] = 1
        self._renew_cells(ratios)
        return ratios

    def _object(self) -> tuple[Floats, Floats, Booleans]:
        """Its radiance times its coverage; that coverage; and the pixels within its outline."""
        frame, shape = self.frame, self.frame.camera.shape
        result, is_within = np.zeros((*shape, 4)), np.zeros(shape, bool)
        places = frame.camera.project(self.tracer.mesh.points)
        low = np.floor(places.min(axis=0)).clip(0, shape).astype(int)
        high = np.ceil(places.max(axis=0) + 1).clip(0, shape).astype(int)
        high = np.array(shape) if (self.tracer.mesh.points[:, 2] <= 0).any() else high
        (rows, cols), window = high - low, np.s_[low[0] : high[0], low[1] : high[1]]
        split = next((each for each in (4, 2) if each**2 * rows * cols < _POINTS), 1)
        hits = self.tracer.look(
            frame.camera.window(low[0], low[1], (split * rows, split * cols), 1 / split)
        )
        limits = frame.limits[window].repeat(split, 0).repeat(split, 1)
        is_shown = ~(hits.points[:, 2] > limits[hits.mask])
        if is_shown.any():
            mask = hits.mask.copy()
            mask[hits.mask] = is_shown
            sites = rows_of(self._sites(hits.points, hits.normals, hits.views), is_shown)
            fine = np.zeros((*mask.shape, 4))
            fine[mask, :3] = self._skylit(sites, mask, split) + self._lamplit(sites, self.brdf)
            fine[mask, 3] = 1
            result[window] = fine.reshape(rows, split, cols, split, 4).mean(axis=(1, 3))
        is_within[window] = hits.mask.reshape(rows, split, cols, split).all(axis=(1, 3))
        return result[..., :3], result[..., 3], is_within

    def _skylit(self, sites: Sites, mask: Booleans, split: int) -> Floats:
        """The sky's light is exact, and only its unshadowed share and the bounces are sampled."""
        stride = split if mask.sum() > 4 * _SITES else max(split // 2, 1)
        is_taken = mask & (np.indices(mask.shape) % stride == 0).all(axis=0)
        is_taken = is_taken if is_taken.any() else mask
        sites, sky, sums = rows_of(sites, is_taken[mask]), self.light.sky, []
        count = _OBJECT_RAYS * stride**2 // split**2
        count = max(min(count, _OBJECT_RAYS * _SITES // len(sites.points)), _DRAFT_RAYS)
        for batch, rays in sampled_rays(sites, self.brdf, self.importance, count):
            _, direct, bounced = self._with_object(batch, rays)
            whole = summed(rays.weights, sky.radiance(rays.directions))
            sums.append(np.hstack([direct, whole, bounced]))
        smooth = smoothed_within(is_taken, np.vstack(sums), 0.5 * split)
        direct, whole, values = np.hsplit(smooth, 3)
        if sky.texels.any():
            values += direct / (whole + 1e-300) * shade(sites.normals, self.brdf, sky, sites.views)
        return image_of(is_taken, values)[nearest_in(is_taken)][mask]

    def _lamplit(self, sites: Sites, brdf: BRDF | None) -> Floats:
        """(n, 3) the radiance of the object's sites under the lamps."""
        lamps, parts = self.light.lamps, []
        for batch in batches(sites, len(lamps.places)):
            directions, falloffs = self.transport.lamplight(batch, lamps.places)
            falloffs *= self.tracer.is_open(batch.points, batch.normals, directions)
            values = reflectances(batch, brdf, directions)
            parts.append((values * falloffs[..., None] * lamps.intensities).sum(axis=1))
        return np.vstack(parts)

    def _sites(self, points: Floats, normals: Floats, views: Floats) -> Sites:
        ground = self.transport.ground
        lifts = normals if ground is None else np.full(points.shape, ground.plane[:3])
        return Sites(points, normals, views, self.thickness * lifts)

    def _renew_unseen(self) -> None:
        """The object's shadow on what the photograph does not show."""
        unseen = self.transport.unseen
        is_near = (
            np.linalg.norm(unseen.points - self.tracer.centre, axis=1)
            < _NEAR * self.tracer.diagonal
        )
        sites = rows_of(unseen, is_near)
        cells = self.frame.depth.size + np.flatnonzero(is_near)
        terms = self._of_sky(sites, _SHADOW_RAYS) + self._of_lamps(sites, *self.light.lamps)
        self.cell_radiance[cells] = self.transport.radiance[cells] * _ratios(terms)

    def _renew_cells(self, ratios: Floats) -> None:
        """Take a shadow, and let the object bounce the light once more, as if it were matte."""
        self.cell_radiance[: self.frame.depth.size] = (self.frame.radiance * ratios).reshape(-1, 3)
        rays = sampled_rays(self.object_sites, None, self.importance, _SHADOW_RAYS)
        sums = np.vstack([np.add(*self._with_object(*each)[1:]) for each in rays])
        self.object_radiance = (sums + self._lamplit(self.object_sites, None)) * self.brdf.albedo()

    def _at_vertices(self, wanted: Booleans, count: int) -> Floats:
        """(·, ·, 6) the terms of the sky and the frame by so many rays; by none, of the lamps."""
        step, terms = self.frame.step, np.zeros((*wanted.shape, 6))
        sites = self.transport.sites(tuple(step * each + step // 2 for each in np.nonzero(wanted)))
        terms[wanted] = (
            self._of_sky(sites, count) if count else self._of_lamps(sites, *self.light.lamps)
        )
        return terms

    def _of_sky(self, sites: Sites, count: int) -> Floats:
        """(n, 6) the light of the sky and the frame without the object, and what that adds."""
        parts = [np.zeros((0, 6))]
        for batch, rays in sampled_rays(sites, None, self.importance, count):
            before, direct, bounced = self._with_object(batch, rays)
            parts.append(np.hstack([before, direct + bounced - before]))
        return np.vstack(parts)

    def _of_lamps(self, sites: Sites, places: Floats, intensities: Floats) -> Floats:
        """(n, 6) the same for some lamps."""
        parts = [np.zeros((0, 6))]
        for batch in batches(sites, len(places)):
            directions, falloffs = self.transport.lamplight(batch, places)
            before = matte(batch, directions) * falloffs
            runs = self.tracer.distances(batch.points, batch.normals, directions)
            is_blocked = runs < np.linalg.norm(places - batch.points[:, None], axis=2)
            parts.append(np.hstack([before @ intensities, -before * is_blocked @ intensities]))
        return np.vstack(parts)

    def _of_edges(self, sites: Sites) -> Floats:
        """(n, 6) the lamps' terms over whole pixels. Each ray starts elsewhere in its pixel."""
        places, intensities = self.light.lamps
        powers = intensities.sum(axis=1) / np.square(places - self.tracer.centre).sum(axis=1)
        counts = np.ceil(_EDGE_RAYS * powers / (powers.sum() + 1e-300)).astype(int)
        terms = np.zeros((len(sites.points), 6))
        inverse = np.linalg.inv(self.frame.camera.matrix)
        rays = sites.points / sites.points[:, 2:]
        for lamp, count in enumerate(counts):
            for k in range(count):
                shift = np.array([(k + 0.5) / count, k * GOLDEN + 0.5]) + lamp * _SCATTER
                moved = rays + inverse[:, :2] @ (shift % 1 - 0.5)
                slopes = np.vecdot(rays, sites.normals), np.vecdot(moved, sites.normals)
                # On the tangent plane, unless that is seen edge on.
                farther = np.divide(*np.minimum(slopes, -0.05))
                within = sites._replace(points=moved * (farther * sites.points[:, 2])[:, None])
                terms += self._of_lamps(within, places[[lamp]], intensities[[lamp]]) / count
        return terms

    def _with_object(self, sites: Sites, rays: SampledRays) -> tuple[Floats, Floats, Floats]:
        """(n, 3) the radiance without the object; and with it, the sky's part and the bounced."""
        runs, cells = self.transport.arrivals(sites, rays.directions)
        sky = self.light.sky.radiance(rays.directions) * (runs == np.inf)[..., None]
        before = summed(rays.weights, sky + self.transport.radiance[cells])
        radiance = self.cell_radiance[cells]
        own = self.tracer.distances(sites.points, sites.normals, rays.directions)
        site, ray = np.nonzero(own < runs)
        ends = sites.points[site] + own[site, ray, None] * rays.directions[site, ray]
        sky[site, ray], radiance[site, ray] = 0, self.object_radiance[self.tree.query(ends)[1]]
        return before, summed(rays.weights, sky), summed(rays.weights, radiance)

    def _enlarged(self, planes: Floats) -> Floats:
        """From the mesh's vertices to the pixels."""
        places = (np.indices(self.frame.depth.shape) - self.frame.step // 2) / self.frame.step
        return interpolated(planes, places)


def _matted(
    photo: Floats, is_front: Booleans, is_behind: Booleans
) -> tuple[Booleans, Floats, tuple[Integers, ...]]:
    """The pixels where two layers meet, the far one's share of each, and pure pixels of the near.

    A pixel's colour is taken as a mixture of those of the nearest pure pixels of both.
    """
    edge = maximum_filter(is_front, 3) & is_behind | maximum_filter(is_behind, 3) & is_front
    cores = [is_front & ~edge, is_behind & ~edge]
    to_front, fronts = distance_transform_edt(~cores[0], return_indices=True)
    to_back, backs = distance_transform_edt(~cores[1], return_indices=True)
    edge &= (np.maximum(to_front, to_back) < _PURE) & cores[0].any() & cores[1].any()
    near, far = photo[*fronts[:, edge]], photo[*backs[:, edge]]
    # Where the two colours are alike, the depth decides.
    doubt = _ALIKE**2 * (np.vecdot(near, near) + np.vecdot(far, far)) + 1e-300
    shares = np.vecdot(photo[edge] - near, far - near) + doubt * is_behind[edge]
    shares /= np.vecdot(far - near, far - near) + doubt
    return edge, shares.clip(0, 1), tuple(fronts[:, edge])


def _ratios(terms: Floats, shown: Floats | float = 0.0) -> Floats:
    """No surface that `shown` gives the radiance of gives back more than all the added light."""
    before, added = terms[..., :3], terms[..., 3:]
    return np.maximum(
        1 + added / (np.where(added > 0, np.maximum(before, shown), before) + 1e-300), 0
    )


def _smoothed(planes: Floats, mask: Booleans, sigma: float) -> Floats:
    """(rows, cols, k) blurred within a mask, and unchanged outside it."""
    smooth = planes.copy()
    smooth[mask] = smoothed_within(mask, planes[mask], sigma)
    return smooth
