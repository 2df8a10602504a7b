from dataclasses import replace
from xml.etree import ElementTree

import ezdxf
import numpy as np
import pytest
import trimesh

import geoscale as gs
from geoscale.surface.transforms import from_parts
from tests.cli.test_commands import run
from tests.survey.test_displacements import cone, ground

MAP = np.array([2683000.0, 1248000.0, 450.0])


def relief(x, y):
    return 0.4 * x - 0.2 * y + np.sin(x / 3)


@pytest.fixture(scope="module")
def slope():
    """With a round hole; red in the west."""
    x, y = np.random.default_rng(0).uniform(0, (20, 10), (20_000, 2)).T
    kept = np.hypot(x - 15, y - 5) > 1.5
    colors = np.where(x[:, None] < 10, (255, 0, 0), (0, 0, 255)).astype("u1")
    cloud = gs.Surface.from_points(np.c_[x, y, relief(x, y)] + MAP, colors=colors).selected(kept)
    return replace(cloud, crs="EPSG:2056")


def test_a_mesh_is_cut_exactly_even_through_its_vertices():
    ring = trimesh.creation.annulus(1, 2, 1, sections=64)
    outer, inner = gs.section(ring, (0, 0, 0.2), (0, 0, 1)).polylines
    np.testing.assert_allclose(np.hypot(*outer[:, :2].T), 2, rtol=2e-3)
    assert (outer[0] == outer[-1]).all()
    assert (inner[:, 2] == pytest.approx(0.2)) is True
    upright = gs.section(ring, (0, 0, 0), (0, 1, 0))
    assert (len(upright.polylines), upright.length) == (2, pytest.approx(8))


def test_a_noisy_pipe_is_cut_into_one_ring_that_is_smoother_than_its_points():
    random = np.random.default_rng(0)
    angle, z = random.uniform(0, (2 * np.pi, 3), (30_000, 2)).T
    radius = 2 + random.normal(0, 0.005, len(z))
    pipe = np.c_[radius * np.cos(angle), radius * np.sin(angle), z]
    cut = gs.section(pipe + MAP, np.add(MAP, (0, 0, 1.5)), (0, 0, 1))
    (ring,) = cut.polylines
    assert (ring[0] == ring[-1]).all()
    assert np.std(np.hypot(*(ring - MAP)[:, :2].T)) < 0.004
    assert cut.length == pytest.approx(4 * np.pi, rel=0.01)
    with pytest.raises(gs.InputError, match="does not cut"):
        gs.section(pipe, (0, 0, 9), (0, 0, 1))


def test_a_gentle_hill_has_one_contour():
    x, y = np.random.default_rng(0).uniform(-10, 10, (2, 20_000))
    (ring,) = gs.section(np.c_[x, y, -0.1 * np.hypot(x, y)], (0, 0, -0.6), (0, 0, 1)).polylines
    np.testing.assert_allclose(np.hypot(*ring[:, :2].T), 6, atol=0.01)


def test_a_profile_stops_at_a_hole_and_is_saved_on_the_map_with_its_unit(slope, tmp_path):
    cut = gs.section(slope, np.add(MAP, (0, 5, 0)), (0, -1, 0))
    cut.save(tmp_path / "cut.dxf")
    drawing = ezdxf.readfile(tmp_path / "cut.dxf")
    lines = [np.array(list(each.points())) - MAP for each in drawing.modelspace()]
    assert (drawing.units, len(lines)) == (ezdxf.units.M, 2)
    x, y, z = np.vstack(lines).T
    np.testing.assert_allclose(y, 5, atol=1e-6)
    np.testing.assert_allclose(z, relief(x, y), atol=0.004)
    cut.save(tmp_path / "cut.svg")
    assert "height (m)" in "".join(ElementTree.parse(tmp_path / "cut.svg").getroot().itertext())


@pytest.mark.parametrize("pixel", [None, "4 cm", 0.5])
def test_gdal_finds_each_height_at_its_place(slope, tmp_path, extra, pixel):
    gs.raster(slope, pixel).save(tmp_path / "dem.tif")
    with extra("rasterio").open(tmp_path / "dem.tif") as file:
        heights = file.read(1, masked=True)
        rows, cols = np.indices(heights.shape)
        east, north = np.reshape(file.xy(rows, cols), (2, *heights.shape))
        assert file.crs.to_epsg() == 2056
    x, y = east - MAP[0], north - MAP[1]
    assert np.ma.median(np.abs(heights - MAP[2] - relief(x, y))) < 0.002
    assert heights.mask[np.hypot(x - 15, y - 5) < 1].all()
    assert heights.mask[(x < 13) & (x > 1) & (abs(y - 5) < 4)].mean() < 0.001


@pytest.mark.parametrize(
    "system", ["EPSG:2056+5728", "EPSG:2263", "+proj=tmerc +lon_0=8.3 +x_0=7000 +ellps=GRS80"]
)
def test_gdal_reads_the_coordinate_system_of_any_text(slope, tmp_path, extra, system):
    crs = extra("pyproj").CRS(system)
    gs.raster(replace(slope, crs=crs.to_wkt(), unit=None), 1.0).save(tmp_path / "dem.tif")
    with extra("rasterio").open(tmp_path / "dem.tif") as file:
        found = extra("pyproj").CRS(file.crs.to_wkt())
    ours, theirs = (extra("pyproj").Proj(each)(8.4, 47) for each in (found, crs))
    assert ours == pytest.approx(theirs, abs=1e-3)


def test_colours_are_clear_where_nothing_was_seen(slope, tmp_path, extra):
    gs.raster(slope, colors=True).save(tmp_path / "photo.tif")
    with extra("rasterio").open(tmp_path / "photo.tif") as file:
        found = file.sample(MAP[:2] + np.array([(3, 3), (18, 8), (15, 5)]))
        assert np.array(list(found)).tolist() == [[255, 0, 0, 255], [0, 0, 255, 255], [0] * 4]


def test_a_roof_hides_the_floor_and_a_facade_keeps_its_heights():
    hut = trimesh.creation.box(bounds=[(0, 0, 10), (4, 3, 13)])
    cloud = trimesh.sample.sample_surface(hut, 30_000, seed=0)[0]
    np.testing.assert_allclose(gs.raster(cloud, 0.25).values[1:-1, 1:-1], 13)
    front = gs.raster(hut, 0.5, ((1, 0.5, 11), (0, -1, 0)))
    assert (front.corner, front.values.shape) == ((-1, 13), (6, 8))
    np.testing.assert_allclose(front.values, 0.5)
    with pytest.raises(gs.InputError, match="limit"):
        gs.raster(hut, 1e-6)


def test_a_scan_with_a_map_pose_is_cut_and_gridded_on_the_map():
    scan = replace(gs.Surface.from_points(ground(count=5000)), pose=from_parts(np.eye(3), MAP))
    assert gs.raster(scan, 1.0).corner == (MAP[0] - 15, MAP[1] + 15)
    assert gs.section(scan, MAP, (1, 0, 0)).length == pytest.approx(30, rel=0.1)


def test_the_commands_go_from_two_tiles_to_differences_a_section_and_heights(clone, extra):
    for name, points in ("a.laz", ground()), ("b.laz", ground(cone(2), 1)):
        gs.write(name, replace(gs.Surface.from_points(points + MAP), crs="EPSG:2056"))
    done = run("compare", "a.laz", "b.laz", "--aligned", "--tolerance", "1cm", "-o", "out")
    assert done.stdout.startswith("1 added, 0 removed; cut 0 m³, fill 33.")
    assert np.nanmax(gs.read("out/after.ply").values["displacement"]) > 1.8
    with extra("rasterio").open("out/rise.tif") as file:
        assert np.nansum(file.read(1)) * file.res[0] ** 2 == pytest.approx(33.5, rel=0.01)
    assert "1 polyline" in run("section", "b.laz", "--normal", "1,0,0", "-o", "cut.dxf").stdout
    assert "of 0.5 m" in run("raster", "b.laz", "--pixel", "50 cm", "-o", "dem.tif").stdout
