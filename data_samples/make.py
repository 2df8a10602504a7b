"""Remakes the samples: `python data_samples/make.py`."""

import json
from pathlib import Path

import numpy as np
from PIL import Image
from trimesh.creation import box, cylinder

import geoscale as gs
from geoscale import reflectance as rf
from geoscale.io.images import write_image
from geoscale.io.photos import displayed
from geoscale.queries.camera import Camera
from geoscale.queries.tracer import Tracer
from geoscale.surface.transforms import apply

SAMPLES = Path(__file__).parent
VIEW = gs.synthetic.look_at((3, 0.5, 1))
CAMERA = {"fx": 260, "fy": 260, "cx": 79.5, "cy": 59.5}
#: An orange paint with a broad sheen and a clear coat.
PAINT = rf.DSBRDF(
    [
        rf.Lobe.constant([0.13, 0.045, 0.015], 0.3),
        rf.Lobe.constant([0.16, 0.12, 0.1], 35),
        rf.Lobe.constant(1.6, 700),
    ],
    grazing=0.25,
)


def write_scans() -> None:
    for name, scan in gs.synthetic.sample_pile().items():
        gs.write(SAMPLES / name, scan, single=True)
    scene, models, _ = gs.synthetic.sample_clutter()
    (SAMPLES / "clutter/models").mkdir(parents=True, exist_ok=True)
    gs.write(SAMPLES / "clutter/scene.ply", scene, single=True)
    for name, model in models.items():
        gs.write(SAMPLES / f"clutter/models/{name}.ply", model, single=True)


def write_depth_frames() -> None:
    """Three depth frames of the pebble, with their photographs, in tenths of a millimetre."""
    (folder := SAMPLES / "depth").mkdir(exist_ok=True)
    (folder / "camera.json").write_text(json.dumps(CAMERA | {"depth_scale": 10_000}) + "\n")
    matrix = [[CAMERA["fx"], 0, CAMERA["cx"]], [0, CAMERA["fy"], CAMERA["cy"]], [0, 0, 1]]
    stone, light = gs.synthetic.boulder(4), rf.PointLights([0, -0.5, -1])
    for number, turn in enumerate(np.radians([0, 45, 90]), 1):
        view = gs.synthetic.look_at((0.6 * np.cos(turn), 0.6 * np.sin(turn), 0.2))
        scan = gs.synthetic.scan(stone, view, shape=(120, 160), camera=matrix, noise=1e-4)
        depth = np.where(scan.grid >= 0, scan.points[scan.grid, 2], 0)
        write_image(folder / f"{number}.png", np.round(10_000 * depth).astype(np.uint16))
        photo = rf.render(gs.NormalMap.from_surface(scan), PAINT, light)
        Image.fromarray(displayed(photo)).save(folder / f"{number}.jpg", quality=90)


def write_room() -> None:
    """A depth camera's frame of a room in millimetres, and its photograph under one lamp."""
    (folder := SAMPLES / "room").mkdir(exist_ok=True)
    room, shape = gs.synthetic.furnished_room(21), (240, 320)
    scan, camera = room.scan(21, shape=shape), Camera(room.view(21), room.camera(shape), shape)
    (fx, _, cx), (_, fy, cy), _ = camera.matrix.tolist()
    (folder / "camera.json").write_text(json.dumps({"fx": fx, "fy": fy, "cx": cx, "cy": cy}) + "\n")
    depth = np.where(scan.grid >= 0, scan.points[scan.grid, 2], 0)
    write_image(folder / "depth.png", np.round(1000 * depth).astype(np.uint16))
    tracer, meshes = Tracer(room.mesh()), [room.shell(), *(each.mesh for each in room.pieces)]
    hits, photo = tracer.look(camera), np.zeros((*shape, 3))
    owners = np.searchsorted(np.cumsum([len(each.faces) for each in meshes]), hits.faces, "right")
    paints = np.random.default_rng(0).uniform(0.15, 0.6, (len(meshes), 3))
    paints[0] = 0.65, 0.62, 0.56
    ways = np.array([0.8, 2.4, 2.3]) - hits.points
    lengths = np.linalg.norm(ways, axis=1, keepdims=True)
    is_lit = tracer.distances(hits.points, hits.normals, (ways / lengths)[:, None]) > lengths
    lamp = 5 * is_lit * np.vecdot(ways, hits.normals).clip(0)[:, None] / lengths**3
    photo[hits.mask] = paints[owners] * (0.25 + lamp)
    Image.fromarray(displayed(photo, 1.0)).save(folder / "photo.jpg", quality=90)


def write_part() -> None:
    """A bracket in millimetres, and two merged scans of it in metres, with 0.02 mm of noise."""
    (folder := SAMPLES / "part").mkdir(exist_ok=True)
    plate, wall = box(bounds=[(0, 0, 0), (60, 40, 6)]), box(bounds=[(0, 0.5, 6), (8, 30, 28)])
    boss = cylinder(7, segment=[(44, 26, 6), (44, 26, 16)], sections=96)
    gs.write(folder / "bracket.stl", model := gs.synthetic.merged([plate, wall, boss]))
    clouds = []
    for eye in (-70, 110, 90), (30, -110, 100), (150, 80, 90):
        view = gs.synthetic.look_at(eye, (30, 20, 10))
        scan = gs.synthetic.scan(model, view, shape=(150, 150), noise=0.02)
        clouds.append(scan.transformed(np.linalg.inv(view)).points)
    good, dented = np.vstack(clouds), np.vstack(clouds)
    for centre, height in ((24, 14, 6), -0.5), ((50, 8, 6), 0.3):
        dented[:, 2] += height * np.exp(-np.square(good - centre).sum(axis=1) / 8)
    for name, points in {"good": good, "dented": dented}.items():
        gs.write(folder / f"{name}.ply", apply(view, points) / 1000, single=True)


def write_photometric() -> None:
    """A stone under eight lamps, and their directions with y up and z towards the camera."""
    (folder := SAMPLES / "photometric").mkdir(exist_ok=True)
    scan = gs.synthetic.scan(gs.synthetic.boulder(2), VIEW, shape=(96, 96))
    rows = ["8"]
    for number, turn in enumerate(np.arange(8) * np.pi / 4, 1):
        x, y, z = np.array([np.cos(turn), np.sin(turn), 1.5]) / np.hypot(1, 1.5)
        photo = rf.render(gs.NormalMap.from_surface(scan), PAINT, rf.PointLights([x, -y, -z]))
        gs.write_photo(folder / f"{number}.png", photo)
        rows.append(f"{number}.png {x:z.4f} {y:z.4f} {z:.4f}")
    (folder / "lamps.lp").write_text("\n".join(rows) + "\n")


def write_reflectance() -> None:
    (folder := SAMPLES / "reflectance").mkdir(exist_ok=True)
    random = np.random.default_rng(0)
    angles = random.random((2, 1500)) ** [[2], [1]] * np.radians(80)
    values = PAINT.evaluate(*angles) * random.normal(1, 0.02, (1500, 3))
    table = np.column_stack([*np.degrees(angles), values])
    np.savetxt(
        folder / "paint.csv", table, "%.4g", ",", header="theta_h,theta_d,r,g,b", comments=""
    )
    shape = gs.NormalMap.from_surface(
        gs.synthetic.scan(gs.synthetic.boulder(2), VIEW, shape=(160, 160))
    )
    rf.studio().save(folder / "studio.hdr")
    photo = rf.render(shape, PAINT, rf.studio()) * random.normal(1, 0.01, (160, 160, 3))
    gs.write_photo(folder / "photo.exr", photo)
    gs.write_photo(folder / "photo.png", photo)
    write_image(folder / "normals.png", np.round(65535 * shape.colors("opengl")).astype(np.uint16))


if __name__ == "__main__":
    write_scans()
    write_depth_frames()
    write_room()
    write_part()
    write_photometric()
    write_reflectance()
