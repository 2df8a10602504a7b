"""Whether the normals can be trusted: they predict other photographs, and are a surface's."""

import numpy as np

from geoscale._types import Booleans, Floats
from geoscale.reflectance.inverse.integrability import curl_of
from geoscale.reflectance.photometric import model as pixel
from geoscale.reflectance.photometric.adjustment import Adjusted
from geoscale.reflectance.photometric.stack import Observations

#: The most median error of a value that was left out, relative to its pixel's brightness.
_MOST_ERROR = 0.1
#: The most curl, relative to the normals' whole rate of change. Random normals have 0.5.
_MOST_CURL = 0.13


def held_out_error(adjusted: Adjusted, seen: Observations) -> float:
    """Each pixel is solved afresh without one of the photographs, and predicts its value there."""
    count, photos = seen.values.shape[:2]
    if photos <= 3:
        return np.nan
    left_out = np.arange(count), np.arange(count) % photos
    rest, model = Observations(seen.values.copy(), seen.clipped), adjusted.model
    rest.values[left_out] = np.nan
    states = pixel.solved_from_scratch(model, rest, adjusted.noise)[0]
    predicted = pixel.linearised(model, states)[0]
    errors = np.where(seen.clipped & (predicted > seen.values), 0, predicted - seen.values)
    return float(np.nanmedian(np.abs(errors[left_out]).mean(axis=1) / pixel.brightness_of(seen)))


def reason_against(error: float, normals: Floats, mask: Booleans) -> str | None:
    if error > _MOST_ERROR:
        return (
            f"a photograph that is left out is predicted only within {error:.0%}; check that each "
            "has its own lamp, that nothing moved, and that no other light was on"
        )
    if curl_of(normals, mask) > _MOST_CURL:
        return (
            "the normals are those of no surface; check the lamps' axes and their order, and that "
            "the mask holds only the object"
        )
    return None
