import numpy as np
import pytest

import geoscale as gs
from geoscale.scene.layouts.scanned import scanned_room
from geoscale.scene.semantics.cues import depth_cues
from geoscale.training.rooms import nyu_scan


def test_cues_do_not_depend_on_the_unit(room):
    scans = room.scan(), room.scan().transformed(np.diag([1000] * 3 + [1]))
    metres, millimetres = (depth_cues(scanned_room(each, None), (30, 40)) for each in scans)
    assert np.abs(metres - millimetres).mean() < 0.02


def test_a_frame_that_the_head_never_saw(data, extra):
    extra("transformers")
    nyu = data / "normals/nyuv2"
    scan = nyu_scan(nyu, "train/00004")
    seen, values = gs.scene.classes(nyu / "train/00004.jpg", scan), gs.scene.hha(scan)
    assert np.nanmedian(values.angle[seen.mask("table")]) < 0.25
    assert np.nanmedian(values.angle[seen.mask("wall")]) == pytest.approx(np.pi / 2, abs=0.1)
    assert [seen.names[seen.behind[row, 200]] for row in (200, 465)] == ["wall", "floor"]
    with pytest.raises(gs.InputError, match="is no class"):
        seen.mask("settee")


def test_a_photograph_needs_the_same_view_as_its_scan(room):
    photo = np.zeros((100, 100, 3), np.uint8)
    with pytest.raises(gs.InputError, match="100 × 100 pixels, and the depth image 120 × 160"):
        gs.scene.classes(photo, room.scan())
    with pytest.raises(gs.InputError, match="one depth image"):
        gs.scene.classes(photo, room.scan().points)
