"""Normals, albedo and a material from photographs of one view under several lamps."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from geoscale._images import image_of
from geoscale._tables import some
from geoscale._threads import serial_blas
from geoscale._types import Floats, Progress
from geoscale.errors import InputError
from geoscale.reflectance.inverse.prior import Prior, shipped_prior
from geoscale.reflectance.photometric import model
from geoscale.reflectance.photometric.calibration import calibrate
from geoscale.reflectance.photometric.model import Capture
from geoscale.reflectance.photometric.relighting import Relighting
from geoscale.reflectance.photometric.result import PhotometricStereo
from geoscale.reflectance.photometric.solution import solve_all
from geoscale.reflectance.photometric.stack import Stack
from geoscale.reflectance.photometric.verdict import held_out, judge
from geoscale.reflectance.rendering.lights import PointLights
from geoscale.reflectance.rendering.tables import ALBEDO, albedos_of
from geoscale.surface.normal_map import NormalMap

#: Lamps whose directions spread less than this out of one plane leave the normals open.
_LEAST_SPREAD = 0.01
#: Where the lamps' brightness is not known, this share of the pixels has an albedo within 1.
_WITHIN_WHITE = 0.995
#: The pixels that the material's brightness is judged by.
_SAMPLED = 50_000


def photometric_stereo(
    photos: Sequence[ArrayLike],
    lamps: Sequence[PointLights] | PointLights | None = None,
    mask: ArrayLike | None = None,
    *,
    origin: ArrayLike | None = None,
    prior: Prior | None = None,
    progress: Progress = lambda step: None,
) -> PhotometricStereo:
    """Find each pixel's normal and albedo, and the material, from one view under several lamps.

    Parameters
    ----------
    photos : list of (rows, cols, 3)
        Three or more from a fixed camera. uint8 is sRGB; uint16 and floats are linear.
    lamps : a PointLights for each photograph, optional
        Or one PointLights with a lamp for each. If all intensities are equal they are taken as a
        first guess. Without lamps, each photograph is taken to have one, which is found.
    mask : (rows, cols), optional
        False where pixels are to be ignored. By default, those that are hardly ever lit.
    origin : (row, col), optional
        Where the lamps' directions were measured, such as the centre of a mirror ball. It matters
        if they are near. By default, the middle of the picture.
    prior : Prior, optional
        Another than the one that was learned from MERL's materials.
    progress : callable, optional

    Examples
    --------
    >>> from geoscale import reflectance
    >>> ball, paint = NormalMap.sphere(48), reflectance.material("red-plastic")
    >>> turns = np.arange(8) * np.pi / 4
    >>> lamps = [PointLights([np.cos(turn), np.sin(turn), -1.5]) for turn in turns]
    >>> found = photometric_stereo([reflectance.render(ball, paint, each) for each in lamps], lamps)
    >>> cosines = np.sum(found.normal_map.normals * ball.normals, axis=2)[ball.mask]
    >>> bool(found), bool(np.median(cosines) > np.cos(np.radians(2))), found.albedo.shape
    (True, True, (48, 48, 3))
    """
    stack = Stack(photos, mask, origin)
    given = None if lamps is None else _checked(lamps, len(stack))
    with serial_blas():
        fit, kept = calibrate(stack, given, prior or shipped_prior(), progress)
        states, confidence = solve_all(stack, fit, progress)
        progress("judging the normals")
        tested = held_out(fit, stack)
        verdict = judge(fit, stack, tested, states)
    used = None if given is None else [given[number] for number in kept]
    gain = _gain(states, fit.capture, used)
    states[:, model.ALBEDO] *= gain
    tested.states[:, model.ALBEDO] *= gain
    capture = fit.capture._replace(
        lamps=[each.scaled(1 / gain) for each in fit.capture.lamps],
        specular=gain * fit.capture.specular,
        room=fit.capture.room / gain,
    )
    is_measured = used is not None and any((each.intensities != 1).any() for each in used)
    normals = image_of(stack.mask, states[:, model.NORMAL])
    normal_map = NormalMap(normals, "opencv", stack.mask, image_of(stack.mask, confidence))
    found = dict(zip(kept.tolist(), capture.lamps, strict=True))
    unlit = given or [PointLights([0, 0, -1], 0.0)] * len(photos)
    return PhotometricStereo(
        normal_map,
        [found.get(number, lamp) for number, lamp in enumerate(unlit)],
        *verdict,
        tuple(number for number in range(len(photos)) if number not in found),
        1.0 if is_measured else _exposure(states),
        Relighting(stack, capture, states, normal_map, tested, is_measured),
    )


def _checked(lamps: Sequence[PointLights] | PointLights, count: int) -> list[PointLights]:
    if isinstance(lamps, PointLights):
        lamps = list(map(PointLights, lamps.directions, lamps.intensities))
    if len(lamps) != count or not all(isinstance(each, PointLights) for each in lamps):
        raise InputError(f"lamps must be a PointLights for each of the {count} photographs")
    vectors = np.array([each.intensities.sum(axis=1) @ each.directions for each in lamps])
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    if not lengths.all():
        raise InputError(f"the lamp of photograph {lengths.argmin() + 1} gives no light")
    if np.linalg.svd(vectors / lengths, compute_uv=False)[2] < _LEAST_SPREAD * np.sqrt(count):
        raise InputError(
            "the lamps lie in one plane with the object, which leaves the normals open"
        )
    if np.mean(vectors[:, 2] > 0) > 0.5:
        raise InputError(
            "most lamps are behind the object: z points away from the camera, and y down"
        )
    return list(lamps)


def _gain(states: Floats, capture: Capture, given: list[PointLights] | None) -> float:
    """The factor on the material, and off the lamps, that settles whose the brightness is."""
    if given is None:
        typical = np.median(some(states, _SAMPLED), axis=0)
        gloss = typical[model.STRENGTH] * albedos_of(capture.specular)
        return ALBEDO / float(np.max(typical[model.ALBEDO] + gloss))
    ours, theirs = (np.vstack([each.intensities for each in own]) for own in (capture.lamps, given))
    return float(ours.sum() / theirs.sum())


def _exposure(states: Floats) -> float:
    """An albedo above 1 shows that lamps which were not measured were this much brighter."""
    albedos = some(states, _SAMPLED)[:, model.ALBEDO].max(axis=1)
    palest = float(np.quantile(albedos, _WITHIN_WHITE))
    return max(palest, float(np.median(albedos)) / ALBEDO) if palest > 1 else 1.0
