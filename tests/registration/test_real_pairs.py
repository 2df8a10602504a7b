import numpy as np
import pytest

import geoscale as gs
from benchmarks.datasets.field import different_buildings, field_pairs
from benchmarks.datasets.scans import TOLERANCES, Scan, related_pairs, unrelated_pairs
from tests.shapes import gap


@pytest.mark.parametrize("group", TOLERANCES)
def test_objects_and_rooms_register_with_no_argument(data, group):
    pairs = [p for p in related_pairs(data) if p.source.group == group and p.overlap >= 0.3]
    for pair in pairs[:4]:
        assert pair.grade(gs.register(*pair.read()).transform) == "right"


@pytest.mark.parametrize("group", TOLERANCES)
def test_scans_that_do_not_overlap_are_refused(data, group):
    pairs = [p for p in related_pairs(data) if p.source.group == group]
    for pair in sorted(pairs, key=lambda pair: pair.overlap)[:2]:
        assert pair.overlap < 0.01
        assert not gs.register(*pair.read())


@pytest.mark.parametrize("kind", ["rooms", "vehicle", "terrestrial"])
def test_bare_rooms_streets_and_stations_register(data, kind):
    pairs = [pair for pair in field_pairs(data) if pair.kind == kind and pair.overlap > 0.5]
    for pair in pairs[:: len(pairs) // 3]:
        assert pair.error(gs.register(*pair.read()).transform) <= 1


def test_fragments_of_different_buildings_are_refused(data):
    for pair in different_buildings(data, 4):
        assert not gs.register(*pair.read())


def test_the_bunny_is_no_dragon(data):
    for pair in unrelated_pairs(data)[::50]:
        assert gs.register(*pair.read()).reason.startswith(("no pose fits", "too little in common"))


def test_bare_points_of_real_scans_register(data):
    for pair in [p for p in related_pairs(data) if p.source.group == "dragon" and p.overlap >= 0.3][
        :4
    ]:
        assert pair.grade(gs.register(*(scan.points for scan in pair.read())).transform) == "right"


def test_a_scan_is_found_on_the_finished_model(data):
    scan = next(
        s for s in gs.read_all(data / "range/stanford_bunny/bun.conf") if "bun090" in s.name
    )
    found = gs.register(scan, data / "range/stanford_models/bun_zipper.ply")
    assert gap(scan, found.transform, scan.pose) < 0.001
    assert (
        np.nanmedian(
            np.abs(
                gs.signed_distances(
                    scan.transformed(found.transform), data / "range/stanford_models/bun_zipper.ply"
                )
            )
        )
        < 2e-4
    )


@pytest.mark.parametrize("frame", ["000000", "000200"])
def test_the_bunny_is_nowhere_in_the_kitchen(data, frame):
    kitchen = Scan(data, "kitchen", f"frame-{frame}.depth.png").read()
    assert not gs.register(data / "range/stanford_models/bun_zipper_res2.ply", kitchen)


def test_the_nearly_symmetric_dragon_is_not_its_mirror_image(data):
    dragon = gs.read(data / "range/stanford_models/dragon_vrip_res3.ply.gz")
    assert not gs.register(gs.Surface.from_mesh(dragon.points * (-1, 1, 1), dragon.faces), dragon)
