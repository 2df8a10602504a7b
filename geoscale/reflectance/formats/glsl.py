"""A DSBRDF as a function in GLSL 3.30 or GLSL ES 3.00."""

import numpy as np

from geoscale._types import Floats
from geoscale.reflectance.formats.curves import STARTS, polynomials
from geoscale.reflectance.materials.angles import GRAZING
from geoscale.reflectance.materials.lobes import ATTENUATION_COSINES, LobeSum

_SHADER = """\
// A directional-statistics BRDF, written by geoscale.
//
// vec3 dsbrdf(vec3 normal, vec3 light, vec3 view)
//
// The three are unit vectors that point away from the surface, in any one frame. The result is
// linear RGB in 1/sr, without the cosine. It needs highp floats.

const int DSBRDF_LOBES = {lobes};
const vec3 DSBRDF_GRAZING = {grazing};
// Cubics in theta_d, by lobe, curve (ln kappa, ln gamma, q, w), piece and power.
const vec3 DSBRDF_CURVES[{size}] = vec3[{size}](
    {curves}
);
// The factor that keeps the albedo under 1, by the root of the cosine.
const vec3 DSBRDF_ATTENUATION[{knots}] = vec3[{knots}](
    {attenuation}
);

vec3 dsbrdf_curve(int lobe, int curve, int piece, float t) {{
    int i = ((lobe * 4 + curve) * 3 + piece) * 4;
    return DSBRDF_CURVES[i]
        + t * (DSBRDF_CURVES[i + 1] + t * (DSBRDF_CURVES[i + 2] + t * DSBRDF_CURVES[i + 3]));
}}

vec3 dsbrdf_attenuation(float cosine) {{
    float steps = float({knots} - 1);
    int i = min(int(sqrt(cosine) * steps), {knots} - 2);
    float share = (cosine * steps * steps - float(i * i)) / float(2 * i + 1);
    return mix(DSBRDF_ATTENUATION[i], DSBRDF_ATTENUATION[i + 1], share);
}}

vec3 dsbrdf(vec3 normal, vec3 light, vec3 view) {{
    float cos_i = dot(normal, light), cos_o = dot(normal, view);
    if (cos_i < 0.0 || cos_o < 0.0 || cos_i + cos_o == 0.0) return vec3(0.0);

    // 1 - cos theta_h comes from a difference of vectors, which keeps a sharp peak's precision.
    vec3 off = normalize(light + view) - normal;
    float fall = min(0.5 * dot(off, off), 0.999999);
    float log_cos = fall < 0.01 ? -fall * (1.0 + fall * (0.5 + fall / 3.0)) : log(1.0 - fall);
    float theta_d = min(atan(length(light - view), length(light + view)), {last:.9g});
    int piece = theta_d < {second:.9g} ? 0 : theta_d < {third:.9g} ? 1 : 2;
    float t = theta_d - (piece == 0 ? 0.0 : piece == 1 ? {second:.9g} : {third:.9g});

    float grazing = -log(max(cos_i, {floor:.9g}) * max(cos_o, {floor:.9g}));
    float height = grazing + 2.0 * log(max(0.5 * (cos_i + cos_o), {floor:.9g}));
    float across = 0.5 * dot(light - view, off);
    float width = across * across / max(fall * (2.0 - fall), 1e-20);

    vec3 total = vec3(0.0);
    for (int lobe = 0; lobe < DSBRDF_LOBES; ++lobe) {{
        vec3 gamma = exp(dsbrdf_curve(lobe, 1, piece, t) + dsbrdf_curve(lobe, 3, piece, t) * width);
        vec3 x = exp(max(dsbrdf_curve(lobe, 0, piece, t) + gamma * log_cos, -80.0));
        vec3 term = mix(exp(x) - 1.0, x * (1.0 + x * (0.5 + x / 6.0)), lessThan(x, vec3(0.03)));
        total += term * exp(dsbrdf_curve(lobe, 2, piece, t) * height);
    }}
    vec3 attenuation = min(dsbrdf_attenuation(cos_i), dsbrdf_attenuation(cos_o));
    return total * exp(DSBRDF_GRAZING * grazing) * attenuation;
}}
"""


def glsl_of(brdf: LobeSum) -> str:
    curves = np.array([polynomials(lobe) for lobe in brdf.lobes]).reshape(-1, 3)
    ones = np.ones((len(ATTENUATION_COSINES), 3))
    return _SHADER.format(
        lobes=len(brdf.lobes),
        grazing=_vectors(brdf.grazing[None]),
        size=len(curves),
        curves=_vectors(curves),
        knots=len(ones),
        attenuation=_vectors(ones if brdf.attenuation is None else brdf.attenuation),
        second=STARTS[1],
        third=STARTS[2],
        last=GRAZING,
        floor=np.cos(GRAZING),
    )


def _vectors(rows: Floats) -> str:
    return ",\n    ".join("vec3({:.9g}, {:.9g}, {:.9g})".format(*row) for row in rows)
