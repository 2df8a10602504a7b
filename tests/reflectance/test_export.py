"""Exported materials, run by the programs that they are for."""

import json

import numpy as np
import pytest
import trimesh

from benchmarks.simulators import photographs as ph
from geoscale import reflectance as rf
from tests.reflectance.references import in_mitsuba, upward, with_every_term

SHADER = """
in vec3 light;
in vec3 view;
out vec3 value;
void main() { value = dsbrdf(vec3(0.0, 0.0, 1.0), light, view); }
"""


@pytest.fixture(scope="module", params=["chrome", "every term"])
def brdf(request):
    return with_every_term() if request.param == "every term" else rf.material(request.param)


@pytest.fixture(scope="module")
def directions():
    """At random, and close to the mirror direction, as 32-bit floats hold them."""
    near = rf.to_directions(np.geomspace(1e-4, 0.1, 60), np.linspace(0, 1.4, 60), np.arange(60))
    both = [np.vstack([upward(100, seed), own]) for seed, own in enumerate(near)]
    return [each.astype("f4").astype(float) for each in both]


def test_the_shader_gives_the_same_values(extra, brdf, directions, tmp_path):
    brdf.save(tmp_path / "paint.glsl")
    context = extra("moderngl").create_standalone_context(backend="egl")
    context.simple_framebuffer((1, 1)).use()
    source = "#version 330\n" + (tmp_path / "paint.glsl").read_text() + SHADER
    program = context.program(vertex_shader=source, varyings=["value"])
    inputs = context.buffer(np.hstack(directions).astype("f4").tobytes())
    outputs = context.buffer(reserve=12 * len(directions[0]))
    context.vertex_array(program, [(inputs, "3f 3f", "light", "view")]).transform(outputs)
    values = np.frombuffer(outputs.read(), "f4").reshape(-1, 3)
    context.release()
    assert np.allclose(values, brdf(*directions), rtol=2e-3, atol=1e-6)


def test_mitsuba_gives_the_same_values(mitsuba, brdf, directions):
    values = in_mitsuba(mitsuba, brdf.to_mitsuba(), *directions)
    assert np.allclose(values, brdf(*directions), rtol=2e-3, atol=1e-6)


def test_mitsuba_renders_the_albedo_under_even_light(mitsuba):
    gold = rf.material("gold-paint")
    film = {"type": "hdrfilm", "width": 1, "height": 1, "rfilter": {"type": "box"}}
    view = mitsuba.ScalarTransform4f().look_at([0, -3, 3], [0, 0, 0], [0, 0, 1]).scale(0.1)
    scene = {
        "type": "scene",
        "integrator": {"type": "direct", "emitter_samples": 0},
        "sensor": {"type": "orthographic", "to_world": view, "film": film},
        "light": {"type": "constant"},
        "sheet": {"type": "rectangle", "bsdf": gold.to_mitsuba()},
    }
    image = mitsuba.render(mitsuba.load_dict(scene), spp=1000)
    assert np.allclose(np.ravel(image), gold.albedo(np.pi / 4), rtol=0.05)


def test_the_gltf_model_is_mitsuba_s_for_a_white_metal(mitsuba):
    ours = rf.GltfMaterial(np.ones(3), 1.0, 0.5, 1.0)
    theirs = mitsuba.load_dict({"type": "roughconductor", "distribution": "ggx", "alpha": 0.25})
    incoming, outgoing = rf.to_directions(np.linspace(0, 0.6, 30), 0.5, np.arange(30))
    assert np.allclose(
        ours(incoming, outgoing), in_mitsuba(mitsuba, theirs, incoming, outgoing), rtol=0.01
    )


def test_a_gltf_material_converts_to_itself_and_another_states_its_error(tmp_path):
    rf.write_brdf(tmp_path / "red.glb", rf.GltfMaterial(np.array([0.6, 0.1, 0.05]), 0.0, 0.35, 1.0))
    (ball,) = trimesh.load_scene(tmp_path / "red.glb").geometry.values()
    found = ball.visual.material
    assert np.allclose(found.baseColorFactor[:3] / 255, [0.6, 0.1, 0.05], atol=0.02)
    assert np.allclose([found.metallicFactor, found.roughnessFactor], [0, 0.35], atol=0.02)

    (gold := rf.material("gold-metallic-paint2")).save(tmp_path / "gold.glb")
    content = (tmp_path / "gold.glb").read_bytes()
    tree = json.loads(content[20 : 20 + int.from_bytes(content[12:16], "little")])
    (entry,) = tree["materials"]
    assert len({each["bufferView"] for each in tree["accessors"]}) == len(tree["accessors"])
    core = entry["pbrMetallicRoughness"]
    coat = entry["extensions"]["KHR_materials_clearcoat"]
    saved = rf.GltfMaterial(
        np.array(core["baseColorFactor"][:3]),
        core["metallicFactor"],
        core["roughnessFactor"],
        entry["extensions"]["KHR_materials_specular"]["specularFactor"],
        specular_color=entry["extensions"]["KHR_materials_specular"]["specularColorFactor"],
        clearcoat=coat["clearcoatFactor"],
        clearcoat_roughness=coat["clearcoatRoughnessFactor"],
    )
    shape = ph.ball(30)
    ours, theirs = (rf.render(shape, each, rf.studio())[shape.mask] for each in (saved, gold))
    measured = np.sqrt(
        np.mean(np.log((ours + 0.05 * theirs.mean()) / (theirs + 0.05 * theirs.mean())) ** 2)
    )
    assert entry["extras"]["conversion_error"] == pytest.approx(measured, rel=0.3)
    assert saved.metallic > 0.5


@pytest.mark.parametrize("name", ["brass", "green-metallic-paint2"])
def test_gltf_keeps_a_highlights_peak_and_colour(name):
    true = rf.material(name)
    core, flank = true.to_gltf().evaluate([0.005, 0.02], 0.3) / true.evaluate([0.005, 0.02], 0.3)
    assert 0.5 < core.mean() < 2
    assert flank.max() < 1.4 * flank.min()


def test_materialx_accepts_the_document_and_reads_the_same_values(extra, tmp_path):
    mx, brass = extra("MaterialX"), rf.material("brass")
    brass.save(tmp_path / "brass.mtlx")
    document, library = mx.createDocument(), mx.createDocument()
    mx.readFromXmlFile(document, str(tmp_path / "brass.mtlx"))
    mx.loadLibraries(mx.getDefaultDataLibraryFolders(), mx.getDefaultDataSearchPath(), library)
    document.setDataLibrary(library)
    assert document.validate() == (True, "")
    (shader,) = mx.getShaderNodes(document.getMaterialNodes()[0])
    assert len(shader.getInputs()) == 7
    for each in shader.getInputs():
        assert shader.getNodeDef().getActiveInput(each.getName()).getType() == each.getType()
        values = np.array(each.getValueString().split(","), float)
        assert np.allclose(values, getattr(brass.to_gltf(), each.getName()), atol=1e-5)


def test_red_and_blue_blend_to_purple_under_a_white_highlight():
    gloss = rf.Lobe.constant(1.0, 300)
    red, blue = (
        rf.DSBRDF([rf.Lobe.constant(body, 0), gloss])
        for body in ([0.2, 0.003, 0.003], [0.003, 0.003, 0.2])
    )
    purple = rf.material_space().blend(red, blue)
    assert np.allclose(purple.albedo(), (red.albedo() + blue.albedo()) / 2, rtol=0.1)
    assert np.ptp(purple.evaluate(0, 0.3)) < 0.3


def test_a_rougher_tinted_plastic_keeps_a_white_gloss_of_the_same_albedo():
    def plastic(body, kappa, gamma):
        return rf.DSBRDF([rf.Lobe.constant(body, 0), rf.Lobe.constant(kappa, gamma)])

    found = rf.edited(plastic(0.05, 0.4, 400), tint=(1, 0.5, 0.2), roughness=2)
    wanted = plastic([0.05, 0.025, 0.01], 0.11, 100)
    angles = [0, 0.05, 0.1, 0.2, 0.6]
    assert np.allclose(found.evaluate(angles, 0.3), wanted.evaluate(angles, 0.3), rtol=0.15)
