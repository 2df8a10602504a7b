"""Remakes the samples: `python data_samples/make.py`."""

from pathlib import Path

import numpy as np

import geoscale as gs
from geoscale import reflectance as rf
from geoscale.io.images import write_image

SAMPLES = Path(__file__).parent
VIEW = gs.synthetic.look_at((3, 0.5, 1))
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
    write_reflectance()
