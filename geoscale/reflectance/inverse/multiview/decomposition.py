"""What material, paint and light made several posed photographs of a scanned object."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import threadpool_limits

from geoscale._images import image_of
from geoscale._tables import joined, sums_by
from geoscale._types import Booleans, Floats, Integers, Progress
from geoscale.errors import InputError
from geoscale.io.conversion import SurfaceLike, as_surface
from geoscale.io.photos import as_rgb
from geoscale.queries.camera import Camera
from geoscale.queries.tracer import Tracer
from geoscale.reflectance.fitting.from_tables import lobes_of
from geoscale.reflectance.inverse import scale_ambiguity
from geoscale.reflectance.inverse.albedo_removal import remove_albedo
from geoscale.reflectance.inverse.dichromatic import dichromatic, shows_light_color
from geoscale.reflectance.inverse.factorisation import ESTIMATE_BINS, mean_color
from geoscale.reflectance.inverse.multiview.joint import Bins, Joint, fit_jointly, light_of
from geoscale.reflectance.inverse.multiview.result import TexturedModel
from geoscale.reflectance.inverse.multiview.texturing import ShadowedPhoto
from geoscale.reflectance.inverse.multiview.views import CroppedPhoto, view_of
from geoscale.reflectance.inverse.prior import Estimate, Prior, mean_of, shipped_prior
from geoscale.reflectance.inverse.reflectance_map import Photo, Pixels, binned, cells_of, photo_from
from geoscale.reflectance.inverse.verdict import (
    Validation,
    fitted_mask,
    reason_against,
    validation_of,
)
from geoscale.reflectance.rendering.pictures import VIEW
from geoscale.reflectance.rendering.shadows import unshadowed_share
from geoscale.reflectance.rendering.tables import Tabulated, albedos_of, by_entry, table_of
from geoscale.surface.normal_map import NormalMap
from geoscale.surface.transforms import normalised

#: The most photographs of one call.
_MOST_PHOTOGRAPHS = 100
#: Material and light are found on pictures of at most so many pixels across.
_ACROSS = 160
#: About how many bins the pixels of all those pictures are pooled in.
_BINS = 3000
#: The shadow rays of a pixel.
_RAYS = 12
#: The share of the blocked light that the blocking surface gives back.
_INTERREFLECTED = 0.2


class Observation(NamedTuple):
    view: CroppedPhoto
    photo: Photo  #: in its camera's axes
    bare: Pixels  #: its used pixels without their paint
    normals: Floats  #: (n, 3) theirs, in the light's axes
    views: Floats


def decompose_views(
    photos: Sequence[NDArray[Any]],
    mesh: SurfaceLike,
    camera_from_mesh: Sequence[ArrayLike],
    camera: ArrayLike,
    *,
    albedo: ArrayLike | None = None,
    prior: Prior | None = None,
    progress: Progress = lambda step: None,
) -> TexturedModel:
    """Recover one material, its paint and one light from posed photographs of a mesh.

    The object and the light stay put, and the camera moves. It needs the `rays` extra.

    Parameters
    ----------
    photos : list of (rows, cols, 3)
        uint8 is sRGB; uint16 and floats are linear. Their exposures may differ.
    mesh : SurfaceLike
    camera_from_mesh : a (4, 4) for each photograph
    camera : (3, 3), or one for each photograph
        Intrinsics, without distortion.
    albedo : float or (3,), optional
        The object's in its commonest paint, if it is known.
    prior : Prior, optional
    progress : callable, optional

    Examples
    --------
    >>> import geoscale as gs
    >>> from geoscale import reflectance as rf
    >>> stone, camera = gs.synthetic.boulder(), [[60, 0, 23.5], [0, 60, 23.5], [0, 0, 1]]
    >>> pose = gs.synthetic.look_at((0.4, 0, 0.1))
    >>> options = {"camera_from_mesh": pose, "camera": camera, "shape": (48, 48)}
    >>> photo = rf.render_mesh(stone, rf.material("pvc"), rf.studio(), **options)
    >>> found = decompose_views([photo], stone, [pose], camera)
    >>> bool(found), found.albedo.shape == stone.points.shape
    (True, True)
    """
    tracer = Tracer(as_surface(mesh))
    prior = prior or shipped_prior()
    cameras = _cameras(photos, camera_from_mesh, camera)
    reference, axes = scale_ambiguity.reference_of(photos[0], albedo, None), cameras[0].rotation
    with threadpool_limits(1, "blas"):
        seen = []
        for number, (photo, own) in enumerate(zip(photos, cameras, strict=True), 1):
            progress(f"tracing photograph {number} of {len(photos)}")
            try:
                seen.append(_observation(view_of(tracer, photo, own, _ACROSS), axes))
            except InputError as error:
                raise InputError(f"photograph {number}: {error}") from error
        progress("judging the material")
        guess = mean_of([prior.guess(binned(each.bare, ESTIMATE_BINS)) for each in seen])
        gains = np.array([np.full(3, each.bare.values.mean()) for each in seen])
        gains, table = gains / gains[0], prior.table(guess.coordinates)
        lit: list[Floats] = [np.ones(each.bare.values.shape) for each in seen]
        light = light_of(_bins(seen, lit, held_out=True), table, gains, 1)
        shares = [
            _INTERREFLECTED
            + (1 - _INTERREFLECTED)
            * unshadowed_share(tracer, each.view.hits, Tabulated(table), light, axes, _RAYS)
            for each in seen
        ]
        lit = [
            own[each.photo.used[each.view.hits.mask]]
            for each, own in zip(seen, shares, strict=True)
        ]
        joint = fit_jointly(
            bins := _bins(seen, lit, held_out=True), guess.coordinates, gains, light, prior
        )
        validation = [_validate(*each, joint) for each in zip(seen, lit, joint.gains, strict=True)]
        factors, color_known = _gains(bins, joint, guess, reference)
        brdf = lobes_of(factors[:, None] * joint.table)
        progress("finding the light")
        light = light_of(_bins(seen, lit, held_out=False), table_of(brdf), joint.gains, 3)
    worst_first = sorted(enumerate(validation, 1), key=lambda each: each[1].agreement)
    reasons = [(number, reason_against(own)) for number, own in worst_first]
    return TexturedModel(
        brdf,
        light,
        float(np.median([each.error for each in validation])),
        next((f"in photograph {number}, {why}" for number, why in reasons if why), None),
        color_known,
        tracer,
        [
            ShadowedPhoto(photo, own, each.view, share)
            for photo, own, each, share in zip(photos, cameras, seen, shares, strict=True)
        ],
    )


def _cameras(
    photos: Sequence[NDArray[Any]], poses: Sequence[ArrayLike], intrinsics: ArrayLike
) -> list[Camera]:
    if not 1 <= len(photos) <= _MOST_PHOTOGRAPHS:
        raise InputError(f"give 1 to {_MOST_PHOTOGRAPHS} photographs, not {len(photos)}")
    matrices = (
        list(np.asarray(intrinsics)) if np.ndim(intrinsics) == 3 else [intrinsics] * len(photos)
    )
    if len(poses) != len(photos) or len(matrices) != len(photos):
        raise InputError(f"each of the {len(photos)} photographs needs a pose and a camera")
    shapes = [as_rgb(photo).shape for photo in photos]
    return [
        Camera.checked(pose, matrix, (rows, cols))
        for pose, matrix, (rows, cols, _) in zip(poses, matrices, shapes, strict=True)
    ]


def _observation(view: CroppedPhoto, light_from_mesh: Floats) -> Observation:
    """The photograph gets the normals that would reflect the same rays towards a far camera."""
    hits, rotation = view.hits, view.camera.rotation
    mirrored = 2 * np.vecdot(hits.normals, hits.views)[:, None] * hits.normals - hits.views
    normals = image_of(hits.mask, normalised(mirrored @ rotation.T + VIEW))
    photo = photo_from(view.values, view.clipped, NormalMap(normals, "opencv"))
    used = photo.used[hits.mask]
    bare = remove_albedo(photo, fitted_mask(photo)).pixels
    ours, views = (each[used] @ light_from_mesh.T for each in (hits.normals, hits.views))
    return Observation(view, photo, bare, ours, views)


def _bins(seen: list[Observation], lit: list[Floats], *, held_out: bool) -> Bins:
    """The means of each photograph's pixels with like normals, without their shadows."""
    across = int(np.clip(np.sqrt(_BINS / len(seen) / 0.75), 8, 44))
    parts = []
    for number, (each, shares) in enumerate(zip(seen, lit, strict=True)):
        kept: Booleans = fitted_mask(each.photo)[each.photo.used] | (not held_out)
        cells: Integers = np.unique(cells_of(each.bare.normals[kept], across), return_inverse=True)[
            1
        ]
        # The deeper a shadow, the less is known of the light in it.
        weights = shares.mean(axis=1, keepdims=True) ** 4
        columns = each.normals, each.views, each.bare.values / shares, each.bare.clipped
        sums = sums_by(cells, (np.hstack([*columns, np.ones_like(weights)]) * weights)[kept])
        normals, views, values, clipped = np.split(sums[:, :-1] / sums[:, -1:], 4, axis=1)
        trust = sums[:, -1] / (sums[:, -1] + 0.25 * np.median(sums[:, -1]))
        pixels = Pixels(normalised(normals), values, clipped, trust)
        parts.append((pixels, normalised(views), np.full(len(trust), number)))
    pixels, views, numbers = zip(*parts, strict=True)
    return Bins(joined(list(pixels)), np.vstack(views), np.concatenate(numbers))


def _gains(
    bins: Bins, joint: Joint, guess: Estimate, reference: scale_ambiguity.Reference | None
) -> tuple[Floats, bool]:
    """The material's gains that resolve the scale ambiguity, and whether its colour is known."""
    albedos = albedos_of(joint.table)
    if reference is not None:
        return scale_ambiguity.gains_by_reference(reference, albedos, joint.light), True
    pixels = bins.pixels._replace(values=bins.pixels.values / joint.gains[bins.photos])
    if not shows_light_color(guess, joint.table):
        return scale_ambiguity.gains_by_rule(albedos, mean_color([pixels]) / albedos), False
    colors = dichromatic(pixels, joint.table, joint.light, guess.tint, bins.views)
    return scale_ambiguity.gains_by_rule(albedos, joint.light.mean() / colors.light), True


def _validate(seen: Observation, lit: Floats, gain: Floats, joint: Joint) -> Validation:
    def predict(rows: Integers) -> Floats:
        transport = by_entry(seen.normals[rows], joint.light, seen.views[rows])
        return np.einsum("cne,ce->nc", transport, joint.table) * lit[rows] * gain

    return validation_of(seen.photo, predict)
