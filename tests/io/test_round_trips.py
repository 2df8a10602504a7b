"""Seeded property tests of every format that we write or parse ourselves."""

import gzip
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import geoscale as gs
from geoscale.io import writing
from geoscale.surface.transforms import normalised
from tests.io.test_pcd import pcd_file
from tests.io.test_ply import range_grid_file
from tests.io.test_stations import ptx_scan
from tests.shapes import motion


def random_surface(seed, kind):
    random = np.random.default_rng(seed)
    shape = tuple(random.integers(3, 9, 2)) if kind == "grid" else (random.integers(4, 40),)
    points = random.normal(size=(*shape, 3)) * 10.0 ** random.integers(-6, 7)
    depth = random.choice([np.uint8, np.uint16])
    extras = {
        "colors": random.integers(
            np.iinfo(depth).max // 2, np.iinfo(depth).max, (*shape, 3), depth
        ),
        "intensities": random.normal(size=shape),
    }
    extras = {name: values for name, values in extras.items() if random.random() < 0.7}
    if kind == "mesh":
        return gs.Surface.from_mesh(
            points, (np.arange(len(points))[:, None] + (0, 1, 2)) % len(points), **extras
        )
    points[random.random(shape) < 0.2] = np.nan
    normals = normalised(random.normal(size=points.shape)) if seed % 2 else None
    sensor = (None, random.normal(size=3), gs.Sensor.looking_along((0, 1, 0)))[seed % 3]
    make = gs.Surface.from_grid if kind == "grid" else gs.Surface.from_points
    return replace(make(points, normals, sensor, **extras), pose=motion(seed) if seed % 4 else None)


EVERYTHING = "points grid faces colors intensities pose sensor"


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    ("suffix", "kind", "kept"),
    [
        *[("ply", kind, EVERYTHING) for kind in ("grid", "cloud", "mesh")],
        *[("pcd", kind, EVERYTHING) for kind in ("grid", "cloud")],
        *[(suffix, "cloud", "points colors intensities") for suffix in ("xyz", "csv")],
    ],
)
def test_surfaces_come_back_bit_for_bit(tmp_path, seed, suffix, kind, kept):
    surface = random_surface(seed, kind)
    gs.write(tmp_path / f"a.{suffix}", surface, single=False)
    back = gs.read(tmp_path / f"a.{suffix}")
    for name in kept.split():
        ours, theirs = getattr(surface, name), getattr(back, name)
        assert repr(ours) == repr(theirs) if name == "sensor" else np.array_equal(ours, theirs), (
            name
        )
    if surface.given_normals is not None:
        np.testing.assert_allclose(back.given_normals, surface.given_normals)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("suffix", "error"), [("obj", 1e-14), ("off", 1e-14), ("stl", 1e-6), ("glb", 1e-6)]
)
def test_meshes_come_back(tmp_path, seed, suffix, error):
    mesh = random_surface(seed, "mesh")
    gs.write(tmp_path / f"a.{suffix}", mesh)
    back = gs.read(tmp_path / f"a.{suffix}")
    np.testing.assert_allclose(
        back.points[back.faces],
        mesh.points[mesh.faces],
        rtol=0,
        atol=error * np.abs(mesh.points).max(),
    )


@pytest.mark.parametrize("suffix", ["json", "aln", "conf", "txt"])
@pytest.mark.parametrize("seed", range(4))
def test_poses_come_back(tmp_path, suffix, seed):
    poses = {"a": motion(seed, 1e6)} | ({} if suffix == "txt" else {"größe.ply": motion(seed + 9)})
    gs.write_poses(tmp_path / f"a.{suffix}", poses)
    back = gs.read_poses(tmp_path / f"a.{suffix}")
    assert list(back) == list(poses)
    np.testing.assert_allclose(list(back.values()), list(poses.values()), rtol=0, atol=1e-14)


@pytest.mark.parametrize(("suffix", "name"), [("conf", "two words"), ("aln", "a\n#\nb")])
def test_a_name_cannot_break_out_of_its_line(tmp_path, suffix, name):
    with pytest.raises(gs.InputError, match="cannot hold the name"):
        gs.write_poses(tmp_path / f"a.{suffix}", {name: np.eye(4)})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "options"), [("a.stl", {}), ("a.ply", {"single": True})])
def test_map_coordinates_are_never_rounded_to_32_bits(tmp_path, name, options):
    mesh = gs.Surface.from_mesh(np.eye(3) / 3 + 5e6, [[0, 1, 2]])
    with pytest.raises(gs.InputError, match="32-bit"):
        gs.write(tmp_path / name, mesh, **options)


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def interrupted(stream, *_):
        stream.write(b"half")
        raise KeyboardInterrupt

    (tmp_path / "a.ply").write_bytes(b"old")
    monkeypatch.setattr(writing, "write_ply", interrupted)
    with pytest.raises(KeyboardInterrupt):
        gs.write(tmp_path / "a.ply", np.eye(3))
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("a.ply", b"old")]


def test_a_small_gzip_that_unpacks_without_end_is_refused(tmp_path):
    (tmp_path / "a.ply.gz").write_bytes(gzip.compress(bytes(2**24)) * 40)
    with pytest.raises(gs.InputError, match="unpacks to more than"):
        gs.read(tmp_path / "a.ply.gz")


def poses_file(suffix):
    def make(_, folder):
        gs.write_poses(folder / f"made.{suffix}", {"a": motion(0), "b": motion(1)})
        return (folder / f"made.{suffix}").read_bytes()

    return make


def noted_file(grid, folder):
    values = {"a b": np.full((5, 7), "oak"), "time": np.full((5, 7, 2), 2**60)}
    gs.write(folder / "made.ply", gs.Surface.from_grid(grid, values=values))
    return (folder / "made.ply").read_bytes()


INTACT = {
    "text.ply": lambda grid, _: range_grid_file(grid, "ascii"),
    "binary.ply": lambda grid, _: range_grid_file(grid, "binary_big_endian"),
    "text.pcd": lambda grid, _: pcd_file(grid, "ascii"),
    "binary.pcd": lambda grid, _: pcd_file(grid, "binary").rstrip(b"\0") + b"\0",
    "packed.pcd": lambda grid, _: pcd_file(grid, "binary_compressed"),
    "a.ptx": lambda grid, _: ptx_scan(grid, motion(0)).encode(),
    "a.obj": lambda *_: b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1/1 2/1 -1/1\n" * 3,
    "a.off": lambda *_: b"COFF 3 9 0\n" + b"0 1.5 2 9 9 9 9\n" * 3 + b"3 0 1 2\n" * 9,
    "a.csv": lambda *_: b"name,x,y,z,t\n" + b"P1,1.5,2.5,3.5,7\n" * 9,
    "noted.ply": noted_file,
    "a.pts": lambda *_: b"9\n" + b"1.5 2.5 3.5 7 1 2 3\n" * 9,
    "a.ply.gz": lambda grid, _: gzip.compress(range_grid_file(grid, "ascii")),
    **{f"a.{suffix}": poses_file(suffix) for suffix in ("json", "aln", "conf")},
}


def opened(path):
    return gs.read_poses(path) if path.suffix in (".json", ".aln", ".conf") else gs.read(path)


@pytest.mark.parametrize(
    "name", [name for name in INTACT if name not in ("a.conf", "a.obj", "a.csv")]
)
def test_a_truncated_file_is_always_an_error(grid, tmp_path, name):
    content = INTACT[name](grid, tmp_path)
    for length in np.random.default_rng(0).integers(0, len(content) - 25, 80):
        (tmp_path / name).write_bytes(content[:length])
        with pytest.raises(gs.InputError, match=name):
            opened(tmp_path / name)


@pytest.mark.parametrize("name", INTACT)
def test_a_mangled_file_opens_or_is_named_and_takes_little_memory(grid, tmp_path, name):
    content, random, refused = INTACT[name](grid, tmp_path), np.random.default_rng(1), []
    junk = [
        b"",
        b" ",
        b"\n",
        b"-",
        b"9" * 9,
        b"9" * 30,
        b"e999",
        b"nan",
        b"\xff\xfe",
        b"\0",
        b",",
        b'"',
        b"0",
    ]
    (tmp_path / name).write_bytes(content)
    opened(tmp_path / name)
    tracemalloc.start()
    for _ in range(400):
        at = int(len(content) * random.random() ** 2)
        (tmp_path / name).write_bytes(
            content[:at] + junk[random.integers(len(junk))] + content[at + random.integers(4) :]
        )
        try:
            opened(tmp_path / name)
        except gs.InputError as error:
            refused.append(str(error))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(refused) > 50
    assert all(name in message for message in refused)
    assert peak < 100e6
