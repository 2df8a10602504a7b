"""Changing a material's colour or roughness, and blending two, by their body and their gloss."""

import numpy as np
from numpy.typing import ArrayLike

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.reflectance.fitting.dsbrdf import DSBRDF
from geoscale.reflectance.fitting.energy import conserve_energy
from geoscale.reflectance.fitting.from_tables import lobes_of
from geoscale.reflectance.materials.brdf import BRDF
from geoscale.reflectance.materials.measured import DARK
from geoscale.reflectance.rendering.tables import (
    ENTRY_ANGLES,
    Tabulated,
    albedos_of,
    split_table,
    table_of,
)
from geoscale.surface.checks import as_finite

#: A gloss with this many times the body's albedo is taken for a metal's.
_METALLIC = 2.0
#: A highlight may be made this many times as wide, or as narrow.
_MOST_WIDENING = 20.0


def edited(brdf: BRDF, *, tint: ArrayLike = 1.0, roughness: float = 1.0) -> DSBRDF:
    """A material in another colour, or with a wider or narrower highlight.

    Parameters
    ----------
    brdf : BRDF
    tint : float or (3,)
        Factors on red, green and blue. A metal's gloss takes them too, and a plastic's stays white.
    roughness : float
        The factor on the highlight's width. It reflects as much light as before.

    Examples
    --------
    >>> from geoscale import reflectance
    >>> chrome = reflectance.material("chrome")
    >>> red, green, blue = reflectance.edited(chrome, tint=(1, 0.6, 0.2)).albedo()
    >>> bool(red > green > blue)
    True
    """
    factors = as_finite(np.full(3, tint) if np.ndim(tint) == 0 else tint, "tint", (3,))[:, None]
    if (factors < 0).any() or not factors.any():
        raise InputError("a tint cannot be negative, or all zero")
    if not 1 / _MOST_WIDENING <= roughness <= _MOST_WIDENING:
        raise InputError(
            f"roughness is a factor from {1 / _MOST_WIDENING:g} to {_MOST_WIDENING:g}, "
            f"not {roughness:g}"
        )
    body, gloss = split_table(table_of(brdf))
    albedos = albedos_of(gloss)
    theta_h, theta_d = ENTRY_ANGLES
    widened = Tabulated(gloss).evaluate(np.arctan(np.tan(theta_h) / roughness), theta_d).T
    is_metal = albedos.max() > _METALLIC * albedos_of(body).max()
    gloss = widened * (albedos / (albedos_of(widened) + 1e-9))[:, None]
    gloss *= factors if is_metal else 1
    return conserve_energy(lobes_of(factors * body + gloss + 1e-6))


def blended(first: BRDF, second: BRDF, share: float, *angles: Floats) -> Floats:
    """(..., 3) a blend's values at some angles.

    Bodies mix as light does. The gloss is one lobe of a width between, with the mixed albedo.
    """
    shares = np.array([1 - share, share])

    def between(glosses: Floats) -> Floats:
        return np.maximum(np.exp(np.tensordot(shares, np.log(glosses + DARK), 1)) - DARK, 0)

    tables, glosses = split_table(np.array([table_of(first), table_of(second)]))
    gains = shares @ albedos_of(glosses) / (albedos_of(between(glosses)) + 1e-9)
    values = np.array([first.evaluate(*angles), second.evaluate(*angles)])
    bodies = np.minimum(values, [Tabulated(each).evaluate(*angles) for each in tables])
    return np.tensordot(shares, bodies, 1) + gains * between(values - bodies)
