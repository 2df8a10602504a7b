"""How the files here were made. Run it with geoscale 0.2.0, in this folder."""

from dataclasses import replace
from pathlib import Path

import numpy as np

import geoscale as gs

ROW, COL = np.mgrid[:4, :5]
POINTS = np.stack([COL / 8, ROW / 8, 2 + COL / 16], axis=-1)
POINTS[1, 2] = np.nan
COLORS = np.stack([1000 * ROW, 10_000 * COL, 300 + ROW], axis=-1).astype(np.uint16)
POSE = np.array([[0.0, -1, 0, 5], [1, 0, 0, 6], [0, 0, 1, 7], [0, 0, 0, 1]])
VALUES = {
    "gps_time": 3e8 + ROW / 7,
    "höhe über NN": COL / 3,
    "nanoseconds": 1_700_000_000_000_000_001 + COL,
    "histogram": np.arange(120, dtype=np.float32).reshape(4, 5, 2, 3),
    "code": np.array(["oak", "=1+1", ""])[COL % 3],
}
AZIMUTHAL = np.linspace(-0.5, 0.5, 36).reshape(2, 3, 6)
ATTENUATION = np.linspace(0.5, 1, 51).reshape(17, 3)


def scan():
    """In US survey feet, which that release wrote into E57 as they were."""
    normals = np.broadcast_to((0, 0.6, -0.8), POINTS.shape)
    grid = gs.Surface.from_grid(
        POINTS, normals, (1, 2, 3), colors=COLORS, intensities=ROW / 2, values=VALUES
    )
    return replace(grid, pose=POSE, crs="EPSG:2263", stations=("Süd 1",))


def mesh():
    return gs.Surface.from_mesh(100 * np.eye(3), [[0, 1, 2]], colors=np.full((3, 3), 77))


def model():
    view = gs.synthetic.turntable(gs.synthetic.boulder(), [0], shape=(48, 48))[0]
    return replace(view, values={"label": view.indices % 3}, stations=("front",))


def main():
    from geoscale.cli.main import app

    for suffix in ("ply", "pcd", "e57", "las", "laz", "xyz", "csv"):
        gs.write(f"scan.{suffix}", scan())
    gs.write("stations.e57", [replace(scan(), crs=None, stations=(name,)) for name in "AB"])
    for suffix in ("ply", "obj", "off", "stl", "glb"):
        gs.write(f"mesh.{suffix}", mesh())
    gs.write("upright.glb", mesh(), up=(0, 0, 1))
    for suffix in ("json", "aln", "conf", "txt", "tum", "kitti", "log"):
        gs.write_poses(f"poses.{suffix}", {"poses": POSE})
    lobe = gs.reflectance.Lobe(np.full((3, 6), -1.0), np.full((3, 6), 3.0), AZIMUTHAL)
    gs.reflectance.DSBRDF([lobe], 0.25, ATTENUATION).save("material.json")
    gs.Library({"boulder": model()}).save("library.npz")
    gs.write("a.ply", model())
    app(["register", "a.ply", "a.ply", "-o", "."], standalone_mode=False)
    for name in ["a.ply", "aligned.ply", "registration.png", "registration.html"]:
        Path(name).unlink()


if __name__ == "__main__":
    main()
