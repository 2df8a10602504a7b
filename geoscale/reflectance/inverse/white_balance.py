"""Sharing a factorisation's brightness and colour between its materials and its lights."""

import numpy as np

from geoscale.reflectance.fitting.dsbrdf import DSBRDF
from geoscale.reflectance.inverse import scale_ambiguity
from geoscale.reflectance.inverse.factorisation import Factorisation, Factors, mean_color
from geoscale.reflectance.inverse.highlights import light_color
from geoscale.reflectance.inverse.reflectance_map import Photo, thinned
from geoscale.reflectance.inverse.separation import Separation
from geoscale.reflectance.rendering.lights import Environment
from geoscale.reflectance.rendering.pictures import shade
from geoscale.reflectance.rendering.tables import ALBEDO, albedos_of

#: The pixels on which the colour of the light that reaches the object is taken.
_FEW = 200


def balanced(
    method: Factorisation,
    factors: Factors,
    reference: scale_ambiguity.Reference | None,
    photo: Photo,
    separation: Separation | None,
) -> tuple[Factors, bool]:
    """With brightness and colour shared out, and whether the colours are known.

    Under paint, or with rough normals, only the highlights themselves can tell the light's colour.
    """
    colors = None if separation else method.colors(factors)
    tint = light_color(separation.highlights, photo.values, photo.clipped) if separation else None
    if colors is not None and not scale_ambiguity.is_usual_light(colors[1].light):
        colors = None
    if tint is not None and not scale_ambiguity.is_usual_light(tint):
        tint = None
    if colors is not None and isinstance(factors.lights[0], Environment):
        # The networks and the dichromatic model err in different ways, and their mean errs least.
        tables, own = factors.tables.copy(), colors[0].material
        ratios = albedos_of(tables[own]) / albedos_of(colors[1].table)
        tables[own] = np.sqrt(tables[own] * colors[1].table * ratios[:, None])
        factors = method.with_environments(tables, 2)
    albedos = albedos_of(factors.tables)
    if reference is not None:
        gains = scale_ambiguity.gains_by_reference(reference, albedos[0], factors.lights[0])
    elif colors is not None:
        gains = scale_ambiguity.gains_by_rule(
            albedos, factors.lights[colors[0].light].mean() / colors[1].light
        )
    elif separation:
        arriving = shade(thinned(photo.pixels, _FEW).normals, DSBRDF.matte(), factors.lights[0])
        ratios = arriving.mean(axis=0) / (1 if tint is None else tint)
        # On a wrong shape the lamp may end up behind the object, and has then no colour.
        gains = scale_ambiguity.gains_by_rule(albedos, ratios + (1e-6 * ratios.max() or 1.0))
    else:
        sizes = np.bincount(
            [each.material for each in method.regions],
            [len(each.pixels.weights) for each in method.regions],
        )
        color = mean_color([each.pixels for each in method.regions])
        gains = scale_ambiguity.gains_by_rule(
            albedos, color / np.average(albedos, axis=0, weights=sizes)
        )
    if reference is None and separation and method.labels is None:
        gains = gains * min(scale_ambiguity.WHITE / (ALBEDO * separation.contrast), 1)
    known = any(each is not None for each in (reference, colors, tint))
    return factors.with_tables(gains[:, None] * factors.tables), known
