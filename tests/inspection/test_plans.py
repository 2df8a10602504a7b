import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

import geoscale as gs
from geoscale.inspection.model.nominal import Nominal
from geoscale.inspection.plans.plan import entries_of, parse_plan
from geoscale.io.step.entities import Entities
from tests.inspection.test_parts import MODEL

FEATURES = {"top": [0, 0, 18]}


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.text(st.characters(codec="utf-8"), min_size=1), st.integers(1, 10**6))
def test_a_saved_plan_reads_the_same(tmp_path_factory, name, size):
    check = {"kind": "profile", "of": name, "limits": [0, size / 1000]}
    entries = {"unit": "in", "part": name, "features": {name: [1, 2, 3]}, "checks": [check]}
    plan = parse_plan(entries | {"faces": {name: size}}, None)
    plan.save(path := tmp_path_factory.mktemp("plan") / "plan.toml")
    assert parse_plan(entries_of(path), None).to_dict() == plan.to_dict()


def test_a_plan_is_converted_to_the_models_unit_but_for_its_angles():
    checks = [
        {"kind": "Angle", "of": "a", "limits": [1, 2]},
        {"kind": "Circularity", "of": "a", "within": "1 cm"},
    ]
    plan = parse_plan(
        {"unit": "in", "surface": 1, "features": {"a": [1, 0, 0]}, "checks": checks}, "mm"
    )
    assert (plan.surface, plan.features["a"].at[0, 0]) == ((-25.4, 25.4), 25.4)
    assert (plan.checks[0].limits, plan.checks[1].kind, plan.checks[1].within) == (
        (1, 2),
        "roundness",
        10,
    )


@pytest.mark.parametrize(
    ("plan", "cause"),
    [
        ({}, "nothing to check"),
        ({"surfce": 1}, "unknown key surfce"),
        ({"surface": [1, -1]}, "lower below upper"),
        ({"surface": 1, "version": 2}, "version 2"),
        ({"surface": 1, "coverage": 60}, "share from 0 to 1"),
        ({"surface": 1, "features": {"top": [0, 0]}}, "top must be a point"),
        ({"surface": 1, "features": {"top": [0, 0, 40]}}, "off the model"),
        ({"checks": [{"kind": "flatness", "of": "lid", "within": 1}]}, "no feature called lid"),
        ({"features": FEATURES, "checks": [{"kind": "flatness", "of": "top"}]}, "needs within"),
        (
            {"features": FEATURES, "checks": [{"kind": "parallelism", "of": "top", "within": 1}]},
            "needs datums",
        ),
    ],
)
def test_a_fault_in_a_plan_is_named(plan, cause):
    with pytest.raises(gs.InputError, match=cause):
        gs.inspect(MODEL, MODEL, plan=plan)


def test_a_draft_names_the_features_of_a_mesh_in_single_precision(extra):
    extra("OCP")
    from benchmarks.inspection.features import plate

    solid = plate(12, dict.fromkeys(("bore", "hole", "slot", "boss", "ball", "cone"), np.zeros(3)))
    plan = gs.draft_plan(gs.Surface.from_mesh(solid.points.astype(np.float32), solid.faces))
    sizes = {each.name: sum(each.limits) / 2 for each in plan.checks if each.limits}
    expected = {"boss_1": 16, "bore_1": 10, "bore_2": 6, "sphere_1": 12}
    expected = {f"diameter of {name}": size for name, size in expected.items()}
    assert sizes == pytest.approx(expected | {"width of slot_1": 8})
    assert {"A", "B", "C", "cone_1"} < plan.features.keys()


def test_faces_that_two_bodies_share_are_not_of_the_outside():
    lower, upper = (
        trimesh.creation.box(bounds=[(0, 0, z), (side, 4, z + 1)]) for z, side in ((0, 6), (1, 3))
    )
    assert Nominal.of(gs.describe(lower + upper)).area == pytest.approx(68 + 38 - 24, rel=0.01)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.text("a';#(),/* 1\n"), st.floats(allow_nan=False, allow_infinity=False))
def test_a_step_entity_keeps_its_text_whatever_that_holds(text, number):
    quoted = text.replace("'", "''")
    body = f"#1=( A('{quoted}',(#1,{number:.17E})) /* ';#9 */ B(LENGTH_MEASURE(2.),.T.,$) );"
    entities = Entities(f"ISO-10303-21;{body}END-ISO-10303-21;".encode())
    assert entities[1] == {"A": [text, [1, number]], "B": [[2.0], "T", None]}
