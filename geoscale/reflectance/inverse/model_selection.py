"""Lamps or an environment: the simplest light that predicts held-out pixels as well as any."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from geoscale._tables import rows_of
from geoscale._types import Floats, Integers
from geoscale.reflectance.inverse.factorisation import Factorisation, Factors
from geoscale.reflectance.inverse.reflectance_map import Photo
from geoscale.reflectance.inverse.verdict import Validation, reason_against, validation_of
from geoscale.reflectance.rendering.lights import Environment, Light
from geoscale.reflectance.rendering.tables import transport_of

#: Unasked, no more lamps than this are tried.
_MOST_LAMPS = 3
#: A simpler light wins unless its error is this many times another's.
_TOLERATED = 1.1
#: A rough guess at lamps is refined if its error is under this many times the environment's.
_PROMISING = 1.8
#: The most light that an object bounces into the shade of lamps, as a share of the picture's mean.
_INTERREFLECTED = 0.15


def select_light_model(
    method: Factorisation, judge: Callable[[Factors], list[Validation]], lamps: int | None
) -> Factors:
    """With so many lamps, with none but an environment, or by default with whichever suits.

    `method` has the pixels to fit to, and `judge` validates on the others.
    """
    if lamps:
        return method.with_lamps(method.initial_lamps(lamps)[-1])
    environment = method.with_environments(method.tables_in_environments(), 2)
    if lamps is None:
        guesses, rival = method.initial_lamps(_MOST_LAMPS), _error(judge(environment))
        errors = np.array([_error(judge(each)) for each in guesses])
        if errors.min() < _PROMISING * rival:
            factors = method.with_lamps(guesses[np.argmax(errors <= _TOLERATED * errors.min())])
            own = judge(factors)
            if _error(own) <= _TOLERATED * rival and _passes(own, method.photos):
                return factors
    return environment


def validate(
    factors: Factors, photos: list[Photo], labels: Integers | None, *, is_painted: bool
) -> list[Validation]:
    return [
        validation_of(
            photo, partial(_radiance, photo, labels, factors.tables, light), is_painted=is_painted
        )
        for photo, light in zip(photos, factors.lights, strict=True)
    ]


def _radiance(
    photo: Photo, labels: Integers | None, tables: Floats, light: Light, rows: Integers
) -> Floats:
    pixels = rows_of(photo.pixels, rows)
    channels = zip(transport_of(pixels.normals, light), tables.transpose(1, 2, 0), strict=True)
    renderings = np.stack([transport @ table for transport, table in channels], axis=2)
    radiance = renderings[np.arange(len(rows)), 0 if labels is None else labels[rows]]
    unlit = radiance.sum(axis=1) < 0.1 * radiance.mean()
    if isinstance(light, Environment) or not unlit.any():
        return radiance
    interreflected = np.median((pixels.values - radiance)[unlit], axis=0)
    interreflected = interreflected.clip(0, _INTERREFLECTED * pixels.values.mean(axis=0))
    return radiance + interreflected * (1 - radiance / (radiance.max(axis=0) + 1e-300))


def _passes(validation: list[Validation], photos: Sequence[Photo]) -> bool:
    """Rough normals show no detail that could speak for an environment."""
    return photos[0].is_rough or not any(map(reason_against, validation))


def _error(validation: list[Validation]) -> float:
    return float(np.mean([each.step_error for each in validation]))
