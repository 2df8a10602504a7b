"""A DSBRDF as a BSDF of Mitsuba 3, written in Dr.Jit so that it runs in any RGB variant."""

from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from geoscale._extras import import_extra
from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.reflectance.formats.curves import STARTS, polynomials
from geoscale.reflectance.materials.angles import GRAZING, half_angles
from geoscale.reflectance.materials.lobes import ATTENUATION_COSINES, LobeSum

#: The least cosine in the grazing factor.
_FLOOR = float(np.cos(GRAZING))
#: The share of samples that follow the cosine. The others follow a lobe's half vectors.
_DIFFUSE = 0.25


def bsdf_of(brdf: LobeSum) -> Any:
    mi = import_extra("mitsuba", "mitsuba")
    if not (mi.variant() or "").endswith(("_rgb", "_rgb_double")):
        raise InputError(
            f"Mitsuba's variant is {mi.variant()}; set an RGB one first, as in "
            'mitsuba.set_variant("llvm_ad_rgb")'
        )
    return _plugin(mi.variant())(brdf)


def _proposals(brdf: LobeSum) -> list[tuple[float, float]]:
    """For each lobe, its share of the samples and the power of cos θh that is as wide as it."""
    theta_h, energies, powers = half_angles(400)[:-1], [], []
    for lobe in brdf.lobes:
        profile = LobeSum([lobe]).evaluate(theta_h, 0.5).sum(axis=1) + 1e-30
        masses = profile * np.sin(theta_h) * np.cos(theta_h) * np.gradient(theta_h)
        energies.append(masses.sum())
        powers.append(0.7 / np.average(-np.log(np.cos(theta_h)), weights=masses))
    shares = (1 - _DIFFUSE) * np.array(energies) / sum(energies)
    return list(zip(shares.tolist(), map(float, powers), strict=True))


def _evaluate(mi: Any, dr: Any, brdf: LobeSum, curves: Floats, light: Any, view: Any) -> Any:
    """f for directions about +z."""
    half = dr.normalize(light + view)
    sine2 = dr.minimum(half.x * half.x + half.y * half.y, 0.999999)
    log_cos = 0.5 * dr.select(
        sine2 < 0.01, -sine2 * (1 + sine2 * (0.5 + sine2 / 3)), dr.log(1 - sine2)
    )
    theta_d = dr.minimum(dr.atan2(dr.norm(light - view), dr.norm(light + view)), GRAZING)
    grazing = -dr.log(dr.maximum(light.z, _FLOOR) * dr.maximum(view.z, _FLOOR))
    height = grazing + 2 * dr.log(dr.maximum(0.5 * (light.z + view.z), _FLOOR))
    width = dr.square(0.5 * (light.z - view.z)) / dr.maximum(sine2, 1e-12)

    def curve(pieces: Floats) -> Any:
        value = mi.Color3f(0)
        for start, powers in zip(STARTS.tolist(), pieces.tolist(), strict=True):
            a, b, c, d = map(mi.Color3f, powers)
            t = theta_d - start
            value = dr.select(t >= 0, a + t * (b + t * (c + t * d)), value)
        return value

    total = mi.Color3f(0)
    for log_kappa, log_gamma, q, w in curves:
        gamma = dr.exp(curve(log_gamma) + (curve(w) * dr.minimum(width, 1) if w.any() else 0))
        x = dr.exp(dr.maximum(curve(log_kappa) + gamma * log_cos, -80))
        term = dr.select(x < 0.03, x * (1 + x * (0.5 + x / 6)), dr.exp(x) - 1)
        total += term * (dr.exp(curve(q) * height) if q.any() else 1)
    total *= dr.exp(mi.Color3f(brdf.grazing.tolist()) * grazing)
    if brdf.attenuation is None:
        return total
    both = [_attenuation(mi, dr, brdf.attenuation, each.z) for each in (light, view)]
    return total * dr.minimum(*both)


def _attenuation(mi: Any, dr: Any, factors: Floats, cosine: Any) -> Any:
    value = mi.Color3f(factors[0].tolist())
    spans = pairwise(ATTENUATION_COSINES.tolist())
    for (low, high), rise in zip(spans, np.diff(factors, axis=0).tolist(), strict=True):
        value += mi.Color3f(rise) * dr.clip((cosine - low) / (high - low), 0, 1)
    return value


@cache
def _plugin(variant: str) -> Any:
    """The class, which each variant needs anew since it has a base class of its own."""
    mi, dr = import_extra("mitsuba", "mitsuba"), import_extra("drjit", "mitsuba")

    class Plugin(mi.BSDF):  # type: ignore[misc,name-defined]
        def __init__(self, brdf: LobeSum) -> None:
            super().__init__(mi.Properties())
            self.m_flags = mi.BSDFFlags.GlossyReflection | mi.BSDFFlags.FrontSide
            self.m_components = [self.m_flags]
            self._brdf, self._proposals = brdf, _proposals(brdf)
            self._curves = np.array([polynomials(lobe) for lobe in brdf.lobes])

        def eval(self, context: Any, place: Any, wo: Any, active: Any = True) -> Any:
            value = _evaluate(mi, dr, self._brdf, self._curves, wo, place.wi) * wo.z
            return dr.select(active & (wo.z > 0) & (place.wi.z > 0), value, mi.Color3f(0))

        def pdf(self, context: Any, place: Any, wo: Any, active: Any = True) -> Any:
            half, of_half = dr.normalize(wo + place.wi), 0.0
            for share, power in self._proposals:
                of_half += share * (power + 1) * dr.power(dr.maximum(half.z, 1e-9), power)
            mirrored = of_half / (8 * np.pi * dr.maximum(dr.dot(half, wo), 1e-9))
            value = _DIFFUSE * wo.z / np.pi + mirrored
            return dr.select(active & (wo.z > 0) & (place.wi.z > 0), value, 0.0)

        def eval_pdf(self, context: Any, place: Any, wo: Any, active: Any = True) -> Any:
            return self.eval(context, place, wo, active), self.pdf(context, place, wo, active)

        def sample(
            self, context: Any, place: Any, choice: Any, point: Any, active: Any = True
        ) -> Any:
            chosen, passed = 1.0, _DIFFUSE
            for share, power in self._proposals:
                chosen = dr.select(choice >= passed, power, chosen)
                passed = passed + share
            height = dr.power(point.x, 1 / (chosen + 1))
            sine, cosine = dr.sincos(2 * np.pi * point.y)
            radius = dr.safe_sqrt(1 - height**2)
            mirrored = mi.reflect(place.wi, mi.Normal3f(radius * cosine, radius * sine, height))
            diffuse, drawn = mi.warp.square_to_cosine_hemisphere(point), mi.BSDFSample3f()
            drawn.wo = dr.select(choice < _DIFFUSE, diffuse, mirrored)
            value, drawn.pdf = self.eval_pdf(context, place, drawn.wo, active)
            drawn.eta, drawn.sampled_component = 1.0, 0
            drawn.sampled_type = +mi.BSDFFlags.GlossyReflection
            return drawn, value / dr.maximum(drawn.pdf, 1e-20)

        def to_string(self) -> str:
            return repr(self._brdf)

    return Plugin
